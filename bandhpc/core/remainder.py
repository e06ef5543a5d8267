"""What its conditions leave of a prior, by Monte Carlo."""

from collections.abc import Iterable
from dataclasses import dataclass, field

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.conditions import LEAST_SHARE
from bandhpc.core.errors import InputError
from bandhpc.core.fitted_marginal import FittedMarginal
from bandhpc.core.names import Names

WANTED_ERROR = 0.003  # of ln share
LEAST_DRAWS, DRAWS_TO_REFUSE, MOST_DRAWS = 2**16, 2**18, 2**21
MOST_NUMBERS = 2**25
LEAST_KEPT = 16


@dataclass(frozen=True)
class Remainder:
    log_share: float = 0.0
    error: float = 0.0
    scores: dict[str, FittedMarginal] = field(default_factory=dict)  # of each parameter's z, no longer normal

    @classmethod
    def of(cls, batches: Iterable[tuple[Floats, Floats]], names: Names, conditions: str) -> Remainder:
        """From batches of independent draws z (B, p) from before the conditions, and their weights (B,)."""
        rng, kept, count, total, squares = np.random.default_rng(1), [], 0, 0.0, 0.0
        most = np.clip(MOST_NUMBERS // len(names), DRAWS_TO_REFUSE, MOST_DRAWS)
        for z, weights in batches:
            if total < LEAST_DRAWS:
                kept.append(z[rng.random(len(z)) < weights])
            count, total, squares = count + len(z), total + weights.sum(), squares + (weights**2).sum()
            error = np.sqrt(max(squares / total**2 - 1 / count, 0.0)) if squares else np.inf
            hopeless = count >= DRAWS_TO_REFUSE and total < LEAST_SHARE * count / 2
            if hopeless or count >= most or (count >= LEAST_DRAWS and error < WANTED_ERROR):
                break
        draws = np.vstack(kept)
        if total < LEAST_SHARE * count or len(draws) < LEAST_KEPT:
            raise InputError(
                f"prior: {conditions} must leave at least {max(LEAST_SHARE, LEAST_KEPT / count):.1g} of it, but left "
                f"{len(draws)} of {count} draws. Narrow the distributions, or take differences as the parameters."
            )
        scores = {
            name: FittedMarginal(name, z, widened=False) for name, z in zip(names, draws.T, strict=True)
        }
        return cls(float(np.log(total / count)), float(error), scores)
