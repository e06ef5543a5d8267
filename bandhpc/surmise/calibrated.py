"""What a calibrator finds, in surmise's shapes: the posterior of theta, and predictions over it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.result import Result
from bandhpc.core.arrays import Floats, as_floats, require, whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.models.posterior import Posterior
from bandhpc.surmise import emulated
from bandhpc.surmise.arguments import Args, NotConvergedError, takes_none
from bandhpc.surmise.files import Archive
from bandhpc.surmise.generator import generator
from bandhpc.surmise.shapes import as_theta
from bandhpc.surmise.surrogate import Surrogate

PREDICTED_DRAWS = 4000
LEVELS = (0.68, 0.9, 0.95, 0.99)


@dataclass(frozen=True)
class thetadist:
    """Calling it gives the mean, or with a number that many draws."""

    result: Result
    posterior: Posterior | None  # that a file cannot hold
    allow_unconverged: bool

    def __repr__(self) -> str:
        return self.result.summary()

    def __call__(self, s: int | None = None, args: Args = None) -> Floats:
        return self.mean(args) if s is None else self.rnd(s, args)

    @property
    def draws(self) -> Floats:
        """All of them, chain after chain: (draws, p)."""
        if not self.result.converged and not self.allow_unconverged:
            raise NotConvergedError(
                f"The calibration did not converge. {' '.join(self.result.warnings)} Its draws are in cal.result. To "
                'use them here all the same, give args={"allow_unconverged": True}.'
            )
        return self.result.theta

    def densities(self) -> Posterior:
        if self.posterior is None:
            raise InputError("A file holds no prior. Give it to load_from, as thetaprior=.")
        return self.posterior

    def mean(self, args: Args = None) -> Floats:
        """(p,)."""
        takes_none(args, "theta.mean")
        means: Floats = self.draws.mean(axis=0)
        return means

    def var(self, args: Args = None) -> Floats:
        """(p,)."""
        takes_none(args, "theta.var")
        variances: Floats = self.draws.var(axis=0)
        return variances

    def rnd(self, s: int = 1000, args: Args = None) -> Floats:
        """(s, p), chosen at random from the draws."""
        takes_none(args, "theta.rnd")
        return _chosen(self.draws, s)

    def lpdf(self, theta: ArrayLike, args: Args = None) -> Floats:
        """ln prior + ln likelihood, (s, 1). Less `cal.result.log_evidence`, it is normalised."""
        takes_none(args, "theta.lpdf")
        posterior, points = self.densities(), as_theta(theta, len(self.result.parameters))
        logs = posterior.log_prior(points)
        if (allowed := logs > -np.inf).any():
            logs[allowed] += posterior.log_likelihood(points[allowed])
        return logs[:, None]


@dataclass(frozen=True, repr=False)
class prediction:
    """Of the simulator at n rows of x, with the emulator's error and without the measurements'.

    Calling it gives the mean, or with a number that many draws.
    """

    # "mean" and "var" (n,), "rnd" (draws, n), and "y" if these rows are those that were measured
    info: dict[str, Any]

    @classmethod
    def of(cls, surrogate: Surrogate, x: Any, theta: Floats, y: Floats | None, seed: int) -> prediction:
        each = emulated.prediction(surrogate, x, theta[:: (len(theta) - 1) // PREDICTED_DRAWS + 1])
        means, draws = each.mean(), each.draws(np.random.default_rng(seed))
        info = {"mean": means.mean(axis=1), "var": means.var(axis=1) + each.var().mean(axis=1), "rnd": draws}
        found = cls(info if y is None else info | {"y": y})
        if y is not None:
            found.empirical_coverage()
        return found

    def __repr__(self) -> str:
        return f"<posterior prediction at {len(self.info['mean'])} rows of x>"

    def __call__(self, s: int | None = None, args: Args = None) -> Floats:
        return self.mean(args) if s is None else self.rnd(s, args)

    def mean(self, args: Args = None) -> Floats:
        """(n,)."""
        takes_none(args, "mean")
        return np.copy(self.info["mean"])

    def var(self, args: Args = None) -> Floats:
        """(n,)."""
        takes_none(args, "var")
        return np.copy(self.info["var"])

    def rnd(self, s: int = 100, args: Args = None) -> Floats:
        """(s, n)."""
        takes_none(args, "rnd")
        return _chosen(self.info["rnd"], s)

    def lpdf(self, y: ArrayLike | None = None, args: Args = None) -> Floats:
        raise InputError("lpdf: a posterior prediction has draws, but no density, in bandhpc as in surmise.")

    def empirical_coverage(self, p: ArrayLike = LEVELS) -> Floats:
        """The share of y within the central interval of each level. info["coverage"] keeps both."""
        if "y" not in self.info:
            raise InputError("empirical_coverage: expected a prediction at the x that were measured.")
        levels = np.atleast_1d(as_floats(p, "p"))
        require((levels > 0) & (levels <= 1), levels, "p", "above 0 and at most 1")
        known = ~np.isnan(self.info["mean"])
        low, high = np.quantile(self.info["rnd"][:, known], [(1 - levels) / 2, (1 + levels) / 2], axis=0)
        shares: Floats = ((low <= self.info["y"][known]) & (self.info["y"][known] <= high)).mean(axis=1)
        self.info["coverage"] = levels, shares
        return shares

    def save_to(self, filename: PathLike) -> None:
        """For `calibrator.load_prediction`."""
        arrays = {key: np.asarray(value) for key, value in self.info.items()}
        Archive({}, arrays).write(filename, "calibrator's prediction")

    @classmethod
    def load_from(cls, filename: PathLike) -> prediction:
        arrays = Archive.read(filename, "calibrator's prediction").arrays
        return cls({key: tuple(value) if key == "coverage" else value for key, value in arrays.items()})


def _chosen(draws: Floats, count: object) -> Floats:
    """No draw is taken twice before all have been taken."""
    return draws[np.resize(generator().permutation(len(draws)), whole_number(count, "s", least=0))]
