"""Each function takes a result and returns a matplotlib figure. None touches pyplot or matplotlib's settings."""

from importlib.util import find_spec

from bandhpc.core.errors import InputError

if find_spec("matplotlib") is None:
    raise InputError("Figures need matplotlib: pip install matplotlib")

from bandhpc.analysis.plots.observables import bands, validation, weights
from bandhpc.analysis.plots.parameters import corner, traces
from bandhpc.analysis.plots.run import ladder, probabilities, time

__all__ = ["bands", "corner", "ladder", "probabilities", "time", "traces", "validation", "weights"]
