"""A calibrator's arguments as bandhpc's prior, model and data."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.usable_runs import RunClassifier
from bandhpc.core.arrays import Floats, Integers, as_floats, digest, require
from bandhpc.core.conditions import users_answer
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.joint import Joint
from bandhpc.core.names import Names
from bandhpc.core.prior import Prior, as_prior
from bandhpc.core.rows import ABSENT
from bandhpc.parallel.team import Team


class DataAt(Data):
    """Measurements of these `columns` of a predictor. Several may be of one column, and then share its error."""

    def __init__(self, y: Floats, yvar: Floats, columns: Integers) -> None:
        dense = yvar.ndim == 2
        super().__init__(y, sd=None if dense else np.sqrt(yvar), cov=yvar if dense else None)
        self._columns = columns

    def columns_in(self, observables: Names | None, count: int, owner: str) -> Integers:
        return self._columns

    def fingerprint(self) -> str:
        return digest(super().fingerprint(), self._columns)


def as_measurements(y: ArrayLike, yvar: ArrayLike) -> tuple[Floats, Floats]:
    """y (n,), and its variances (n,) or covariance (n, n)."""
    values, variances = np.atleast_1d(as_floats(y, "y").squeeze()), as_floats(yvar, "yvar").squeeze()
    size = len(values)
    if values.ndim != 1:
        raise InputError(f"y: expected shape (n,) or (n, 1), but found {np.shape(y)}.")
    require(np.isfinite(values), values, "y", "finite")
    if variances.shape == (size, size):
        return values, variances
    if variances.shape not in ((), (size,)):
        raise InputError(
            f"yvar: expected a number, or shape ({size},) or ({size}, {size}), but found {np.shape(yvar)}."
        )
    require(np.isfinite(variances) & (variances > 0), variances, "yvar", "positive and finite")
    return values, np.full(size, variances)


def data_at(columns: Integers, y: Floats, yvar: Floats) -> tuple[DataAt, list[str]]:
    """With a notice of the values that the emulator has no output for."""
    if len(columns) != len(y):
        raise InputError(f"y: expected a value for each of the {len(columns)} rows of x, but found {len(y)}.")
    if not (kept := columns != ABSENT).any():
        raise InputError("x: the emulator has left out every one of these rows, for their gaps.")
    notice = f"Rows {np.flatnonzero(~kept).tolist()} of y are left out, as the emulator's x were by the option xrmnan."
    return DataAt(y[kept], yvar[np.ix_(*[kept] * yvar.ndim)], columns[kept]), [] if kept.all() else [notice]


def prior_of(thetaprior: Any, team: Team, *, normalised: bool | None, classifier: Any) -> Prior:
    """Collective. The parameters of an object with `rnd` and `lpdf` are named theta0, theta1 and so on."""
    if named := isinstance(thetaprior, Prior | Mapping):
        if normalised is not None:
            raise InputError(
                'args["normalised"] is for a thetaprior with rnd and lpdf. This one knows whether it is.'
            )
        prior = as_prior(thetaprior)
    elif hasattr(thetaprior, "rnd") and hasattr(thetaprior, "lpdf"):
        trial = as_floats(users_answer(thetaprior.rnd, 3, "thetaprior.rnd"), "thetaprior.rnd")
        if trial.ndim not in (1, 2) or len(trial) != 3:
            raise InputError(
                f"thetaprior.rnd(3): expected shape (3, p), a row a draw, but found {trial.shape}."
            )

        def draw(count: int) -> Any:
            own = thetaprior.rnd(count)  # on every rank, which keeps the script's generators in step
            return team.on_root(lambda: own)

        names = tuple(f"theta{column}" for column in range(trial.size // 3))
        prior = Prior({names: Joint(thetaprior.lpdf, draw, normalised=bool(normalised))})
    else:
        raise InputError(
            "thetaprior: expected an object with rnd(count) and lpdf(theta), a dictionary of SciPy distributions or a "
            f"Prior, but found {thetaprior!r}."
        )
    return (
        prior if classifier is None else Prior(prior, usable=_usable(classifier, len(prior), by_name=named))
    )


def _usable(classifier: Any, parameters: int, *, by_name: bool) -> Any:
    if not hasattr(classifier, "predict_proba"):
        raise InputError(
            f'args["clf"]: expected a fitted classifier with predict_proba, but found {classifier!r}.'
        )
    features = getattr(classifier, "n_features_in_", parameters)
    with_products = parameters * (parameters + 3) // 2
    if features == with_products:
        return _OfProducts(classifier, None)
    if features != parameters:
        raise InputError(
            f'args["clf"]: expected it to take the {parameters} parameters, or {with_products} features with '
            f"their products, but it has {features}."
        )
    return classifier if by_name else RunClassifier(classifier, None)


@dataclass(frozen=True)
class _OfProducts(RunClassifier):
    """surmise gives its classifier theta, and then each theta[i] * theta[j] for i <= j."""

    def predict_proba(self, theta: Floats) -> Any:
        first, second = np.triu_indices(theta.shape[1])
        return super().predict_proba(np.hstack([theta, theta[:, first] * theta[:, second]]))
