"""The sampler knows only independent standard normals. All else of a prior goes into its target."""

from dataclasses import dataclass, replace

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.copula import Copula
from bandhpc.core.prior import Prior
from bandhpc.sampling.target import Force, Stackable, Target


def under_prior(target: Target, prior: Prior) -> Target:
    """From a likelihood of the parameters' scores. A point that is sampled has the scores `prior.copula.correlated`."""
    copula = prior.copula
    quantiles = prior.theta(np.tile([[-1.0], [0.0], [2.0]], len(prior)))
    target = replace(
        target,
        parameters=lambda independent: prior.theta(copula.correlated(independent)),
        kinds=tuple(np.unique(quantiles.T, axis=0, return_inverse=True)[1].tolist()),
    )
    if prior.independent:
        return target

    def log_likelihood(independent: Floats) -> Floats:
        logs = prior.log_factor(z := copula.correlated(independent))
        if (allowed := logs > -np.inf).any():
            logs[allowed] += target.log_likelihood(z[allowed])
        return logs

    def of_stack(independent: Floats) -> Floats:
        # Every batch keeps its shape, so the prior's centre stands in for the points that are ruled out.
        logs = prior.log_factor(z := copula.correlated(independent))
        return logs + target.log_likelihood(np.where(logs[..., None] > -np.inf, z, 0.0))

    return replace(
        target,
        log_likelihood=Stackable(of_stack)
        if isinstance(target.log_likelihood, Stackable)
        else log_likelihood,
        force=target.force and _CorrelatedForce(target.force, copula),
        landmarks=None if target.landmarks is None else copula.independent(target.landmarks),
    )


@dataclass(frozen=True)
class _CorrelatedForce:
    of_scores: Force
    copula: Copula

    @property
    def costly(self) -> bool:
        return self.of_scores.costly

    def freeze(self, z: Floats) -> Floats:
        return self.of_scores.freeze(self.copula.correlated(z))

    def gradient(self, frozen: Floats, z: Floats) -> Floats:
        return self.copula.correlated(self.of_scores.gradient(frozen, self.copula.correlated(z)))
