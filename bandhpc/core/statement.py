"""What a user has said of a prior, checked and sorted into its parts."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import gammaln, xlogy

from bandhpc.core.arrays import Floats, digest
from bandhpc.core.conditions import Condition
from bandhpc.core.copula import Correlations, pairs_of
from bandhpc.core.errors import InputError
from bandhpc.core.joint import FittedJoint, Joint
from bandhpc.core.names import Names, as_names, positions, quoted
from bandhpc.core.quantiles import Quantiles


@dataclass(frozen=True)
class Statement:
    distributions: Mapping[str, Any]  # each parameter's own, in the order of theta
    correlations: Correlations = field(default_factory=dict)
    joints: tuple[FittedJoint, ...] = ()
    conditions: tuple[Condition, ...] = ()

    @classmethod
    def of(cls, given: Mapping[Any, Any]) -> Statement:
        """From a distribution for each name, or tuple of names."""
        if not isinstance(given, Mapping):
            raise InputError(
                "prior: expected a dictionary from each parameter's name to its SciPy distribution, "
                f"but found {given!r}."
            )
        keys = [key if isinstance(key, tuple) and key else (key,) for key in given]
        as_names([name for key in keys for name in key], None, "prior")
        parts = list(map(_block, keys, given.values(), strict=True))
        return cls(
            {name: each for part in parts for name, each in part.distributions.items()},
            {pair: value for part in parts for pair, value in part.correlations.items()},
            tuple(each for part in parts for each in part.joints),
        )

    @property
    def names(self) -> Names:
        return tuple(map(str, self.distributions))

    def correlating(self, given: Mapping[tuple[str, str], float]) -> Statement:
        if not isinstance(given, Mapping):
            raise InputError(f'correlations: expected {{("a", "b"): 0.5}}, but found {given!r}.')
        found, in_joints = dict(self.correlations), {name for each in self.joints for name in each.names}
        for key, value in given.items():
            pair = as_names(key, 2, "correlations")
            positions(pair, self.names, wanted_by="the correlations", offered_by="the prior")
            if not isinstance(value, int | float | np.number) or not -1 < value < 1:
                raise InputError(
                    f"The correlation of {quoted(pair)} is {value!r}, but it must lie between -1 and 1."
                )
            if frozenset(pair) in found or in_joints & set(pair):
                raise InputError(
                    f"correlations: {quoted(pair)} already have a correlation, or a joint density."
                )
            found[frozenset(pair)] = float(value)
        return replace(self, correlations=found)


def merged(statements: Mapping[str, Statement]) -> Statement:
    """Of several owners, who must agree on what they share. Every owner's conditions hold."""
    first: dict[str, tuple[str, Any, str]] = {}
    for owner, statement in statements.items():
        joints = {name: each.signature for each in statement.joints for name in each.names}
        for name, distribution in statement.distributions.items():
            other, known, joint = first.setdefault(name, (owner, distribution, joints.get(name, "")))
            if joint != joints.get(name, "") or not _alike(name, known, distribution):
                raise _two_priors(f'"{name}" has', other, owner)
    for owner, statement in statements.items():
        for pair, value in statement.correlations.items():
            for other, theirs in statements.items():
                if (
                    pair <= theirs.distributions.keys()
                    and abs(theirs.correlations.get(pair, 0.0) - value) > 1e-10
                ):
                    raise _two_priors(f"The pair {quoted(sorted(pair))} has", owner, other)
    every = statements.values()
    return Statement(
        {name: distribution for name, (_, distribution, _) in first.items()},
        {pair: value for each in every for pair, value in each.correlations.items()},
        tuple({joint.signature: joint for each in every for joint in each.joints}.values()),
        tuple({condition.identity: condition for each in every for condition in each.conditions}.values()),
    )


def _alike(name: str, one: Any, other: Any) -> bool:
    return one is other or len({digest(Quantiles({name: each}).signature()) for each in (one, other)}) == 1


def _two_priors(subject: str, one: str, other: str) -> InputError:
    return InputError(
        f"{subject} one prior in {one} and another in {other}, but parameters of one name are one parameter. Give "
        "them one prior, or two names."
    )


def _block(names: Names, given: Any) -> Statement:
    kind, place = type(given).__name__, f"prior of {quoted(names)}"  # SciPy keeps these classes private
    if kind == "multivariate_normal_frozen":
        return _normal(names, given, place)
    if kind == "dirichlet_frozen":
        if len(given.alpha) != len(names) + 1:
            raise InputError(
                f"{place}: a Dirichlet of {len(given.alpha)} shares takes {len(given.alpha) - 1} names, since the last "
                "share is 1 less the others."
            )
        given = _dirichlet(np.asarray(given.alpha, dtype=float))
    elif hasattr(given, "lpdf") and hasattr(given, "rnd"):  # as surmise has it
        given = Joint(given.lpdf, given.rnd)
    elif kind == "multivariate_t_frozen":
        given = Joint(
            given.logpdf, lambda count, rng, own=given: own.rvs(count, random_state=rng), normalised=True
        )
    if isinstance(given, Joint):
        fitted = FittedJoint(names, given)
        return Statement(dict(zip(names, fitted.marginals, strict=True)), fitted.correlations, (fitted,))
    if len(names) > 1:
        raise InputError(
            f"{place}: expected SciPy's multivariate_normal, multivariate_t or dirichlet, or Joint(log_density, draw), "
            f"but found {given!r}."
        )
    return Statement({names[0]: given})


def _normal(names: Names, given: Any, place: str) -> Statement:
    """A multivariate normal is exactly its marginals under a Gaussian copula."""
    if given.dim != len(names):
        raise InputError(f"{place}: expected {len(names)} dimensions, but the normal has {given.dim}.")
    sd = np.sqrt(np.diagonal(given.cov))
    if not sd.all() or not np.allclose(scaled := given.cov / sd / sd[:, None], scaled.T, atol=1e-8):
        raise InputError(f"{place}: the covariance must be symmetric, with positive variances.")
    marginals = map(stats.norm, given.mean, sd, strict=True)
    return Statement(dict(zip(names, marginals, strict=True)), pairs_of(names, scaled))


def _dirichlet(alpha: Floats) -> Joint:
    """SciPy's own raises an error off the simplex."""

    def log_density(theta: Floats) -> Floats:
        shares = np.column_stack([theta, 1 - theta.sum(axis=1)])
        logs = xlogy(alpha - 1, shares).sum(axis=1) + gammaln(alpha.sum()) - gammaln(alpha).sum()
        return np.where((shares > 0).all(axis=1), logs, -np.inf)

    return Joint(log_density, lambda count, rng: rng.dirichlet(alpha, count)[:, :-1], normalised=True)
