from _line import bh, comm, data, prior, simulator

new_x = [1.5, 2.0]
