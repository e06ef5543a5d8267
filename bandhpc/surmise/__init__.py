"""surmise's interface on bandhpc's engine. Here, as in surmise, f has a row for each x and a column for each run."""

from bandhpc.surmise.arguments import NotConvergedError, SurmiseWarning
from bandhpc.surmise.calibration import calibrator
from bandhpc.surmise.emulation import emulator
from bandhpc.surmise.generator import set_RNG

__all__ = ["NotConvergedError", "SurmiseWarning", "calibrator", "emulator", "set_RNG"]
