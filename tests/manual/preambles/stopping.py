from _line import bh, comm, data, model
