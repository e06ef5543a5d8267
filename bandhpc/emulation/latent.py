"""A Gaussian in the emulated outputs z, as one in the outputs' own units with the same mean and covariance.

With C the covariance of z and s the mean of dy / dz, that of y is s s' * C to first order. The rest is
s s' * (exp C - 1 - C) between two logarithms, 2 C^2 between two square roots, and s C^2 between one of each.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.core.covariance import Index, Lazy
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.terms import Parts
from bandhpc.emulation.transforms import Transforms

# Of each variance. Where a prediction is many orders above the data, rounding in Sigma would exceed W.
JITTER = 1e-10


@dataclass(frozen=True)
class Latent:
    """z ~ N(means, B S P S B' + F F' + diag(loose)), where S holds the components' sds and P = root root'."""

    means: Floats  # (B, n)
    basis: Floats  # (n, k)
    sds: Floats  # (B, k)
    root: Floats | None  # (k, k), or None for independent components
    dropped: Floats  # (n, r)
    loose: Floats  # (n,)
    transforms: Transforms

    def gaussian(self) -> Gaussian:
        return Gaussian.structured(self._moments[0], self.covariance())

    def covariance(self) -> Matched:
        return Matched(self._block, self.means.shape, self)

    @cached_property
    def of_components(self) -> Floats:
        """U (B, k, n) with U'U = B S P S B'."""
        if self.root is None:
            return self.sds[:, :, None] * self.basis.T
        factor: Floats = (self.sds[:, None] * self.root.T) @ self.basis.T
        return factor

    @property
    def variances(self) -> Floats:
        """Of y."""
        return self._moments[1] * (1 + JITTER)

    def first_order(self) -> Parts:
        """Low rank and a diagonal: exact variances, and correlations that are short by a share of about C / 2."""
        columns = self._columns * self._moments[2][:, None]
        return Parts(self.variances - np.einsum("bkn,bkn->bn", columns, columns), columns=(columns,))

    def draw(self, rng: np.random.Generator) -> Floats:
        """y less its mean, from the law of y itself, so that what is positive stays so."""
        scores = rng.standard_normal((len(self.means), 1, self._columns.shape[1]))
        loose = self._damping * np.sqrt(self.loose) * rng.standard_normal(self.means.shape)
        return self.transforms.back(self.means + (scores @ self._columns)[:, 0] + loose) - self._moments[0]

    @cached_property
    def _spread(self) -> Floats:
        """The variances of z."""
        own: Floats = np.einsum("bkn,bkn->bn", self.of_components, self.of_components)
        own += np.vecdot(self.dropped, self.dropped) + self.loose
        return own

    @cached_property
    def _moments(self) -> tuple[Floats, Floats, Floats]:
        return self.transforms.moments(self.means, self._spread)

    @cached_property
    def _damping(self) -> Floats:
        """The factor on each sd of z that keeps its variance within bounds."""
        return np.sqrt(self.transforms.bounded(self._spread) / np.where(self._spread > 0, self._spread, 1.0))

    @cached_property
    def _columns(self) -> Floats:
        """(B, k + r, n), whose product with itself is C off the diagonal."""
        dropped = np.broadcast_to(self.dropped.T, (len(self.means), *self.dropped.T.shape))
        return np.concatenate([self.of_components, dropped], axis=1) * self._damping[:, None]

    def _block(self, points: Integers, rows: Index, columns: Index) -> Floats:
        factors, slopes = self._columns[points], self._moments[2][points]
        log, sqrt = self.transforms.log, self.transforms.sqrt
        latent = factors[..., rows].mT @ factors[..., columns]
        if log.all():
            entries = np.expm1(latent)
        else:
            entries = np.expm1(latent, out=latent.copy(), where=log[rows, None] & log[columns])
        entries *= slopes[:, rows, None]
        entries *= slopes[:, None, columns]
        if sqrt.any():
            bends = np.where(log, slopes, 2.0 * sqrt)  # the mean of d2y / dz2
            squares = np.where(log[rows, None] & log[columns], 0.0, latent**2 / 2)
            entries += bends[:, rows, None] * squares * bends[:, None, columns]
        every = np.arange(len(log))
        down, across = np.nonzero(every[rows, None] == every[columns])
        entries[:, down, across] = self.variances[points][:, every[rows][down]]
        result: Floats = entries
        return result


@dataclass(frozen=True)
class Matched(Lazy):
    """The covariance of y. It keeps its source, from which a likelihood can take a cheaper form."""

    latent: Latent

    def diagonal(self) -> Floats:
        return self.latent.variances

    def at(self, points: Integers) -> Lazy:
        return replace(self.latent, means=self.latent.means[points], sds=self.latent.sds[points]).covariance()

    def select(self, observables: Integers) -> Lazy:
        own = self.latent
        rows = {name: getattr(own, name)[observables] for name in ("basis", "dropped", "loose")}
        transforms = own.transforms.select(observables)
        return replace(own, means=own.means[:, observables], transforms=transforms, **rows).covariance()

    def draw(self, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
        return self.latent.draw(rng)
