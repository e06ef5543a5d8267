"""A small classifier: logistic regression on the few terms that the labels bear out."""

import numpy as np
from scipy.special import expit, log_expit

from bandhpc.core.arrays import Booleans, Floats, evenly_spaced

MOST_TERMS = 24
MOST_PAIRED = 40  # parameters, for their products to be candidates
MOST_CENTRES = 100
WIDTHS = (0.2, 0.4)  # of a bump, in the root mean square difference of coordinates that run from -1 to 1
SHORTLIST = 6
RIDGE = 1 / 30**2
NEWTON_STEPS = 60
KNOTS = np.linspace(-1, 1, 5)

Term = tuple[int, int] | tuple[Floats, float]  # a product of two coordinates, or a bump's centre and width


class SparseLogistic:
    """The candidates are each coordinate, their products, and bumps about points of the rarer class.

    They are added one at a time while the extended BIC falls, so labels that are noise give a constant. No sum
    over points is left to BLAS, so that the fit has the same bits under any number of threads.
    """

    def __init__(self, theta: Floats, labels: Booleans) -> None:
        self._quantiles = np.quantile(theta, (KNOTS + 1) / 2, axis=0).T
        self.terms: list[Term] = []
        points, mixed = self._points(theta), 0 < labels.sum() < len(labels)
        design = np.ones((1, len(labels)))
        self._weights, height = _fit(design, labels)
        candidates = _candidates(points, labels) if mixed else []
        values = _values(candidates, points)
        while candidates and len(self.terms) < MOST_TERMS:
            promise = _promise(values, design, self._weights, labels)
            shortlist = np.argsort(-promise, kind="stable")[:SHORTLIST]
            fits = {int(each): _fit(np.vstack([design, values[each]]), labels) for each in shortlist}
            best = max(fits, key=lambda each: fits[each][1])
            if fits[best][1] - height < np.log(len(labels)) / 2 + np.log(len(candidates)) / 2:
                break
            self.terms.append(candidates[best])
            design, (self._weights, height) = np.vstack([design, values[best]]), fits[best]

    def predict_proba(self, theta: Floats) -> Floats:
        """(B, p) -> (B, 2), for False and True."""
        odds = self._weights[0] + np.einsum(
            "t,tb->b", self._weights[1:], _values(self.terms, self._points(theta))
        )
        return np.column_stack([expit(-odds), expit(odds)])

    def _points(self, theta: Floats) -> Floats:
        """(p + 1, B): coordinates in which the design is about even, and a last that is 1."""
        even = [
            np.interp(own, quantiles, KNOTS) for own, quantiles in zip(theta.T, self._quantiles, strict=True)
        ]
        return np.array([*even, np.ones(len(theta))])


def _candidates(points: Floats, labels: Booleans) -> list[Term]:
    size, rarer = len(points) - 1, np.flatnonzero(labels == (labels.mean() < 0.5))
    terms: list[Term] = [
        (i, j) for i in range(size) for j in range(i, size + 1) if j in (i, size) or size <= MOST_PAIRED
    ]
    centres = points[:-1, evenly_spaced(rarer, MOST_CENTRES)].T
    return terms + [(centre, width) for centre in centres for width in WIDTHS]


def _values(terms: list[Term], points: Floats) -> Floats:
    """(terms, B)."""
    values = np.empty((len(terms), points.shape[1]))
    for row, (first, second) in enumerate(terms):
        if isinstance(first, np.ndarray):
            values[row] = np.exp(-((points[:-1] - first[:, None]) ** 2).mean(axis=0) / (2 * second**2))
        else:
            values[row] = points[first] * points[int(second)]
    return values


def _slope_and_curvature(design: Floats, weights: Floats, labels: Booleans) -> tuple[Floats, Floats, Floats]:
    """Each point's residual and variance, and the negative Hessian."""
    chances = expit(np.einsum("t,tm->m", weights, design))
    variances = chances * (1 - chances)
    return (
        labels - chances,
        variances,
        np.einsum("sm,tm->st", design * variances, design) + RIDGE * np.eye(len(design)),
    )


def _promise(values: Floats, design: Floats, weights: Floats, labels: Booleans) -> Floats:
    """Rao's score statistic for adding each candidate."""
    residuals, variances, curvature = _slope_and_curvature(design, weights, labels)
    shared = np.einsum("cm,tm->ct", values, design * variances)
    own = np.einsum("cm,cm,m->c", values, values, variances) + RIDGE
    left = own - np.einsum("cs,st,ct->c", shared, np.linalg.inv(curvature), shared)
    statistics: Floats = np.einsum("cm,m->c", values, residuals) ** 2 / np.maximum(left, RIDGE)
    return statistics


def _fit(design: Floats, labels: Booleans) -> tuple[Floats, float]:
    """The weights by Newton's method, and the log posterior that they reach."""

    def height(weights: Floats) -> float:
        odds = np.einsum("t,tm->m", weights, design)
        return float(log_expit(np.where(labels, odds, -odds)).sum() - RIDGE * (weights**2).sum() / 2)

    reached = height(weights := np.zeros(len(design)))
    for _ in range(NEWTON_STEPS):
        residuals, _, curvature = _slope_and_curvature(design, weights, labels)
        step = np.linalg.solve(curvature, np.einsum("tm,m->t", design, residuals) - RIDGE * weights)
        tried = (weights + share * step for share in 0.5 ** np.arange(12))
        if (better := next((each for each in tried if height(each) > reached + 1e-6), None)) is None:
            break
        weights, reached = better, height(better)
    return weights, reached
