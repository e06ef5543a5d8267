"""The one generator that a script in surmise's style draws everything from."""

import numpy as np

from bandhpc.core.errors import InputError

_chosen: np.random.Generator | None = None


def set_RNG(scipy_stats_rng: np.random.Generator) -> None:
    """Take the seed of each calibration, and the draws of each `rnd`, from this generator."""
    global _chosen
    if not isinstance(scipy_stats_rng, np.random.Generator):
        raise InputError(f"set_RNG: expected np.random.default_rng(seed), but found {scipy_stats_rng!r}.")
    _chosen = scipy_stats_rng


def generator() -> np.random.Generator:
    """Scripts from before `set_RNG` are made repeatable by `np.random.seed`."""
    return _chosen or np.random.default_rng(np.random.randint(2**31, size=4))  # noqa: NPY002
