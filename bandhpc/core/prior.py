"""A prior: each parameter's own distribution, their correlations, and what multiplies those."""

from collections.abc import ItemsView, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from bandhpc.core.arrays import Booleans, Floats, Integers, digest, whole_number
from bandhpc.core.conditions import Classifier, Condition, Constraint, ConstraintLike, Usable
from bandhpc.core.copula import Copula
from bandhpc.core.errors import InputError
from bandhpc.core.joint import FittedJoint
from bandhpc.core.marginal import log_normal
from bandhpc.core.names import Names
from bandhpc.core.quantiles import Quantiles
from bandhpc.core.remainder import Remainder
from bandhpc.core.statement import Statement, merged

PriorLike = Mapping[Any, Any]  # from a name, or a tuple of names, to a distribution

BATCH = 4096


class Prior:
    """Named parameters, in the order that they have in theta.

    `distributions` maps a name to a SciPy distribution, or a tuple of names to a multivariate one or a `Joint`.
    `correlations` are those of a Gaussian copula, by pairs of names. Each of `constraints` is text such as
    "a < b", or a function from each name's values (B,) to truths (B,). `usable` is a classifier of runs, whose
    probability multiplies the prior. What those two leave is renormalised.

    A parameter's score z is the standard normal's quantile at its own. The prior is the `copula`'s normal
    distribution of z, times exp(`log_factor`).
    """

    def __init__(
        self,
        distributions: PriorLike | Prior,
        *,
        correlations: Mapping[tuple[str, str], float] | None = None,
        constraints: ConstraintLike | Sequence[ConstraintLike] = (),
        usable: Classifier | None = None,
    ) -> None:
        stated = distributions._stated if isinstance(distributions, Prior) else Statement.of(distributions)
        listed: Any = constraints if isinstance(constraints, list | tuple) else [constraints]
        more: list[Condition] = [Constraint(each, stated.names) for each in listed]
        more += [] if usable is None else [Usable(usable, stated.names)]
        stated = stated if correlations is None else stated.correlating(correlations)
        self._set_up(replace(stated, conditions=(*stated.conditions, *more)), None)

    def _set_up(self, stated: Statement, remainder: Remainder | None) -> None:
        self._stated, self.names, self._quantiles = stated, stated.names, Quantiles(stated.distributions)
        self._column = {name: column for column, name in enumerate(self.names)}
        self.copula = Copula(self.names, stated.correlations)
        self._constraints = [each for each in stated.conditions if isinstance(each, Constraint)]
        self._classifiers = [each for each in stated.conditions if isinstance(each, Usable)]
        if remainder is None and stated.conditions:
            labels = " and ".join(each.label for each in stated.conditions)
            remainder = Remainder.of(self._weighted_draws(), self.names, labels)
        self._remainder = remainder or Remainder()

    def __len__(self) -> int:
        return len(self.names)

    def items(self) -> ItemsView[str, Any]:
        return self._stated.distributions.items()

    def extended(self, more: PriorLike) -> Prior:
        """With these parameters after its own."""
        for name in set(more) & set(self.names):
            raise InputError(f'prior: "{name}" is the name of a parameter of the errors too. Rename it.')
        return shared_prior({"the model": self, "the errors": Prior(more)}) if more else self

    @property
    def has_factor(self) -> bool:
        return bool(self._stated.joints or self._stated.conditions)

    @property
    def names_in_joints(self) -> list[str]:
        return [name for each in self._stated.joints for name in each.names]

    @property
    def independent(self) -> bool:
        """Whether it is no more than each parameter's own distribution."""
        return not self.has_factor and not self.copula.columns

    @property
    def classified(self) -> Names:
        """The parameters that a classifier of usable runs looks at."""
        return tuple(name for each in self._classifiers for name in each.names)

    @property
    def normalisation_error(self) -> float:
        """The Monte Carlo error of ln of its normalisation. NaN if it is not normalised."""
        return self._remainder.error if all(each.normalised for each in self._stated.joints) else np.nan

    def groups(self) -> list[list[int]]:
        """The columns of each set of parameters that is independent of all others."""
        stated, labels = self._stated, np.arange(len(self))
        links = [*stated.correlations, *(each.names for each in stated.joints)]
        for linked in (*links, *(each.uses for each in stated.conditions if each.uses)):
            own = labels[[self._column[name] for name in linked]]
            labels[np.isin(labels, own)] = own.min()
        return [np.flatnonzero(labels == label).tolist() for label in np.unique(labels)]

    def theta(self, z: Floats) -> Floats:
        """The parameters (B, p) at their scores (B, p). For points that follow the prior, see `draw`."""
        return self._quantiles.theta(z)

    def theta_and_slope(self, z: Floats) -> tuple[Floats, Floats]:
        return self._quantiles.theta_and_slope(z)

    def scores_and_log_slopes(self, theta: Floats) -> tuple[Floats, Floats]:
        """z at points (..., p), and each ln(d theta / d z), which is not finite outside a parameter's range."""
        pairs = list(zip(self._quantiles.marginals, np.moveaxis(theta, -1, 0), strict=True))
        z = np.stack([marginal.z(column) for marginal, column in pairs], axis=-1)
        return z, log_normal(z) - np.stack(
            [marginal.log_density(column) for marginal, column in pairs], axis=-1
        )

    def out_of_reach(self, z: Floats) -> list[str]:
        return self._quantiles.out_of_reach(z)

    def log_density(self, theta: Floats) -> Floats:
        """(B, p) -> (B,), normalised unless a `Joint` is not."""
        in_joints = set(self.names_in_joints)
        logs, z = np.zeros(len(theta)), np.zeros_like(theta)
        for column, (name, marginal) in enumerate(zip(self.names, self._quantiles.marginals, strict=True)):
            if name not in in_joints:
                logs += marginal.log_density(theta[:, column])
                z[:, column] = marginal.z(theta[:, column]) if column in self.copula.columns else 0.0
        if self.independent:
            return logs
        logs += self._stated_copula.log_density(z)
        return self._times_factors(logs - self._remainder.log_share, theta, None, len(theta))

    def log_factor(self, z: Floats) -> Floats:
        """(..., B, p) -> (..., B). It is -inf where the prior is zero, and no simulator may be called.

        The user's functions get each batch by itself.
        """
        points = z.reshape(prod(z.shape[:-1]), len(self))
        logs = np.full(len(points), -self._remainder.log_share)
        if self.has_factor:
            logs = self._times_factors(logs, self.theta(points), points, z.shape[-2])
        return logs.reshape(z.shape[:-1])

    def usable_share(self, theta: Floats) -> float:
        """The mean chance that a run is usable, at points (B, p) that the constraints allow."""
        return float(self._weights(theta).mean())

    def allows(self, z: Floats) -> Booleans:
        return self.log_factor(z) > -np.inf

    def draw(self, count: int, *, seed: int = 0) -> Floats:
        """(count, p), spread evenly. More draws with the same seed start with the same ones."""
        rng = np.random.default_rng(whole_number(seed, "seed", least=0))
        return self.theta(self.draw_scores(whole_number(count, "count", least=1), rng))

    def draw_scores(self, count: int, rng: np.random.Generator) -> Floats:
        """The points of a scrambled Sobol sequence that the conditions keep. A `Joint` gives its own draws."""
        if not self.names:
            return np.zeros((count, 0))
        sobol, kept, found, size = qmc.Sobol(len(self), rng=rng), [], 0, 256
        orders = [rng.permutation(len(each.pool)) for each in self._stated.joints]
        while found < count:
            start = sobol.num_generated
            z = self.copula.correlated(ndtri(sobol.random(size) + 0.5 / 2**sobol.bits))
            for joint, order in zip(self._stated.joints, orders, strict=True):
                z[:, self._columns(joint)] = joint.pool[order.take(start + np.arange(size), mode="wrap")]
            if self.has_factor:
                z = z[rng.random(size) < self._weights(self.theta(z))]
                z = z[self.allows(z)] if self._stated.joints else z
            kept.append(z)
            found, size = found + len(z), min(2 * size, BATCH)
        return np.vstack(kept)[:count]

    def normal_scores(self, z: Floats) -> Floats:
        """The scores under each parameter's marginal of the whole prior, its conditions included."""
        fitted, scores = self._remainder.scores, z.copy()
        for name, marginal in fitted.items():
            scores[:, self._column[name]] = marginal.z(z[:, self._column[name]])
        return scores

    def marginal_curves(self, normal_scores: Floats) -> tuple[Floats, Floats]:
        """The parameters (Q, p) at these `normal_scores`, and each one's marginal density there."""
        z, logs = normal_scores.copy(), np.zeros_like(normal_scores)
        for name, fitted in self._remainder.scores.items():
            column, own = self._column[name], normal_scores[:, self._column[name]]
            z[:, column] = fitted.theta(own)
            logs[:, column] = log_normal(own) - fitted.log_slope(own) - log_normal(z[:, column])
        theta = self.theta(z)
        with np.errstate(all="ignore"):
            for column, marginal in enumerate(self._quantiles.marginals):
                logs[:, column] += marginal.log_density(theta[:, column])
            return theta, np.exp(logs)

    def fingerprint(self) -> str:
        return self._fingerprint

    @cached_property
    def _fingerprint(self) -> str:
        if self.independent:
            return digest(self._quantiles.signature())
        # A function can be told only by what it answers: over the prior's bulk, and far into its tails.
        rng = np.random.default_rng(0)
        z = (
            self.copula.correlated(rng.standard_normal((BATCH, len(self))))
            * np.linspace(1, 4, BATCH)[:, None]
        )
        answers = (self._weights(self.theta(z)) * rng.random(BATCH)).sum(), self._remainder.log_share
        return digest(
            self._quantiles.signature(),
            self.copula.columns,
            [f"{each:.9g}" for each in (*self.copula.matrix.ravel(), *answers)],
            [each.signature for each in self._stated.joints],
            sorted(repr(each.identity) for each in self._constraints if isinstance(each.identity, tuple)),
        )

    @cached_property
    def _stated_copula(self) -> Copula:
        """Without the correlations that are only fitted to a `Joint`."""
        fitted = {pair for each in self._stated.joints for pair in each.correlations}
        return Copula(
            self.names, {pair: r for pair, r in self._stated.correlations.items() if pair not in fitted}
        )

    def _columns(self, part: Condition | FittedJoint) -> Integers:
        return np.array([self._column[name] for name in part.names], dtype=np.int64)

    def _times_factors(self, logs: Floats, theta: Floats, z: Floats | None, batch: int) -> Floats:
        """With each `Joint`'s density, or given z its ratio. No part is asked where an earlier one is zero."""
        parts: list[Condition | FittedJoint] = [*self._constraints, *self._stated.joints, *self._classifiers]
        for part in parts:
            if not len(rows := np.flatnonzero(logs > -np.inf)):
                break
            own = np.ix_(rows, self._columns(part))
            batches = np.split(theta[own], np.flatnonzero(np.diff(rows // batch)) + 1)
            if isinstance(part, FittedJoint):
                densities = np.concatenate([part.log_density(each) for each in batches])
                logs[rows] += densities if z is None else part.log_ratio(z[own], densities)
            else:
                weights = np.concatenate([part.weights(each) for each in batches])
                with np.errstate(divide="ignore"):
                    logs[rows] += np.log(weights)
        return logs

    def _weights(self, theta: Floats) -> Floats:
        """Of all its conditions together."""
        weights = np.ones(len(theta))
        for part in self._stated.conditions:
            if len(rows := np.flatnonzero(weights)):
                weights[rows] *= part.weights(theta[np.ix_(rows, self._columns(part))])
        return weights

    def _weighted_draws(self) -> Iterator[tuple[Floats, Floats]]:
        """Batches of independent draws of z from before the conditions, while a `Joint`'s own last."""
        rng, joints, start = np.random.default_rng(0), self._stated.joints, 0
        orders = [rng.permutation(len(each.pool)) for each in joints]
        while all(start + BATCH <= len(each) for each in orders):
            z = self.copula.correlated(rng.standard_normal((BATCH, len(self))))
            for joint, order in zip(joints, orders, strict=True):
                z[:, self._columns(joint)] = joint.pool[order[start : start + BATCH]]
            yield z, self._weights(self.theta(z))
            start += BATCH


def as_prior(prior: Prior | PriorLike) -> Prior:
    return prior if isinstance(prior, Prior) else Prior(prior)


def shared_prior(priors: Mapping[str, Prior]) -> Prior:
    """The parameters of all these owners. Those of one name are one, and must have one prior."""
    stated = merged({owner: prior._stated for owner, prior in priors.items()})
    known = (
        prior._remainder
        for prior in priors.values()
        if (prior._stated.conditions, prior._stated.correlations) == (stated.conditions, stated.correlations)
    )
    shared = Prior.__new__(Prior)
    shared._set_up(stated, next(known, None))
    return shared
