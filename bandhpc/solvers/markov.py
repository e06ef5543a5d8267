"""The Cholesky factor of a Matern process on a line plus independent errors, at a cost linear in n.

The kernel is a polynomial times exp(-s). So across any point of the line it splits exactly, as
k(u + v) = f(u)' M f(v) with f_i(u) = u^i exp(-u) / i!, and f has only 2 or 3 entries. In sorted order, all that
the factor's earlier columns do to its later ones then passes through a state of that size.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import hankel

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.covariance import Block, Index, rounding_share
from bandhpc.solvers.batched import whitened

STRETCH = 16  # points that are factored in one step: fewer cost more Python, and more cost more arithmetic
CACHED_ENTRIES = 2**16  # of the stretches' matrices, that are built at once


class Line:
    """Points x (n,), sorted and cut into J stretches. The last is filled up with copies of its last point."""

    def __init__(self, x: Floats) -> None:
        order = np.argsort(x, kind="stable")
        self.order = np.pad(order, (0, -len(x) % STRETCH), mode="edge").reshape(-1, STRETCH)
        places = x[self.order]
        ends = places[:, -1:]
        starts = np.vstack([places[:1, :1], ends[:-1]])
        self.margins = np.array([places - starts, ends - places])
        # Each pair of a stretch is listed once, and `pair_of` says where.
        down, across = np.tril_indices(STRETCH)
        self.squares = (places[:, down] - places[:, across]) ** 2
        self.pair_of = np.empty((STRETCH, STRETCH), dtype=np.intp)
        self.pair_of[down, across] = self.pair_of[across, down] = np.arange(len(down))


@dataclass(frozen=True)
class Markov:
    """A block of a covariance that is variances k(rates |x - x'|), for a batch of B points."""

    line: Line
    variances: Floats  # (B,)
    rates: Floats  # (B,)
    correlation: Callable[[Floats], Floats]  # k, as a function of s^2
    polynomial: tuple[float, ...]  # the c_i in k = sum_i c_i f_i(s)
    dense: Callable[[], Block]  # for whoever needs the entries

    def __call__(self, points: Integers, rows: Index, columns: Index) -> Floats:
        return self._block(points, rows, columns)

    def whitened(self, rows: Floats, noise: Floats) -> tuple[Floats, Floats]:
        """L^-1 r for rows (B, m, n), and ln det (B,), where L L' is this block plus diag(noise), in sorted order.

        Raises `LinAlgError` unless every matrix is positive definite beyond rounding.
        """
        (batch, count, size), order, rank = rows.shape, self.line.order, len(self.polynomial)
        diagonal = np.broadcast_to(noise, (batch, size)).take(order, axis=-1) + self.variances[:, None, None]
        diagonal.reshape(batch, -1)[:, size:] *= 2  # the copies come last, so they need only be harmless
        white, pivots = rows.take(order, axis=-1), np.empty((batch, *order.shape))
        # What the columns so far explain: of the state itself, and then of each row.
        explained, border = np.zeros((batch, rank + count, rank)), np.empty((batch, rank + count, STRETCH))
        for place, (matrix, onward, to_state) in enumerate(self._stretches(diagonal)):
            carried = explained @ onward
            both = onward.mT @ carried[:, :rank]
            carried[:, :rank] = both[:, STRETCH:]
            border[:, :rank], border[:, rank:] = to_state, white[:, :, place]
            border -= carried[..., :STRETCH]
            matrix -= both[:, :STRETCH, :STRETCH]
            solved, pivots[:, place] = whitened(border, matrix)
            explained = carried[..., STRETCH:] + solved @ solved[:, :rank].mT
            white[:, :, place] = solved[:, rank:]
        left, whole = (each.reshape(batch, -1)[:, :size] for each in (pivots**2, diagonal))
        if not (left > rounding_share(size) * whole).all():
            raise np.linalg.LinAlgError
        return white.reshape(batch, count, -1)[..., :size], np.log(left).sum(axis=1)

    @cached_property
    def _block(self) -> Block:
        return self.dense()

    def _stretches(self, diagonal: Floats) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each in turn: its own matrix (B, b, b), and its two generators. They are built several at a time."""
        at_once = max(CACHED_ENTRIES // (len(diagonal) * STRETCH**2), 1)
        for start in range(0, diagonal.shape[1], at_once):
            some = slice(start, start + at_once)
            pairs = self.correlation(self.line.squares[some, None] * self.rates[:, None] ** 2)
            pairs *= self.variances[:, None]
            matrices = pairs.take(self.line.pair_of, axis=-1)
            matrices.reshape(*pairs.shape[:2], -1)[..., :: STRETCH + 1] = diagonal[:, some].swapaxes(0, 1)
            yield from zip(matrices, *self._generators(some), strict=True)

    def _generators(self, some: slice) -> tuple[Floats, Floats]:
        """From the state at a stretch's start to its points and the next state; and from its points to that state.

        They are (J, B, d, b + d) and (J, B, d, b).
        """
        rank = len(self.polynomial)
        to_points, from_points = _decays(self.line.margins[:, some, None] * self.rates[:, None], rank)
        # f(u + w) = T f(u), where T is the lower Toeplitz matrix of f(w), and w is the stretch's width.
        lags = np.arange(rank)[:, None] - np.arange(rank)
        shifts = to_points[..., lags, -1] * (lags >= 0)
        return np.concatenate([to_points, shifts], axis=-1), self._mixing @ from_points

    @cached_property
    def _mixing(self) -> Floats:
        """M times the variance, (B, d, d)."""
        mixing: Floats = self.variances[:, None, None] * hankel(self.polynomial)
        return mixing


def _decays(distances: Floats, rank: int) -> Floats:
    """f (..., rank, b) at distances (..., b)."""
    terms = [np.exp(-distances)]
    for power in range(1, rank):
        terms.append(terms[-1] * distances / power)
    return np.stack(terms, axis=-2)
