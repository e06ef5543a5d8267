from _line import bh, np, stats, x, y
from _line import line as mean_of

pt, species = x, 3 * ["pions"] + 3 * ["kaons"]
stat, sys, shift = 0.1, 0.05 * y, 0.02
