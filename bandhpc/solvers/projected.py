"""The likelihood of a predictor that lives in k components, at a cost that does not depend on n."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.solvers.batched import batched_log_density
from bandhpc.solvers.constant import LOG_TWO_PI, ConstantSolver


class ProjectedSolver:
    """ln N(y; B mu, W + F F' + B diag(v) B') as a function of mu and v, each (batch, k).

    W + F F' is constant. Whitened by it and turned so that B spans the first axes, the data split into
    u ~ N(T mu, I + T diag(v) T'), of at most k entries, and a remainder that never changes. With `root`
    (k, k), the components' errors have the correlations root root'.
    """

    def __init__(
        self,
        y: Floats,
        constant: Diagonal | Dense,
        basis: Floats,
        residual: Floats,
        root: Floats | None = None,
    ) -> None:
        components, self._root = basis.shape[1], root
        self._correlations = np.eye(components) if root is None else root @ root.T
        errors = ConstantSolver(constant)
        # Leaving the span of B and F behind first means that F F' is never an n x n matrix.
        u, columns, outside = _project(errors.whiten(np.vstack([basis.T, residual.T, y])))
        kept, dropped = columns[:, :components], columns[:, components:]
        # The factor of I + F F' by QR, which keeps the I even where F is 1e8 times larger.
        upper = np.asarray(np.linalg.qr(np.vstack([np.eye(len(u)), dropped.T]), mode="r"))
        self._u, self._t, between = _project(np.linalg.solve(upper.T, np.column_stack([kept, u])).T)
        self._constant = float(
            errors.log_normaliser
            - np.log(np.abs(np.diagonal(upper))).sum()
            - (outside + between - len(self._u) * LOG_TWO_PI) / 2
        )
        self._identity = np.eye(len(self._u))

    def log_density(self, means: Floats, variances: Floats) -> Floats:
        """(..., B, k), (..., B, k) -> (..., B)."""
        return self._constant + batched_log_density(self._u - means @ self._t.T, self._spread(variances))

    def log_shrinkage(self, variances: Floats) -> Floats:
        """(..., k) -> (...): the ln of the factor by which these variances lower the density's peak."""
        shrinkage: Floats = -np.linalg.slogdet(self._spread(variances))[1] / 2
        return shrinkage

    def quadratic(self, variances: Floats) -> Floats:
        """[P | h], (k, k + 1), such that the gradient in mu is h - P mu while v (k,) is held fixed."""
        both = np.column_stack([self._t, self._u])
        solved: Floats = self._t.T @ np.linalg.solve(self._spread(variances[None])[0], both)
        return solved

    def misfit_slopes(self, means: Floats, variances: Floats) -> tuple[Floats, Floats]:
        """The gradients of -chi^2 / 2 in mu and in ln v, each (..., k)."""
        residuals = self._u - means @ self._t.T
        pulls = np.linalg.solve(self._spread(variances), residuals[..., None])[..., 0] @ self._t
        scaled = pulls * np.sqrt(variances)
        return pulls, scaled * (scaled @ self._correlations) / 2

    def determinant_slopes(self, variances: Floats) -> Floats:
        """The gradient (k,) of the covariance's ln determinant in ln v."""
        sds = np.sqrt(variances)
        slopes: Floats = sds * ((self.quadratic(variances)[:, :-1] * self._correlations) @ sds)
        return slopes

    def _spread(self, variances: Floats) -> Floats:
        if self._root is None:
            products = (self._t * variances[..., None, :]) @ self._t.T
        else:
            factors = (self._t * np.sqrt(variances)[..., None, :]) @ self._root
            products = factors @ factors.mT
        spread: Floats = self._identity + products
        return spread


def _project(rows: Floats) -> tuple[Floats, Floats, float]:
    """In an orthonormal basis of all rows but the last: the last, the others as columns, and what is left.

    What is left is the squared length of the last row outside that basis.
    """
    axes, columns = np.linalg.qr(rows[:-1].T)
    inside = rows[-1] @ axes
    return inside, columns, float(((rows[-1] - axes @ inside) ** 2).sum())
