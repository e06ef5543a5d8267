from _line import bh, comm, data, outputs, prior, theta

names, new_theta = list("uvwxyz"), [[0.5, 0.5]]
