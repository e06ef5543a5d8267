"""The mix of least variance, in which each model counts where its own error is small."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import cho_solve

from bandhpc.core.arrays import Floats, as_floats, require
from bandhpc.core.covariance import cholesky, require_semidefinite
from bandhpc.core.errors import InputError
from bandhpc.core.names import positions, quoted
from bandhpc.core.prior import Prior
from bandhpc.mixing.blend import error_variances, stacked_errors
from bandhpc.mixing.member import Gains, Member, Values


class ByPrecision:
    positive = False

    def __init__(self, members: Sequence[Member], cross: Mapping[tuple[str, str], ArrayLike]) -> None:
        self._members, self._data, self.prior = members, members[0].observer.data, Prior({})
        self._names = [each.model.name for each in members]
        self.constant = all(each.term and each.term.constant for each in members)
        self._cross: dict[tuple[int, int], Floats] = {}
        for pair, given in cross.items():
            self._add_cross(pair, as_floats(given, f"cross[{pair!r}]"))
        self.correlated = bool(cross)

    def gains(self, values: Values, batch: int, x: Floats | None) -> Gains:
        size, batch = len(self._data if x is None else x), 1 if self.constant else batch
        errors = [each.errors(values, batch, x) for each in self._members]
        variances = error_variances(errors, batch, size)
        self._require_one_best(variances, x)
        if not self._cross and not any(each.blocks or each.columns for each in errors):
            least = variances.min(axis=1, keepdims=True)
            precisions = np.divide(least, variances, out=np.ones(variances.shape), where=variances > 0)
            return Gains(precisions / precisions.sum(axis=1, keepdims=True))
        joint = stacked_errors(errors, self.across(np.sqrt(variances), x), batch, size)
        if self._cross:
            require_semidefinite(joint[0], "with cross, the models' joint covariance")
        matrices = np.array([self._solve(*each) for each in zip(joint, variances, strict=True)])
        return Gains(matrices.sum(axis=2), matrices)

    def across(self, sd: Floats, x: Floats | None) -> dict[tuple[int, int], Floats]:
        if x is not None and any(each.ndim for each in self._cross.values()):
            raise InputError("x: cross is known only at the data's points. Give it as a correlation.")
        finite, blocks = np.isfinite(sd), {}
        sd = np.where(finite, sd, 0.0)
        places = np.eye(sd.shape[-1]) if x is None else self._data.coinciding(x)
        for (first, second), given in self._cross.items():
            sizes = finite if given.ndim else sd
            pattern = given if given.ndim else given * places
            blocks[first, second] = sizes[:, first, :, None] * pattern * sizes[:, second, None]
        return blocks

    def _add_cross(self, pair: tuple[str, str], given: Floats) -> None:
        what, size = f"cross[{pair!r}]", len(self._data)
        if not isinstance(pair, tuple) or len(set(pair)) != 2 or len(pair) != 2:
            raise InputError(f"{what}: expected the names of two models as its key.")
        first, second = positions(pair, self._names, wanted_by="cross", offered_by="the mixture").tolist()
        if (second, first) in self._cross:
            raise InputError(f"{what}: this pair is given twice.")
        if given.shape not in ((), (size, size)):
            raise InputError(
                f"{what}: expected a correlation or shape {size, size}, but found {given.shape}."
            )
        require(np.isfinite(given), given, what, "finite")
        if not given.ndim:
            require(np.abs(given) <= 1, given, what, "a correlation, from -1 to 1")
            if any((term := self._members[each].term) and term.dense for each in (first, second)):
                raise InputError(f"{what}: errors that are correlated across points need a matrix here.")
        self._cross[first, second] = given

    def _require_one_best(self, variances: Floats, x: Floats | None) -> None:
        for _, point in np.argwhere(np.isinf(variances).all(axis=1))[:1].tolist():
            raise InputError(
                f"No model covers {self._data.describe(point, x)}: every error there is infinite."
            )
        for row, point in np.argwhere((variances == 0).sum(axis=1) > 1)[:1].tolist():
            exact = quoted(np.array(self._names)[variances[row, :, point] == 0])
            raise InputError(
                f"{exact} all have an error of 0 at {self._data.describe(point, x)}, but only one may."
            )

    def _solve(self, joint: Floats, variances: Floats) -> Floats:
        """(K, n, n): the best model at each point, less what its differences from the others say of its error.

        That is generalised least squares, in a form that allows a singular covariance and any spread of sizes.
        """
        models, size = variances.shape
        points = np.arange(size)
        best = variances.argmin(axis=0) * size + points
        others = np.setdiff1d(np.flatnonzero(np.isfinite(variances)), best)
        gains, partners = np.zeros((models * size, size)), best[others % size]
        gains[best, points] = 1.0
        if len(others):
            differences = joint[others] - joint[partners]
            try:
                factor = cholesky(differences[:, others] - differences[:, partners], "")
            except InputError:
                raise InputError(
                    f"The errors of {quoted(self._names)} leave some difference between them exactly known, as if "
                    "two were exact at one point. Give them an independent error too, such as a nugget."
                ) from None
            gains[others] = -cho_solve((factor, True), differences[:, best])
            np.subtract.at(gains, partners, gains[others])
        return gains.reshape(models, size, size)
