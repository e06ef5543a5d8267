"""Each function takes a result and returns a matplotlib figure. None touches pyplot or matplotlib's settings."""

from importlib.util import find_spec

from bandhpc.core.errors import InputError

if find_spec("matplotlib") is None:
    raise InputError("Figures need matplotlib: pip install matplotlib")

from bandhpc.analysis.plots.checks import closure, derived, sensitivity, tension
from bandhpc.analysis.plots.observables import bands, validation, weights
from bandhpc.analysis.plots.parameters import corner, traces
from bandhpc.analysis.plots.run import ladder, probabilities, time

__all__ = [
    "bands",
    "closure",
    "corner",
    "derived",
    "ladder",
    "probabilities",
    "sensitivity",
    "tension",
    "time",
    "traces",
    "validation",
    "weights",
]
