"""Sobol's indices: how much of each prediction's variance over the prior is due to each parameter."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names
from bandhpc.core.prior import Prior
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import open_team
from bandhpc.sampling.plan import Purpose, stream

REPLICATES = 8  # independent scramblings, whose spread gives the errors
ROWS_A_TASK = 64
LEAST_POINTS, MOST_POINTS = 64, 2**22


@dataclass(frozen=True)
class Sensitivity:
    """Arrays are (parameter, observable). An observable that never changes has indices of 0.

    Parameters that the prior makes depend on one another have no indices of their own. They share a row, named
    as in "a, b".
    """

    parameters: Names
    observables: Names | None
    first: Floats  # due to the parameter alone
    total: Floats  # with all its interactions
    first_error: Floats
    total_error: Floats


def sensitivity(
    model: Model, data: Data, *, points: int = 4096, comm: Communicator | None = None, seed: int = 0
) -> Sensitivity:
    """Of the predicted means at the data's points, from about `points` x (p + 2) calls. Collective."""
    with open_team(comm) as team:
        observer = Posterior(model, data).observer
        prior, seed = observer.model.prior, whole_number(seed, "seed", least=0)
        size, groups = len(prior), independent_groups(observer.model)
        points = whole_number(points, "points", least=LEAST_POINTS, most=MOST_POINTS)
        power = (points // REPLICATES - 1).bit_length()
        team.require_same({"prior": prior.fingerprint(), "points": power, "seed": seed})
        z = np.vstack([_pairs(prior, power, stream(seed, Purpose.SOBOL, each)) for each in range(REPLICATES)])

        def predict(at: Floats) -> Floats:
            return observer.predict_all(prior.theta(at), None).mean

        with team.in_groups(observer.model.ranks):
            # A centre keeps a large mean from drowning the variances.
            (centre,) = team.map(lambda at: np.median(predict(at), axis=0), [z[:ROWS_A_TASK, :size]])
            tasks = z.reshape(-1, min(ROWS_A_TASK, 2**power), 2 * size)
            found = team.map(
                partial(_moments, lambda at: predict(at) - centre, groups), tasks, label="Sobol indices"
            )
        indices = _indices(np.reshape(found, (REPLICATES, -1, *found[0].shape)).mean(axis=1))
        errors = indices.std(axis=0, ddof=1) / np.sqrt(REPLICATES)
        names = tuple(", ".join(prior.names[column] for column in group) for group in groups)
        return Sensitivity(names, data.names, *indices.mean(axis=0), *errors)


def _moments(predict: Callable[[Floats], Floats], groups: list[list[int]], pairs: Floats) -> Floats:
    """(2 + 2 groups, n): the mean and the mean square, then Saltelli's estimators, and then Jansen's."""
    one, other = np.hsplit(pairs, 2)
    at_one, at_other = predict(one), predict(other)
    swaps = (np.isin(np.arange(one.shape[1]), group) for group in groups)
    changes = np.array([predict(np.where(own, other, one)) - at_one for own in swaps])
    plain = [(at_one + at_other) / 2, (at_one**2 + at_other**2) / 2]
    moments: Floats = np.concatenate([plain, at_other * changes, changes**2 / 2]).mean(axis=1)
    return moments


def _indices(moments: Floats) -> Floats:
    """(replicate, first or total, group, n), from each replicate's `_moments`."""
    variances = moments[:, 1:2] - moments[:, :1] ** 2
    shares: Floats = moments[:, 2:] / np.where(variances > 0, variances, np.inf)
    return shares.reshape(len(moments), 2, -1, moments.shape[-1])


def independent_groups(model: Model) -> list[list[int]]:
    """The columns of each set of parameters that gets an index."""
    if not len(model.prior):
        raise InputError(f"sensitivity: {model.label} has no parameters.")
    if len(groups := model.prior.groups()) == 1 < len(model.prior):
        raise InputError(
            f"Sobol's indices need independent parameters, but the prior of {model.label} ties all "
            "of them together. Give it a model with an independent prior."
        )
    return groups


def _pairs(prior: Prior, power: int, rng: np.random.Generator) -> Floats:
    """Two independent draws' scores in each of 2^power rows."""
    if prior.has_factor:
        return np.hstack([rng.permutation(prior.draw_scores(2**power, rng)) for _ in range(2)])
    z = ndtri(qmc.Sobol(2 * len(prior), rng=rng).random_base2(power) + 2.0**-31)
    return np.hstack([prior.copula.correlated(each) for each in np.hsplit(z, 2)])
