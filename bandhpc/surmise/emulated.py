"""What an emulator predicts at n rows of x and s points theta, in surmise's shapes."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.covariance import Diagonal, LowRank
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.paths import PathLike
from bandhpc.core.rows import ABSENT
from bandhpc.core.terms import Parts
from bandhpc.solvers.structured import BadCovarianceError, Solver
from bandhpc.surmise.arguments import Args, as_args, report, takes_none, unused
from bandhpc.surmise.files import Archive
from bandhpc.surmise.shapes import as_theta
from bandhpc.surmise.surrogate import Fitted, Surrogate

STEP = 1e-4  # of a parameter's range in the design, or else of its size


class prediction:
    """Calling it gives the mean."""

    def __init__(
        self, surrogate: Surrogate, x: Any, theta: ArrayLike | None, *, return_grad: bool = False
    ) -> None:
        if theta is None:
            if not isinstance(surrogate, Fitted):
                raise InputError("theta: expected the points at which to predict, but found None.")
            theta = surrogate.recipe.table.theta
        self._surrogate = surrogate
        self._x = None if x is None else np.copy(x)
        self._return_grad = return_grad
        self._theta = as_theta(theta, surrogate.parameters)
        self._predictor, self._columns = surrogate.at(x)
        self.gaussian = self._at(self._theta)  # in bandhpc's shapes

    def __repr__(self) -> str:
        return f"<prediction at {len(self._columns)} rows of x and {len(self._theta)} points theta>"

    def __call__(self, args: Args = None) -> Floats:
        return self.mean(args)

    def mean(self, args: Args = None) -> Floats:
        """(n, s)."""
        takes_none(args, "mean")
        return self._blanked(self.gaussian.mean.T)

    def var(self, args: Args = None) -> Floats:
        """(n, s)."""
        takes_none(args, "var")
        return self._blanked(self.gaussian.covariance.diagonal().T)

    def covx(self, args: Args = None) -> Floats:
        """(s, n, n), with `var` on its diagonal."""
        takes_none(args, "covx")
        absent = self._columns == ABSENT
        return np.where(absent | absent[:, None], np.nan, self.gaussian.cov)

    def covxhalf(self, args: Args = None) -> Floats:
        """(n, s, k), where each [:, i] times its transpose is covx()[i]."""
        takes_none(args, "covxhalf")
        return self._blanked(_halves(self.gaussian))

    def mean_gradtheta(self, args: Args = None) -> Floats:
        """(n, s, p)."""
        takes_none(args, "mean_gradtheta")
        return self._blanked(self._gradient(lambda each: each.mean.T))

    def covxhalf_gradtheta(self, args: Args = None) -> Floats:
        """(n, s, k, p)."""
        takes_none(args, "covxhalf_gradtheta")
        return self._blanked(self._gradient(_halves))

    def lpdf(self, f: ArrayLike, args: Args = None) -> Floats | tuple[Floats, Floats]:
        """ln of the density (s, 1) of outputs (n,) or (n, s), with any further variances args["addvar"].

        After `predict` with "return_grad", its gradient too.
        """
        values = self._density(f, args)(self.gaussian)[:, None]
        return (values, self.lpdf_gradtheta(f, args)) if self._return_grad else values

    def lpdf_gradtheta(self, f: ArrayLike, args: Args = None) -> Floats:
        """(s, p)."""
        return self._gradient(self._density(f, args))

    def draws(self, rng: np.random.Generator) -> Floats:
        """One for each theta, (s, n)."""
        mean = self.gaussian.mean
        return self._blanked((mean + self.gaussian.covariance.draw(mean.shape, rng)).T).T

    def save_to(self, filename: PathLike) -> None:
        """For `emulator.load_prediction`."""
        archive = Archive({"return_grad": self._return_grad}, {"theta": self._theta})
        archive.put_fit(self._surrogate)
        archive.put_x("x", self._x)
        archive.write(filename, "emulator's prediction")

    @classmethod
    def load_from(cls, filename: PathLike) -> prediction:
        archive = Archive.read(filename, "emulator's prediction")
        return cls(
            archive.fit(), archive.x("x"), archive.arrays["theta"], return_grad=archive.values["return_grad"]
        )

    def _at(self, theta: Floats) -> Gaussian:
        return self._predictor.predict(theta).select(self._columns)

    def _blanked(self, values: Floats) -> Floats:
        """A copy of (n, ...), with NaN for the rows that the fit left out."""
        blanked = values.copy()
        blanked[self._columns == ABSENT] = np.nan
        return blanked

    def _gradient(self, quantity: Callable[[Gaussian], Floats]) -> Floats:
        """By central differences, along a new last axis."""
        own = self._surrogate
        sizes = (
            np.ptp(own.recipe.table.theta, axis=0)
            if isinstance(own, Fitted)
            else np.abs(self._theta).max(axis=0)
        )
        steps = np.diag(STEP * np.where(sizes > 0, sizes, 1.0))
        rises = [
            quantity(self._at(self._theta + step)) - quantity(self._at(self._theta - step)) for step in steps
        ]
        return np.stack(rises, axis=-1) / (2 * np.diagonal(steps))

    def _density(self, f: ArrayLike, args: Args) -> Callable[[Gaussian], Floats]:
        report(unused(args, ["addvar"], "lpdf"), args)
        (points, size), outputs = self.gaussian.mean.shape, as_floats(f, "f")
        if outputs.shape not in ((size,), (size, 1), (size, points)):
            raise InputError(f"f: expected shape ({size},) or ({size}, {points}), but found {outputs.shape}.")
        require(np.isfinite(outputs), outputs, "f", "finite")
        added = as_floats(as_args(args).get("addvar", 0.0), "addvar").ravel()
        if added.size not in (1, size):
            raise InputError(f"addvar: expected a number or shape ({size},), but found {added.size} numbers.")
        require(np.isfinite(added) & (added >= 0), added, "addvar", "finite and not negative")
        for row in np.flatnonzero(self._columns == ABSENT)[:1]:
            raise InputError(
                f"lpdf: x[{row}] was left out of the fit, so it has no density. Predict without it."
            )

        def density(gaussian: Gaussian) -> Floats:
            parts = (Parts.of(gaussian.structure) + Parts(added)).without_columns()
            try:
                return Solver(size).log_density(outputs.T - gaussian.mean, parts, self._theta)
            except BadCovarianceError:
                raise InputError(
                    'lpdf: the covariance is singular. Add variances to it, as args={"addvar": ...}.'
                ) from None

        return density


def _halves(gaussian: Gaussian) -> Floats:
    """Factors that vary smoothly with theta, so that they have a gradient."""
    structure, (points, size) = gaussian.structure, gaussian.mean.shape
    if structure is None:
        return np.zeros((size, points, 1))
    if isinstance(structure, Diagonal):
        return np.eye(size)[:, None] * gaussian.sd
    if isinstance(structure, LowRank):
        return Parts.of(structure).low_rank(points).transpose(2, 0, 1)
    # The symmetric root of the correlations is unique, which a pivoted factor is not.
    units = np.where(gaussian.sd > 0, gaussian.sd, 1.0)[:, :, None]
    values, vectors = np.linalg.eigh(gaussian.cov / units / units.mT)
    roots: Floats = units * (vectors * np.sqrt(values.clip(min=0))[:, None]) @ vectors.mT
    return roots.transpose(1, 0, 2)
