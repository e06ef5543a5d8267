"""All that the sampler knows of a problem. It works in coordinates z, in which the prior is a standard normal."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from math import ceil, prod
from typing import Protocol

import numpy as np

from bandhpc.core.arrays import Booleans, Floats
from bandhpc.parallel.ledger import Spending
from bandhpc.storage import memo

PLAIN_PIECE = 64  # for a Python function, or a matrix that one rank factors
SLOW_PIECE = 4  # for a program, or whatever takes a group of ranks
LEAST_BATCH, LEAST_EMULATED_BATCH = 128, 32  # of a vectorised likelihood, worth a call of its own
_ON_LIKELIHOODS = Spending("likelihoods")

# From points (rows x tiles, L, d) and each tile's generator: proposals, and their ln corrections.
Move = Callable[[Floats, Sequence[np.random.Generator]], tuple[Floats, Floats]]


class Force(Protocol):
    """A cheap stand-in for the gradient of ln L. It need not be exact, but must depend on position alone."""

    @property
    def costly(self) -> bool:
        """Whether it costs nearly half of what the likelihood does."""
        ...

    def freeze(self, z: Floats) -> Floats:
        """Whatever the force holds fixed in the region of these points (n, d), as one array."""
        ...

    def gradient(self, frozen: Floats, z: Floats) -> Floats:
        """For S regions' frozen arrays and points (S, L, d) in them: (S, L, d).

        Both may have a further axis in front, over tiles. No tile's bits may depend on the others.
        """
        ...


@dataclass(frozen=True)
class Stackable:
    """A likelihood that also takes a stack of batches (T, B, d), and gives each the bits that it would get alone.

    It is cheap, and safe to call anywhere.
    """

    function: Callable[[Floats], Floats]

    def __call__(self, z: Floats) -> Floats:
        return self.function(z)


@dataclass(frozen=True)
class Dear:
    """For a costly likelihood that is far cheaper at a point whose dear coordinates are those of a recent one."""

    coordinates: Booleans
    held: int  # the number of points that count as recent
    cheap_moves: int  # to make for each move of all coordinates


@dataclass(frozen=True)
class Target:
    dimension: int
    log_likelihood: Callable[[Floats], Floats]  # (B, d) -> (B,); NaN is a failure that counts as -inf
    force: Force | None = None
    landmarks: Floats | None = None  # points (n, d) near which there may be peaks too narrow to find
    dear: Dear | None = None
    last_failure: Callable[[], str] = str  # what went wrong at the latest NaN
    ranks: int | None = None  # that make an evaluation together
    piece: int | None = None  # where each point takes its own time: the most to evaluate without a save
    moves: tuple[Move, ...] = ()  # beside the sampler's own
    parameters: Callable[[Floats], Floats] = np.asarray  # at points (n, d): those whose sds will be quoted
    kinds: tuple[int, ...] = ()  # a number a coordinate, which is the same where their priors are
    label: str = ""  # opens its lines in the log, where there are several targets

    @property
    def climbing_steps(self) -> int:
        """At most, towards a mode."""
        return 12 if self.force else 12 + 3 * self.dimension

    def batches(self, points: int, most: int) -> int:
        """Into how many calls to split these points, for up to `most` groups of ranks to share."""
        least = LEAST_EMULATED_BATCH if self.force else LEAST_BATCH
        return min(ceil(points / least) if self.piece is None else points, most)


@dataclass(frozen=True)
class Calls:
    """Evaluations of the likelihood."""

    total: int = 0
    failed: int = 0

    def __add__(self, other: Calls) -> Calls:
        return Calls(self.total + other.total, self.failed + other.failed)


class CountedLikelihood:
    """ln L at points of any leading shape, with a count of the calls."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._total = self._failed = 0

    @property
    def calls(self) -> Calls:
        return Calls(self._total, self._failed)

    def __call__(self, z: Floats) -> Floats:
        points, piece = z.reshape(prod(z.shape[:-1]), z.shape[-1]), self._target.piece
        with _ON_LIKELIHOODS:
            if piece is None or len(points) <= piece:
                values = self._evaluate(points)
            else:
                values = np.concatenate(
                    [self._evaluate(points[at : at + piece]) for at in range(0, len(points), piece)]
                )
        return self._counted(values).reshape(z.shape[:-1])

    def of_each(self, batches: Floats) -> Floats:
        """The same as a call for each entry of the first axis."""
        if not isinstance(likelihood := self._target.log_likelihood, Stackable):
            return np.array([self(batch) for batch in batches])
        with _ON_LIKELIHOODS:
            values = likelihood(batches.reshape(len(batches), -1, batches.shape[-1]))
        return self._counted(values).reshape(batches.shape[:-1])

    def _counted(self, values: Floats) -> Floats:
        self._total += values.size
        self._failed += int(np.count_nonzero(np.isnan(values)))
        return np.fmax(values, -np.inf)

    def _evaluate(self, points: Floats) -> Floats:
        target = self._target
        if (stored := memo.likelihoods.get()) is None:
            return target.log_likelihood(points)
        return stored.recall(
            (target.label, points),
            lambda: target.log_likelihood(points),
            lambda values: [target.label, points[0].tolist(), values[0]],
        )


def log_prior(z: Floats) -> Floats:
    """Up to its constant."""
    densities: Floats = np.vecdot(z, z) * -0.5
    return densities


def height_under(log_likelihood: Callable[[Floats], Floats]) -> Callable[[Floats], Floats]:
    """ln of prior times likelihood, as a function of z."""
    return lambda z: log_likelihood(z) + log_prior(z)
