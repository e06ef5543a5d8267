"""Chooses the terms of a warp one by one, for as long as the draws justify one more."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.sampling.warps import DEGREE

MOST_DIMENSIONS_FOR_PRODUCTS = 32
MOST_TERMS = 6  # for one coordinate's shift, and for its scale
MOST_DEPTH = 4
LEAST_SHARE = 0.04  # of the variance that is left, for a term to explain
LEAST_GAIN = 0.06  # nats a draw, for a coordinate to be shifted at all
CLEAR_GAIN = 0.7
LEAST_SCORE_OF_TOP = 4.0  # in standard errors
SLOPING_SHARE = 0.1  # the same, for a term of a funnel's centre
HUB_DELAY = 4.0  # how much later a coordinate chooses, for each unit of its ties to others
MOST_LOG_WEIGHT = 4.0


@dataclass(frozen=True)
class Leaf:
    """A coordinate that is warped, and its terms among the candidates."""

    coordinate: int
    of_shift: list[int]
    of_scale: list[int]


def candidates(dimension: int) -> Integers:
    """The coordinates themselves, 1, their squares, their higher powers, and their products."""
    factors: list[tuple[int, ...]] = [(one,) for one in range(dimension + 1)]
    factors += [(one,) * power for power in range(2, DEGREE + 1) for one in range(dimension)]
    if dimension <= MOST_DIMENSIONS_FOR_PRODUCTS:
        factors += combinations(range(dimension), 2)
    return np.array([each + (dimension,) * (DEGREE - len(each)) for each in factors])


class Selection:
    """Which terms each coordinate gets. Those that have the most to gain choose first."""

    def __init__(self, terms: Integers, values: Floats, effective: float) -> None:
        self._terms, self._dimension, self._effective = terms, int(terms.max()), effective
        dimension = self._dimension
        # A chance correlation among this many must not pass.
        self._least_share = max(LEAST_SHARE, -np.expm1(-2 * (2 + np.log(len(terms) * dimension)) / effective))
        self._centred = values - values.mean(axis=1, keepdims=True)
        linear = self._centred[:dimension]
        precision = np.linalg.inv(linear @ linear.T + 1e-10 * np.eye(dimension))
        # What the other coordinates leave of each one, at unit length, and what all of them leave of each term.
        self._residuals = precision @ linear / np.sqrt(np.diagonal(precision))[:, None]
        self._ties = ((self._residuals @ self._residuals.T) ** 2).sum(axis=1) - 1  # by partial correlations
        self._along = self._residuals @ self._centred.T
        self._rests = self._centred - self._centred @ linear.T @ precision @ linear
        self._rest_squares = np.vecdot(self._rests, self._rests)
        # The longest way from each coordinate to each that depends on it. The last row stands for the factor 1.
        self.distances = np.where(np.eye(dimension + 1, dtype=bool), 0.0, -np.inf)

    def leaves(self) -> list[Leaf]:
        """Shifts are chosen before scales, since a bend that is left in looks like a change of scale."""
        size, residuals = self._dimension, self._residuals.copy()
        gains, top = np.array([self._first_gains(each) for each in range(size)]), self._top(residuals)
        of_shift: dict[int, list[int]] = {}
        for coordinate in np.argsort(-gains[:, 0], kind="stable").tolist():
            by_shift, by_scale = self._first_gains(coordinate)
            # Where the scale varies, a few wide draws would choose the terms. And the top of a hierarchy is
            # explained a little by the sizes of those that it sets.
            if by_shift > max(by_scale, CLEAR_GAIN if coordinate in top else LEAST_GAIN):
                of_shift[coordinate], residuals[coordinate] = self._shift_terms(coordinate)
                self._link(coordinate, of_shift[coordinate])
        found, least = [], np.full(2 * size + 1, self._least_share)
        least[top := self._top(residuals)] = 1 / self._effective
        # The centre of a hierarchy is tied to all that scatter about it. They choose first, and so follow it.
        urgency = gains[:, 1] / (1 + HUB_DELAY * self._ties)
        for coordinate in np.lexsort((-urgency, np.isin(range(size), top))).tolist():
            merits, rows = self._allowed(coordinate)[: len(least)] / least, self._centred[: len(least)]
            logs = log_sizes(residuals[coordinate])
            of_scale, rest = _forward(logs, rows, merits)
            if of_scale and coordinate not in of_shift:
                of_shift[coordinate], left = self._centre_terms(coordinate, of_scale, weights_of(logs - rest))
                of_scale = _forward(log_sizes(left), rows, merits)[0]
                if not of_scale:
                    of_shift[coordinate] = []
                elif top and top[0] in of_scale:  # a prior that reaches a scale of zero bends its logarithm
                    of_scale = sorted({*of_scale, size + 1 + top[0]})
            found.append(Leaf(coordinate, of_shift.get(coordinate, []), of_scale))
            self._link(coordinate, found[-1].of_shift + of_scale)
        return [leaf for leaf in found if leaf.of_shift or leaf.of_scale]

    def _top(self, residuals: Floats) -> list[int]:
        """The coordinate that sets the scales of many, if any does. That shows in their sum before it does in one."""
        logs, linear = np.array([log_sizes(each) for each in residuals]), self._centred[: self._dimension]
        others = logs.sum(axis=0) - logs
        lengths = np.sqrt(np.vecdot(others, others) * np.vecdot(linear, linear)) + 1e-100
        scores = np.abs(np.vecdot(others, linear)) / lengths * np.sqrt(self._effective)
        return [int(scores.argmax())] if scores.max() > LEAST_SCORE_OF_TOP else []

    def _link(self, coordinate: int, terms: list[int]) -> None:
        parents = list(set(self._terms[terms].flat) - {self._dimension})
        through = self.distances[:, parents].max(axis=1, initial=-np.inf, keepdims=True) + 1
        self.distances = np.maximum(self.distances, through + self.distances[coordinate])

    def _allowed(self, coordinate: int) -> Booleans:
        """The terms that would close no loop and make no chain too long."""
        below = self.distances[coordinate]
        parents = (below < 0) & (self.distances.max(axis=0) + 1 + below.max() <= MOST_DEPTH)
        allowed: Booleans = parents.take(self._terms.T).all(axis=0)
        allowed[self._dimension] = False
        return allowed

    def _first_gains(self, coordinate: int) -> tuple[float, float]:
        """In nats a draw, by the best single term of the shift and of the scale."""
        allowed, size = self._allowed(coordinate), 2 * self._dimension + 1
        along = self._along[coordinate] ** 2
        shares = (allowed * along / (along + self._rest_squares + 1e-100))[self._dimension :]
        logs, rows = log_sizes(self._residuals[coordinate]), self._centred[:size]
        explained = allowed[:size] * (rows @ logs) ** 2 / (np.vecdot(rows, rows) + 1e-100)
        return -np.log1p(-min(shares.max(), 1 - 1e-12)) / 2, explained.max() / len(logs)

    def _shift_terms(self, coordinate: int) -> tuple[list[int], Floats]:
        own, along, allowed = self._residuals[coordinate], self._along[coordinate], self._allowed(coordinate)
        allowed[: self._dimension] = False
        return _forward(own, self._rests + along[:, None] * own, allowed / self._least_share)

    def _centre_terms(
        self, coordinate: int, of_scale: list[int], weights: Floats
    ) -> tuple[list[int], Floats]:
        """What a narrowing coordinate closes in on, and its distance from that."""
        rows = self._centred * weights
        axes = np.linalg.qr(np.vstack([weights, np.ones_like(weights), self._centred[of_scale]]).T)[0]
        rows -= rows @ axes @ axes.T
        merits = self._allowed(coordinate) / max(self._least_share, SLOPING_SHARE)
        chosen, left = _forward(rows[coordinate], rows, merits)
        return chosen, left / weights


def _forward(left: Floats, rows: Floats, merits: Floats) -> tuple[list[int], Floats]:
    """Forward selection among these rows, and what they leave. Each must explain a share of 1 / its merit."""
    chosen: list[int] = []
    axes, squares = np.zeros((0, len(left))), np.vecdot(rows, rows)
    floor = 1e-9 * squares + 1e-100
    while len(chosen) < MOST_TERMS:
        scores = merits * (rows @ left) ** 2 / (np.maximum(squares, floor) * (left @ left + 1e-100))
        if scores[best := int(scores.argmax())] < 1:
            break
        axis = rows[best] - axes @ rows[best] @ axes
        axis /= np.linalg.norm(axis)
        chosen.append(best)
        axes, squares, left = np.vstack([axes, axis]), squares - (rows @ axis) ** 2, left - left @ axis * axis
    return chosen, left


def log_sizes(residuals: Floats) -> Floats:
    sizes, middle = np.abs(residuals), len(residuals) // 2
    logs = np.log(sizes + (0.02 * np.partition(sizes, middle)[middle] + 1e-300))
    centred: Floats = logs - logs.mean()
    return centred


def weights_of(log_scales: Floats) -> Floats:
    weights: Floats = np.exp(-log_scales.clip(-MOST_LOG_WEIGHT, MOST_LOG_WEIGHT))
    return weights
