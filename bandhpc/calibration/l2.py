"""L2 calibration (Tuo and Wu 2015): the theta whose model is closest to the smoothed data."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import least_squares

from bandhpc.calibration.search import Inside, search_within
from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, ModelError
from bandhpc.emulation.bank import Bank, Conditioned
from bandhpc.emulation.box import Box
from bandhpc.emulation.process import Training, fit_hyperparameters
from bandhpc.emulation.screening import MOST_RUNS
from bandhpc.models.model import Model
from bandhpc.models.observer import Measure
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import open_team

TRIALS = 256
STARTS = 16  # the best of the trials
LEAST_DATA = 5
SEARCH_REACH = 6.0  # in z


@dataclass(frozen=True)
class L2Estimate:
    theta: dict[str, float]
    distance: float  # the root mean square of `smoothed` less the model
    x: Floats
    smoothed: Floats  # the data, at x


def calibrate_l2(
    model: Model, data: Data, *, over: ArrayLike | None = None, comm: Communicator | None = None
) -> L2Estimate:
    """A point estimate that stays meaningful when the model is wrong. The prior only bounds it. Collective.

    The norm is over the points `over`; by default over the range of a single x, or else over the data's points.
    """
    with open_team(comm) as team:
        observer, prior = Posterior(model, data).observer, model.prior
        if data.x is None or not LEAST_DATA <= len(data) <= MOST_RUNS:
            raise InputError(
                f"calibrate_l2 smooths the data over x, so it needs x and from {LEAST_DATA} to {MOST_RUNS} values."
            )
        team.require_same({"data": data.fingerprint(), "prior": prior.fingerprint()})
        measure = Measure.of(observer, over)
        smoothed, unit = _smooth(data.x, data, measure.x), float(np.hypot(data.y.std(), data.sd.mean()))

        def misses(z: Floats) -> Floats:
            mean = observer.predict(prior.theta(z[None]), measure.new_x).mean[0]
            weighted: Floats = np.sqrt(measure.weights) * (smoothed - mean) / unit
            return weighted

        def descend(start: Floats) -> tuple[float, Floats]:
            if np.isnan(misses(start)).any():
                return np.inf, start

            def fit(inside: Inside, z: Floats) -> Floats:
                def within(at: Floats) -> Floats:
                    return misses(inside(at[None])[0])

                return least_squares(within, z, bounds=(-SEARCH_REACH, SEARCH_REACH), jac="3-point").x

            end = search_within(prior, start, fit)
            return float((misses(end) ** 2).sum() / 2), end

        with team.in_groups(model.ranks):
            trials = prior.draw_scores(TRIALS, np.random.default_rng(0))
            trials = trials[np.abs(trials).max(axis=1) < SEARCH_REACH]
            costs = team.map(lambda z: float((misses(z) ** 2).sum()), trials)
            ends = team.map(descend, trials[np.argsort(costs, kind="stable")[:STARTS]])
        cost, z = min(ends, key=lambda end: end[0])
        if cost == np.inf:
            raise ModelError(f"{model.label} failed at all {TRIALS} starting points.")
        theta = dict(zip(prior.names, prior.theta(z[None])[0].tolist(), strict=True))
        return L2Estimate(theta, unit * float(np.sqrt(2 * cost)), measure.x, smoothed)


def _smooth(x: Floats, data: Data, places: Floats) -> Floats:
    x, places = x.reshape(len(x), -1), places.reshape(len(places), -1)
    box = Box.around(x, np.ptp(x, axis=0) > 0, np.zeros(x.shape[1]))
    centre, spread = data.y.mean(), data.y.std() or 1.0
    training = Training(box.points(x), (data.y - centre) / spread, (data.sd / spread) ** 2)
    bank = Bank(training.points, [Conditioned.on(training, fit_hyperparameters(training))])
    smoothed: Floats = centre + spread * bank.predict(box.points(places))[0][:, 0]
    return smoothed
