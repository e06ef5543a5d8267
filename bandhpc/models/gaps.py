"""Would the data be fitted better beside a run that the emulator cannot account for?

Such a run may lie on the flank of a feature that is narrower than the gaps between runs. The emulator then has neither
its place nor its height, only its shape: that of the run's miss. So the simulator is allowed any multiple of that miss
within a gap of the run, and the best fit there is set against the posterior's own.
"""

import numpy as np

from bandhpc.core.arrays import Floats, evenly_spaced
from bandhpc.core.terms import Parts
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.screening import listed_runs
from bandhpc.models.posterior import Posterior

MOST_RUNS = 12  # those whose misses the data would see best
FEATURE = 10.0  # the sd of its height, in misses
GAP = 2.0  # in distances from a run to its neighbour
STEPS = 6
REACH = 4.0  # in normal scores
LEAST_SHIFT = 2.0  # in the posterior's sds
DECISIVE_GAIN = 5.0  # nats, for a fit that lies nearer than that
COMPARED_DRAWS = 32
ERROR_LEVELS = (-1.5, -0.5)  # normal scores at which the sampled parameters of the errors are tried too


def hidden_fits(posterior: Posterior, theta: Floats) -> list[str]:
    """The flaw, if a posterior with draws theta (n, p) has passed over such a fit."""
    model, data, emulator = posterior.model, posterior.data, posterior.model.predictor
    if not isinstance(emulator, Emulator) or posterior.law or posterior.general.solver.distributed:
        return []
    fit, own = emulator.fit, len(model.prior)
    if not fit.wild_rows:
        return []
    misses = fit.wild_misses[:, data.columns_in(fit.observables, len(fit.offset), model.label)]
    runs = np.argsort(-np.linalg.norm(misses / data.sd, axis=1))[:MOST_RUNS]
    draws = evenly_spaced(theta, COMPARED_DRAWS)
    best = draws[(posterior.likelihood(draws) + posterior.prior.log_density(draws)).argmax()]
    # A sampled discrepancy has grown to hide the misfit, and beside the feature it may be small.
    levels = ERROR_LEVELS if len(best) > own else ()
    errors = np.vstack([best, *(posterior.prior.theta(np.full((1, len(best)), each)) for each in levels)])
    runs, errors = np.tile(runs, len(errors)), errors.repeat(len(runs), axis=0)

    # The first climb is from the posterior, with no feature and no tether.
    starts, tethers = np.vstack([best, errors]), np.zeros((1 + len(runs), own))
    starts[1:, model.columns] = fit.wild_theta[runs]
    tethers[1:, model.columns] = fit.box.slopes(fit.wild_theta[runs]) / (GAP * np.median(emulator.gaps()))
    ends, heights = _climb(posterior, starts, tethers, FEATURE * np.vstack([0 * misses[0], misses[runs]]))
    shifted = (np.abs(ends - theta.mean(axis=0)) > LEAST_SHIFT * theta.std(axis=0))[1:, :own].any(axis=1)
    # Each height has paid for its feature's freedom, through the determinant, and for its way from the run.
    gains = heights[1:] - heights[0] - np.where(shifted, 0.0, DECISIVE_GAIN)
    if not gains.max() > 0:
        return []
    run = listed_runs(np.array([fit.wild_rows[runs[gains.argmax()]]]))
    return [
        f"The data fit better beside {run} than in this posterior, if the simulator has a feature there that the "
        "runs do not resolve. Remove that run if it is a fault. Otherwise add runs around it until it is no longer "
        "named as far from what the others predict, or calibrate the simulator itself."
    ]


def _climb(posterior: Posterior, starts: Floats, tethers: Floats, features: Floats) -> tuple[Floats, Floats]:
    """The highest points (B, p) of Gauss-Newton paths in normal scores, and the log densities (B,) of those scores.

    `tethers` are the inverse sds with which the model's parameters are held to their starts.
    """
    prior, observer, general, own = posterior.prior, posterior.observer, posterior.general, tethers.shape[1]
    z = prior.scores_and_log_slopes(starts)[0]
    z[1:, :own] = z[1:, :own].clip(-REACH, REACH)
    path, heights = [], []
    for _ in range(STEPS):
        points, slopes = prior.theta_and_slope(z)
        prediction, stretch = observer.predict(points[:, :own]), tethers * (points - starts)[:, :own]
        parts, keys = general.covariance_at(points, prediction)
        rows = [
            (posterior.data.y - prediction.mean)[:, None],
            observer.slopes(points[:, :own], None).mT * slopes[:, :own, None],
        ]
        products, log_determinants = general.solver.products(
            np.concatenate(rows, axis=1), parts + Parts(columns=(features[:, None],)), keys
        )
        costs = products[:, 0, 0] + log_determinants + np.vecdot(stretch, stretch)
        path.append(points)
        heights.append(prior.log_density(points) + np.log(slopes).sum(axis=1) - costs / 2)
        held = tethers * slopes[:, :own]
        curvatures = products[:, 1:, 1:] + np.eye(own) * (1 + held[:, None] ** 2)
        pulls = products[:, 1:, 0] - z[:, :own] - held * stretch
        z[:, :own] = (z[:, :own] + np.linalg.solve(curvatures, pulls[..., None])[..., 0]).clip(-REACH, REACH)
    highest = np.argmax(heights, axis=0), np.arange(len(z))
    return np.array(path)[highest], np.array(heights)[highest]
