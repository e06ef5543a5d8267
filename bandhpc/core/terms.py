"""The terms that add up to a likelihood's covariance, each of which may depend on sampled parameters."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers, digest
from bandhpc.core.covariance import Block, Covariance, Dense, Diagonal, Index, Lazy, LowRank


@dataclass(frozen=True)
class Parts:
    """diag(variances) + the blocks + columns' columns, for a batch of B points. Batch axes may be left out."""

    variances: Floats = field(default_factory=lambda: np.zeros(1))  # (B, n)
    blocks: tuple[Block, ...] = ()
    columns: tuple[Floats, ...] = ()  # each (B, r, n)

    @classmethod
    def of(cls, covariance: Covariance | None) -> Parts:
        if isinstance(covariance, LowRank):
            kept = np.sqrt(covariance.variances)[:, :, None] * covariance.basis.T
            return cls(columns=(kept, covariance.residual.T))
        if isinstance(covariance, Dense | Lazy):
            return cls(blocks=(covariance.block,))
        return cls() if covariance is None else cls(covariance.variances)

    def __add__(self, other: Parts) -> Parts:
        return Parts(
            self.variances + other.variances, self.blocks + other.blocks, self.columns + other.columns
        )

    def scaled(self, factors: Floats) -> Parts:
        """With the sd at each point of the batch multiplied by its factor."""
        return self.weighted(factors[:, None])

    def weighted(self, weights: Floats) -> Parts:
        """With each sd multiplied by its weight, (B or 1, n or 1). A weight of 0 cancels even an infinite sd."""
        blocks = tuple(partial(_weighted_block, block, weights) for block in self.blocks)
        squares, own = weights**2, weights[0] if len(weights) == 1 else weights[:, None]
        variances = squares * np.where(squares > 0, self.variances, 0.0)
        return Parts(
            variances[0] if len(variances) == 1 else variances, blocks, tuple(own * c for c in self.columns)
        )

    def without_columns(self) -> Parts:
        """The same sum, with its low-rank part among the blocks."""
        return Parts(self.variances, self.blocks + tuple(partial(_product, each) for each in self.columns))

    def low_rank(self, batch: int) -> Floats:
        """All columns, (B, r, n)."""
        return np.concatenate(
            [np.broadcast_to(each, (batch, *each.shape[-2:])) for each in self.columns], axis=1
        )

    def variances_at(self, point: int, size: int) -> Floats:
        return np.broadcast_to(self.variances[point] if self.variances.ndim == 2 else self.variances, size)

    def entries(self, points: Integers, rows: Index, columns: Index) -> Floats:
        """The sum of the blocks alone."""
        first, *others = (block(points, rows, columns) for block in self.blocks or (_nothing,))
        return sum(others, first)

    def diagonal(self, batch: int, size: int) -> Floats:
        """(B, n)."""
        total = self.variances + Lazy(self.entries, (batch, size)).diagonal()
        return sum(((each**2).sum(axis=-2) for each in self.columns), total)

    def dense(self, points: Integers, size: int) -> Floats:
        """(points, n, n)."""
        matrices = np.empty((len(points), size, size))
        matrices[:] = self.without_columns().entries(points, slice(0, size), slice(0, size))
        variances = self.variances[points] if self.variances.ndim == 2 else self.variances
        matrices.reshape(len(points), -1)[:, :: size + 1] += variances
        return matrices

    def whole(self, size: int) -> Diagonal | Dense:
        """For a batch of one."""
        if self.blocks or self.columns:
            return Dense(self.dense(np.arange(1), size)[0])
        return Diagonal(self.variances_at(0, size))


@dataclass(frozen=True)
class Points:
    """What a term may depend on, at B points."""

    theta: Floats  # (B, p), the model's parameters
    sampled: Mapping[str, Floats]  # (B,) for each parameter of the errors
    mean: Floats  # (B, n), the model's prediction


@dataclass(frozen=True)
class Term:
    parts: Callable[[Points], Parts]
    fingerprint: str
    prior: Mapping[str, Any] = field(default_factory=dict)  # of the parameters that are sampled for it
    uses_theta: bool = False
    low_rank: bool = False  # it has only columns, so a change in it leaves a factor as it is
    dense: bool = False  # it has blocks

    @classmethod
    def of(cls, covariance: Diagonal | Dense) -> Term:
        parts = partial(fixed, Parts.of(covariance))
        return cls(parts, digest(*vars(covariance).values()), dense=isinstance(covariance, Dense))

    @property
    def constant(self) -> bool:
        return not self.prior and not self.uses_theta

    @property
    def correlated(self) -> bool:
        return self.dense or self.low_rank


def fixed(parts: Parts, _: Points) -> Parts:
    return parts


def total(terms: Iterable[Term], points: Points, start: Parts | None = None) -> Parts:
    return sum((term.parts(points) for term in terms), start or Parts())


def nominal(terms: Iterable[Term], y: Floats) -> Parts:
    """The sum of constant terms or of the data's, for any batch: with scales of 1, and y for the prediction."""
    terms = list(terms)
    ones = {name: np.ones(1) for term in terms for name in term.prior}
    one = total(terms, Points(np.zeros((1, 0)), ones, y[None]))
    columns = tuple(each.reshape(each.shape[-2:]) for each in one.columns)
    return Parts(one.variances.ravel(), tuple(partial(_of_first, block) for block in one.blocks), columns)


def _of_first(block: Block, points: Integers, rows: Index, columns: Index) -> Floats:
    return block(np.zeros(1, dtype=np.int64), rows, columns)


def _weighted_block(block: Block, weights: Floats, points: Integers, rows: Index, columns: Index) -> Floats:
    own = weights[points] if len(weights) > 1 else weights
    factors = own[:, :, None] ** 2 if own.shape[1] == 1 else own[:, rows, None] * own[:, None, columns]
    return factors * block(points, rows, columns)


def _product(factors: Floats, points: Integers, rows: Index, columns: Index) -> Floats:
    own = factors[points] if factors.ndim == 3 else factors
    products: Floats = own[..., rows].mT @ own[..., columns]
    return products


def _nothing(points: Integers, rows: Index, columns: Index) -> Floats:
    return np.zeros((1, 1))
