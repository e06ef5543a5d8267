"""The built-in forms of weights. Each maps its parameters (B, q) and x to shares (B, K, n), or (B, K, 1)."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy import stats
from scipy.interpolate import BSpline
from scipy.linalg import helmert, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import expit, ndtr, softmax

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.core.prior import Prior
from bandhpc.mixing.member import Member

EXPLAINED = 0.999  # of the models' spread, by the components that are kept
ANCHOR_GAP = 0.8  # lengths from any point to the nearest anchor of a process
MOST_ANCHORS = 500


@dataclass(frozen=True)
class Family:
    prior: Prior
    shares: Callable[[Floats, Floats | None], Floats]
    positive: bool = True


@dataclass(frozen=True)
class Scene:
    """What a family is made for."""

    members: Sequence[Member]
    x: Floats | None  # the data's

    def known(self) -> Floats:
        if self.x is None:
            raise InputError('they vary over x, so the data need x. "constant" needs none.')
        return self.x.reshape(len(self.x), -1)

    def scaled(self, x: Floats | None) -> Floats:
        """(n, d), running from -1 to 1 across the data."""
        known, x = self.known(), self.known() if x is None else x
        ranges = np.ptp(known, axis=0)
        result: Floats = (2 * (x.reshape(len(x), -1) - known.min(axis=0)) - ranges) / np.where(
            ranges > 0, ranges, 1.0
        )
        return result


def _of_two(
    first: Callable[[Floats, Floats], Floats], default: Prior, scene: Scene, prior: Prior | None
) -> Family:
    """`first` gives the first model's weight. A user's prior is in the units of x, and the default is scaled."""
    if len(scene.members) != 2:
        raise InputError(
            f'they are for two models, but there are {len(scene.members)}. Try "linear" or "spline".'
        )
    if prior is not None and len(prior) != len(default):
        raise InputError(f"expected a prior of {len(default)} parameters, but found {len(prior)}.")

    def shares(points: Floats, x: Floats | None) -> Floats:
        assert x is not None
        weight = first(points, scene.scaled(x) if prior is None else x.reshape(len(x), -1))
        return np.stack([weight, 1 - weight], axis=1)

    return Family(default if prior is None else prior, shares)


def _require_line(scene: Scene) -> None:
    if (coordinates := scene.known().shape[1]) != 1:
        raise InputError(f'they need x of one coordinate, but it has {coordinates}. Try "logistic" or "gp".')


def _step(scene: Scene, prior: Prior | None = None) -> Family:
    _require_line(scene)
    default = Prior({"weights.edge": stats.uniform(-1, 2)})
    return _of_two(lambda edges, x: (edges > x.T).astype(float), default, scene, prior)


def _sigmoid(link: Callable[[Floats], Floats], scene: Scene, prior: Prior | None = None) -> Family:
    default = Prior({f"weights.b{index}": stats.norm(0, 3) for index in range(scene.known().shape[1] + 1)})
    return _of_two(lambda b, x: link(b[:, :1] + b[:, 1:] @ x.T), default, scene, prior)


def _cosine(scene: Scene, prior: Prior | None = None) -> Family:
    def first(points: Floats, x: Floats) -> Floats:
        middle, before, after = points.T[:, :, None]
        phases = (x.T - middle) / np.where(middle > x.T, before, after)
        weights: Floats = (1 - np.sin(np.pi / 2 * phases.clip(-1, 1))) / 2
        return weights

    _require_line(scene)
    if prior is not None and len(prior) == 3 and not prior.theta(np.full((1, 3), -30.0))[0, 1:].min() > 0:
        raise InputError(
            "the second and third parameters are widths, so their priors must allow only positive values."
        )
    widths = {f"weights.{side}": stats.uniform(0, 1) for side in ("before", "after")}
    return _of_two(first, Prior({"weights.middle": stats.uniform(-1, 2), **widths}), scene, prior)


def _constant(scene: Scene, concentration: float = 1.0) -> Family:
    """A Dirichlet prior, as the share that each model in turn takes of what is left."""

    def shares(taken: Floats, _: Floats | None) -> Floats:
        ones = np.ones((len(taken), 1))
        result: Floats = (np.hstack([taken, ones]) * np.hstack([ones, (1 - taken).cumprod(axis=1)]))[
            :, :, None
        ]
        return result

    names = [each.model.name for each in scene.members]
    prior = {
        f"weights.take[{name}]": stats.beta(concentration, concentration * (len(names) - 1 - index))
        for index, name in enumerate(names[:-1])
    }
    return Family(Prior(prior), shares)


def _softmax(scene: Scene, features: Callable[[Floats], Floats], sd: float) -> Family:
    """Each model's logit is a sum of features of x. Their mean has no effect, so only contrasts are sampled."""
    contrasts, at_data = helmert(len(scene.members)), features(scene.scaled(None))

    def shares(points: Floats, x: Floats | None) -> Floats:
        basis = at_data if x is scene.x else features(scene.scaled(x))
        found: Floats = softmax(
            contrasts.T @ points.reshape(len(points), len(contrasts), -1) @ basis.T, axis=1
        )
        return found

    names = (f"weights.b[{row},{column}]" for row, column in np.ndindex(len(contrasts), at_data.shape[1]))
    return Family(Prior(dict.fromkeys(names, stats.norm(0, sd))), shares)


