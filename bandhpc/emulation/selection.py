"""How many components each group of outputs keeps."""

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.emulation.folds import CrossValidation

COMPONENTS_AT_ONCE = 4
AT_ONCE_IN_A_GROUP = 2
LEAST_GAIN = 0.1  # twice the information, in nats, that a component must add
FOCUSED_GAIN = 0.005


def leading(folds: CrossValidation, count: int | None = None) -> Integers:
    """That many components of each group, validated. By default, as many as make one step."""
    components = np.concatenate([own[: count or at_once(len(folds.groups))] for own in folds.available])
    folds.validate(components)
    return components


def useful(folds: CrossValidation, resolution: Floats | None, least_gain: float) -> Integers:
    """Keep components up to the last whose prediction tells the data something that its mere spread does not."""
    counts, growing, stop = [1] * len(folds.groups), list(range(len(folds.groups))), 0
    while growing:
        start, stop = stop, stop + at_once(len(folds.groups))
        folds.validate(np.concatenate([folds.available[group][:stop] for group in growing]))
        for group in growing:
            gains = _gains(folds, group, folds.available[group][:stop], resolution)
            counts[group] = int(np.flatnonzero(gains > least_gain).max(initial=0)) + 1
        growing = [each for each in growing if counts[each] > start and len(folds.available[each]) > stop]
    return np.concatenate([own[:count] for own, count in zip(folds.available, counts, strict=True)])


def at_once(groups: int) -> int:
    """The components of each group that are tried in one step."""
    return COMPONENTS_AT_ONCE if groups == 1 else AT_ONCE_IN_A_GROUP


def _gains(folds: CrossValidation, group: int, components: Integers, resolution: Floats | None) -> Floats:
    spread, missed = (
        (each[folds.judged][:, components] ** 2).mean(axis=0) for each in (folds.scores, folds.errors)
    )
    if resolution is None:
        # With no data to go by, detail far below the emulator's own error is of no use.
        errors = folds.misses(components)[:, folds.groups[group]]
        floor = np.full(len(components), max(np.median((errors**2).mean(axis=0)), 1e-10))
    else:
        floor = resolution[components]
    gains: Floats = np.log((floor + spread) / (floor + missed))
    return gains
