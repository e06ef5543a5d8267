from pathlib import Path

from _line import bh, comm, data, stats

prior = {"eta/s": stats.uniform(0, 0.3)}
Path("input.txt.template").write_text("viscosity = {{eta/s}}\n")
Path("hydro").write_text(
    """#!/bin/sh
awk '{ print "pt v2"; for (pt = 1; pt <= 6; pt++) print pt, pt * $3 }' input.txt > spectra.dat
"""
)
Path("hydro").chmod(0o755)
