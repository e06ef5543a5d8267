"""The highest points of a posterior's density, from many starts."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from bandhpc.calibration.search import Inside, search_within
from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.team import Communicator, open_team
from bandhpc.sampling.plan import Purpose, stream

DRAWS_A_START = 16
FARTHEST_Z = 6.0  # for a bounded prior, within a billionth of its range from the bound
DIFFERENCE = 1e-5
SAME_HEIGHT = 1e-3
WALL = 1e100  # for a point of zero density, from which a line search must be able to back away


@dataclass(frozen=True)
class Optimum:
    theta: dict[str, float]
    log_likelihood: float
    log_density: float  # of prior times likelihood
    found_by: int  # the starts that reached this height. With only one, a higher may exist
    ends: Floats  # (starts, p), from the highest down
    heights: Floats


def find_map(
    model: Model, data: Data, *, starts: int = 32, comm: Communicator | None = None, seed: int = 0
) -> Optimum:
    """The maximum of the posterior's density in theta, which depends on how theta is parametrised. Collective."""
    with open_team(comm) as team:
        posterior, starts = Posterior(model, data), whole_number(starts, "starts", least=1, most=10_000)
        prior, seed = posterior.prior, whole_number(seed, "seed", least=0)
        if not (size := len(prior)):
            raise InputError(f"find_map: {model.label} has no parameters.")
        team.require_same(
            {"data": data.fingerprint(), "prior": prior.fingerprint(), "starts": starts, "seed": seed}
        )
        ends = prior.theta(np.tile([[-36.0], [-FARTHEST_Z], [FARTHEST_Z], [36.0]], size))
        # Towards a bound the map flattens, and a climb would crawl. An open side may be followed far.
        reach = np.where(np.abs(np.diff(ends, axis=0)[::2]) < 1e-3 * (ends[2] - ends[1]), FARTHEST_Z, 36.0)

        def heights(z: Floats) -> Floats:
            theta = prior.theta(z)
            return np.fmax(posterior.likelihood(theta) + prior.log_density(theta), -WALL)

        def depth_and_slope(z: Floats, inside: Inside) -> tuple[float, Floats]:
            here, *around = heights(
                inside(z + DIFFERENCE * np.vstack([np.zeros(size), np.eye(size), -np.eye(size)]))
            )
            ahead, behind = np.where(np.array(around) > -WALL, around, here).reshape(2, -1)
            return -here, (behind - ahead) / (2 * DIFFERENCE) * (here > -WALL)

        def descend(inside: Inside, z: Floats) -> Floats:
            bounds = list(zip(-reach[0], reach[1], strict=True))
            return minimize(
                depth_and_slope, z, (inside,), jac=True, method="L-BFGS-B", bounds=bounds, tol=1e-13
            ).x

        def climb(index: int) -> tuple[Floats, float]:
            drawn = prior.draw_scores(DRAWS_A_START, stream(seed, Purpose.OPTIMUM, index))
            end = search_within(prior, drawn[heights(drawn).argmax()], descend)
            return end, float(heights(end[None])[0])

        with posterior.on(team):
            z, reached = map(np.array, zip(*team.farm(climb, starts, label="Climbing"), strict=True))
        order = np.argsort(-reached, kind="stable")
        theta, reached = prior.theta(z[order]), reached[order]
        if reached[0] <= -WALL:
            raise InputError(
                f"The likelihood of {model.label} is zero at all {starts * DRAWS_A_START} draws to start from."
            )
        best = dict(zip(prior.names, theta[0].tolist(), strict=True))
        likelihood = reached[0] - prior.log_density(theta[:1])
        found_by = int((reached > reached[0] - SAME_HEIGHT).sum())
        return Optimum(best, float(likelihood[0]), float(reached[0]), found_by, theta, reached)