def _linear(scene: Scene, sd: float = 2.0) -> Family:
    return _softmax(scene, lambda x: np.column_stack([np.ones(len(x)), x]), sd)


def _spline(scene: Scene, sd: float = 2.0, knots: int = 4) -> Family:
    """Cubic B-splines, added over the coordinates. Beyond the data they keep the value at the edge."""
    places = np.pad(np.linspace(-1, 1, knots), 3, mode="edge")

    def features(x: Floats) -> Floats:
        bases = [BSpline.design_matrix(column.clip(-1, 1), places, 3).toarray() for column in x.T]
        result: Floats = np.hstack(bases) / np.sqrt(len(bases))
        return result

    return _softmax(scene, features, sd)


def _gp(scene: Scene, sd: float = 2.0, length: float = 0.3) -> Family:
    """A squared-exponential process, through its values at anchors among the data. `length` is in x's ranges."""
    known = scene.scaled(None) / (2 * length)
    chosen, gaps = [0], cdist(known[:1], known)[0]
    # Rounded, so that the units of x do not break the ties of an even grid.
    while (gaps := gaps.round(9)).max() > ANCHOR_GAP / 2:
        if len(chosen) == MOST_ANCHORS:
            raise InputError(f"length={length:g} needs over {MOST_ANCHORS} parameters. Give a longer one.")
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, cdist(known[chosen[-1:]], known)[0])

    def correlations(x: Floats) -> Floats:
        result: Floats = np.exp(-cdist(known[chosen], x, "sqeuclidean") / 2)
        return result

    factor = np.linalg.cholesky(correlations(known[chosen]) + 1e-6 * np.eye(len(chosen)))
    return _softmax(
        scene, lambda x: solve_triangular(factor, correlations(x / (2 * length)), lower=True).T, sd
    )


def _components(scene: Scene, sd: float = 1.0, components: int | None = None) -> Family:
    """Equal weights, plus a multiple of each principal component of the models' deviations from their mean."""
    for each in scene.members:
        if len(each.model.prior):
            raise InputError(f"they are for fixed predictions, but {each.model.label} has parameters.")
    means = np.vstack([each.observer.predict(np.zeros((1, 0))).mean for each in scene.members])
    axes, sizes, _ = np.linalg.svd((means - means.mean(axis=0)) / scene.members[0].observer.data.sd, False)
    rank = int((sizes > 1e-9 * sizes[0]).sum())
    if (components or 1) > rank:
        raise InputError(f"the predictions differ in {rank} ways, too few for {components or 1} components.")
    axes = axes[:, : components or np.searchsorted((sizes**2).cumsum(), EXPLAINED * (sizes**2).sum()) + 1].T
    # The sign of a singular vector is up to LAPACK, and stored draws must mean the same everywhere.
    axes *= np.sign(axes @ np.sqrt(np.arange(len(means)) + np.pi))[:, None]
    prior = Prior({f"weights.c{index + 1}": stats.norm(0, sd) for index in range(len(axes))})
    return Family(prior, lambda points, _: (1 / len(means) + points @ axes)[:, :, None], positive=False)


FAMILIES: dict[str, Callable[..., Family]] = {
    "step": _step,
    "logistic": partial(_sigmoid, expit),
    "probit": partial(_sigmoid, ndtr),
    "cosine": _cosine,
    "constant": _constant,
    "linear": _linear,
    "spline": _spline,
    "gp": _gp,
    "components": _components,
}
