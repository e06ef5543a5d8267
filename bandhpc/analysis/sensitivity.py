"""Sobol's indices: how much of each prediction's variance over the prior is due to each parameter."""

from dataclasses import dataclass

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
from bandhpc.parallel.team import Communicator, open_team
from bandhpc.sampling.plan import Purpose, stream

REPLICATES = 8  # independent scramblings, whose spread gives the errors
ROWS_A_TASK = 64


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
        power = (whole_number(points, "points", least=64, most=2**22) // REPLICATES - 1).bit_length()
        team.require_same({"prior": prior.fingerprint(), "points": power, "seed": seed})
        z = np.vstack([_pairs(prior, power, stream(seed, Purpose.SOBOL, each)) for each in range(REPLICATES)])
        swaps = [np.isin(np.arange(size), group) for group in groups]

        def predict(at: Floats) -> Floats:
            return observer.predict_all(prior.theta(at), None).mean

        def sums(pairs: Floats) -> Floats:
            """Saltelli's and Jansen's estimators, about a centre that keeps a large mean from drowning them."""
            one, other = np.hsplit(pairs, 2)
            at_one, at_other = predict(one) - centre, predict(other) - centre
            changes = np.array([predict(np.where(own, other, one)) - centre - at_one for own in swaps])
            moments = [(at_one + at_other)[None] / 2, (at_one**2 + at_other**2)[None] / 2]
            found: Floats = np.concatenate([*moments, at_other * changes, changes**2 / 2]).mean(axis=1)
            return found

        with team.in_groups(observer.model.ranks):
            (centre,) = team.map(lambda at: np.median(predict(at), axis=0), [z[:ROWS_A_TASK, :size]])
            found = team.map(sums, z.reshape(-1, min(ROWS_A_TASK, 2**power), 2 * size), label="Sobol indices")
        means = np.reshape(found, (REPLICATES, -1, 2 * len(groups) + 2, len(data))).mean(axis=1)
        variances = means[:, 1:2] - means[:, :1] ** 2
        indices = (means[:, 2:] / np.where(variances > 0, variances, np.inf)).reshape(
            REPLICATES, 2, len(groups), -1
        )
        errors = indices.std(axis=0, ddof=1) / np.sqrt(REPLICATES)
        names = tuple(", ".join(prior.names[column] for column in group) for group in groups)
        return Sensitivity(names, data.names, *indices.mean(axis=0), *errors)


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
