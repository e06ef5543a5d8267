"""The highest points of a posterior's density, from many starts."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize

from bandhpc.calibration.search import Inside, search_within
from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import open_team
from bandhpc.sampling.plan import Purpose, stream

DRAWS_A_START = 16
MOST_STARTS = 10_000
BOUNDED_REACH = 6.0  # in z: within a billionth of a prior's range from its bound
OPEN_REACH = 36.0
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
        posterior, starts = Posterior(model, data), whole_number(starts, "starts", least=1, most=MOST_STARTS)
        prior, seed = posterior.prior, whole_number(seed, "seed", least=0)
        require_parameters(posterior)
        team.require_same(
            {"data": data.fingerprint(), "prior": prior.fingerprint(), "starts": starts, "seed": seed}
        )
        with posterior.on(team):
            climbs = team.farm(_Climber(posterior, seed).climb, starts, label="Climbing")
        z, heights = map(np.array, zip(*climbs, strict=True))
        if heights.max() <= -WALL:
            raise InputError(
                f"The likelihood of {model.label} is zero at all {starts * DRAWS_A_START} draws to start from."
            )
        return _best_of(prior, z, heights)


def require_parameters(posterior: Posterior) -> None:
    if not len(posterior.prior):
        raise InputError(f"find_map: {posterior.model.label} has no parameters.")


def _best_of(prior: Prior, z: Floats, heights: Floats) -> Optimum:
    order = np.argsort(-heights, kind="stable")
    ends, heights = prior.theta(z[order]), heights[order]
    return Optimum(
        theta=dict(zip(prior.names, ends[0].tolist(), strict=True)),
        log_likelihood=float(heights[0] - prior.log_density(ends[:1])[0]),
        log_density=float(heights[0]),
        found_by=int((heights > heights[0] - SAME_HEIGHT).sum()),
        ends=ends,
        heights=heights,
    )


class _Climber:
    """It moves in the parameters' scores z. A height is ln of prior times likelihood, as a density of theta."""

    def __init__(self, posterior: Posterior, seed: int) -> None:
        self._posterior, self._prior, self._seed = posterior, posterior.prior, seed
        self._bounds = _bounds(posterior.prior)

    def climb(self, start: int) -> tuple[Floats, float]:
        """From the highest of a few draws of the prior. Returns the end and its height."""
        drawn = self._prior.draw_scores(DRAWS_A_START, stream(self._seed, Purpose.OPTIMUM, start))
        end = search_within(self._prior, drawn[self._heights(drawn).argmax()], self._search)
        return end, float(self._heights(end[None])[0])

    def _search(self, inside: Inside, z: Floats) -> Floats:
        found = minimize(
            self._depth_and_slope, z, (inside,), jac=True, method="L-BFGS-B", bounds=self._bounds, tol=1e-13
        )
        return found.x

    def _depth_and_slope(self, z: Floats, inside: Inside) -> tuple[float, Floats]:
        steps = np.vstack([np.zeros(len(z)), np.eye(len(z)), -np.eye(len(z))])
        here, *around = self._heights(inside(z + DIFFERENCE * steps))
        ahead, behind = np.where(np.array(around) > -WALL, around, here).reshape(2, -1)
        return -here, (behind - ahead) / (2 * DIFFERENCE) * (here > -WALL)

    def _heights(self, z: Floats) -> Floats:
        theta = self._prior.theta(z)
        return np.fmax(self._posterior.likelihood(theta) + self._prior.log_density(theta), -WALL)


def _bounds(prior: Prior) -> list[tuple[float, float]]:
    """In z. Towards a bound the map flattens, and a climb would crawl. An open side may be followed far."""
    z = np.array([-OPEN_REACH, -BOUNDED_REACH, BOUNDED_REACH, OPEN_REACH])
    lowest, low, high, highest = prior.theta(np.tile(z[:, None], len(prior)))
    flat = np.abs([low - lowest, highest - high]) < 1e-3 * (high - low)
    below, above = np.where(flat, BOUNDED_REACH, OPEN_REACH)
    return list(zip(-below, above, strict=True))
