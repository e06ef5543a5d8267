from _line import bh, comm, data, prior, simulator
