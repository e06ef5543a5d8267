"""Hard posteriors with exact answers, in NumPy and SciPy alone, so that any sampler can be put to them."""

from collections.abc import Callable
from itertools import permutations, product
from typing import Any

import numpy as np
from known import Floats, Known, Prior, Region, alike, box, normal
from partly_linear import aliases, decays, schools, scores
from scipy import stats
from scipy.special import erf, logsumexp

LIGHT_WEIGHT = 0.3
RIDGE_WIDTH = 0.2
FUNNEL_DEPTH = 1.5  # the sd of the logarithm of the variance


def independent(
    log_likelihood: Callable[[Floats], Floats], prior: Prior, log_evidence: float, marginals: list[Any]
) -> Known:
    """A posterior that is the product of these distributions."""

    def draws(rng: np.random.Generator, count: int) -> Floats:
        return np.column_stack([each.rvs(count, random_state=rng) for each in marginals])

    mean, variance = np.transpose([each.stats() for each in marginals])
    return Known(log_likelihood, prior, log_evidence, mean, np.sqrt(variance), draws)


def ridges(dimension: int, count: int) -> Known:
    """`count` pairs of parameters each lie along a parabola, and the others are standard normals."""
    along, across, rest = slice(0, 2 * count, 2), slice(1, 2 * count, 2), slice(2 * count, None)

    def log_likelihood(x: Floats) -> Floats:
        curved = normal(x[:, along], 0, 1) + normal(x[:, across], x[:, along] ** 2, RIDGE_WIDTH)
        return curved + normal(x[:, rest], 0, 1)

    def draws(rng: np.random.Generator, size: int) -> Floats:
        x = rng.standard_normal((size, dimension))
        x[:, across] = x[:, along] ** 2 + RIDGE_WIDTH * x[:, across]
        return x

    mean, sd = np.zeros(dimension), np.ones(dimension)
    mean[across], sd[across] = 1, np.sqrt(2 + RIDGE_WIDTH**2)
    prior = alike(dimension, stats.uniform(-10, 60))
    return Known(log_likelihood, prior, -dimension * np.log(60), mean, sd, draws)


def funnel(dimension: int, edge: float = 60) -> Known:
    """The first parameter is the logarithm of the others' variance."""

    def log_likelihood(x: Floats) -> Floats:
        return normal(x[:, :1], 0, FUNNEL_DEPTH) + normal(x[:, 1:], 0, np.exp(x[:, :1] / 2))

    def draws(rng: np.random.Generator, count: int) -> Floats:
        x = rng.standard_normal((count, dimension))
        x[:, 0] *= FUNNEL_DEPTH
        x[:, 1:] *= np.exp(x[:, :1] / 2)
        return x

    # The box clips the funnel's mouth, so the answers are integrals over the first parameter.
    first, step = np.linspace(-15, 15, 601, retstep=True)
    reach = edge * np.exp(-first / 2)
    inside = erf(reach / np.sqrt(2))
    masses = step * stats.norm.pdf(first, 0, FUNNEL_DEPTH) * inside ** (dimension - 1)
    variances = np.exp(first) * (1 - 2 * reach * stats.norm.pdf(reach) / inside)
    centre, square, variance = np.average([first, first**2, variances], axis=1, weights=masses)
    mean, sd = np.zeros(dimension), np.full(dimension, np.sqrt(variance))
    mean[0], sd[0] = centre, np.sqrt(square - centre**2)
    neck = Region(lambda x: x[:, 0] < -2 * FUNNEL_DEPTH, stats.norm.cdf(-2) / masses.sum())
    log_evidence = np.log(masses.sum()) - dimension * np.log(2 * edge)
    return Known(log_likelihood, box(dimension, edge), log_evidence, mean, sd, draws, {"neck": neck})


def _two_gaussians(dimension: int, edge: float, centres: Floats, sds: Floats, region: Region) -> Known:
    """The first is the lighter. Each has one centre and one sd for all parameters."""
    weights = np.array([LIGHT_WEIGHT, 1 - LIGHT_WEIGHT])

    def log_likelihood(x: Floats) -> Floats:
        return np.logaddexp(*(np.log(weights[k]) + normal(x, centres[k], sds[k]) for k in range(2)))

    def draws(rng: np.random.Generator, count: int) -> Floats:
        chosen = rng.choice(2, (count, 1), p=weights)
        return centres[chosen] + sds[chosen] * rng.standard_normal((count, dimension))

    mean = np.full(dimension, weights @ centres)
    sd = np.sqrt(weights @ (centres**2 + sds**2) - mean**2)
    log_evidence = -dimension * np.log(2 * edge)
    return Known(log_likelihood, box(dimension, edge), log_evidence, mean, sd, draws, {"light mode": region})


def far_modes(dimension: int, light_sd: float, heavy_sd: float) -> Known:
    light = Region(lambda x: x[:, 0] < 0, LIGHT_WEIGHT)
    return _two_gaussians(dimension, 10, np.array([-5.0, 5.0]), np.array([light_sd, heavy_sd]), light)


def spike(dimension: int) -> Known:
    """A narrow peak on a broad base, which takes over abruptly as the likelihood is cooled."""
    sds, radius = np.array([0.01, 0.1]), 0.025 * np.sqrt(dimension)
    weight = stats.chi.cdf(radius / sds, dimension) @ [LIGHT_WEIGHT, 1 - LIGHT_WEIGHT]
    near = Region(lambda x: np.linalg.norm(x, axis=1) < radius, weight)
    return _two_gaussians(dimension, 1, np.zeros(2), sds, near)


def lattice() -> Known:
    """Five by five equal modes."""
    centres, width = np.arange(-4.0, 5, 2), 0.05

    def log_likelihood(x: Floats) -> Floats:
        return logsumexp(normal(x[..., None, None], centres[:, None], width), axis=-1).sum(axis=1)

    def draws(rng: np.random.Generator, count: int) -> Floats:
        return rng.normal(rng.choice(centres, (count, 2)), width)

    def around(centre: tuple[float, float]) -> Region:
        return Region(lambda x: (np.abs(x - centre) < 1).all(axis=1), 1 / 25)

    modes = {f"mode at {a:g}, {b:g}": around((a, b)) for a, b in product(centres, centres)}
    sd = np.full(2, np.hypot(centres.std(), width))
    return Known(log_likelihood, box(2, 5), np.log(25 / 100), np.zeros(2), sd, draws, modes)


def labels(count: int, width: float = 0.05) -> Known:
    """`count` components of three parameters each, in any order."""
    parts = np.column_stack([np.linspace(1, 9, count), np.linspace(2, 3, count), np.linspace(4, 1, count)])
    centres, edges = (
        np.array([np.concatenate(order) for order in permutations(parts)]),
        np.array([10.0, 5.0, 6.0]),
    )

    def log_likelihood(x: Floats) -> Floats:
        return logsumexp(normal(x[:, None], centres, width), axis=1)

    def draws(rng: np.random.Generator, size: int) -> Floats:
        return rng.normal(rng.choice(centres, size), width)

    prior = {f"x{index}": stats.uniform(0, edge) for index, edge in enumerate(np.tile(edges, count))}
    log_evidence = np.log(len(centres)) - count * np.log(edges).sum()
    return Known(
        log_likelihood, prior, log_evidence, centres.mean(axis=0), np.hypot(centres.std(axis=0), width), draws
    )


def ring(radius: float = 2, width: float = 0.05) -> Known:
    def log_likelihood(x: Floats) -> Floats:
        return normal(np.hypot(*x.T)[:, None], radius, width)

    def draws(rng: np.random.Generator, count: int) -> Floats:
        # A radius has the density of the normal times the circumference, which rejection supplies.
        radii = rng.normal(radius, width, count)
        radii = radii[rng.uniform(0, radius + 10 * width, count) < radii]
        angles = rng.uniform(0, 2 * np.pi, len(radii))
        return radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])

    arc = Region(lambda x: np.abs(np.arctan2(x[:, 1], x[:, 0])) < np.pi / 3, 1 / 3)
    sd = np.full(2, np.sqrt((radius**2 + 3 * width**2) / 2))
    log_evidence = np.log(2 * np.pi * radius / 100)
    return Known(log_likelihood, box(2, 5), log_evidence, np.zeros(2), sd, draws, {"arc": arc})


def heavy_tails(dimension: int, edge: float = 100) -> Known:
    """Independent Student's t of 3 degrees of freedom, which has no fourth moment but for the box."""

    def log_likelihood(x: Floats) -> Floats:
        return (np.log(6 * np.sqrt(3) / np.pi) - 2 * np.log(3 + x**2)).sum(axis=1)

    def draws(rng: np.random.Generator, count: int) -> Floats:
        return rng.standard_t(3, (count, dimension))

    outside, angle = 2 * stats.t.sf(edge, 3), np.arctan(edge / np.sqrt(3))
    sd = np.full(dimension, np.sqrt(3 * (2 * angle - np.sin(2 * angle)) / np.pi / (1 - outside)))
    tails = Region(lambda x: np.abs(x[:, 0]) > 3, (2 * stats.t.sf(3, 3) - outside) / (1 - outside))
    log_evidence = dimension * np.log((1 - outside) / (2 * edge))
    mean = np.zeros(dimension)
    return Known(log_likelihood, box(dimension, edge), log_evidence, mean, sd, draws, {"tails": tails})


def correlated(dimension: int) -> Known:
    """A Gaussian whose neighbours have a correlation of 0.99, and whose sds span two decades."""
    sd, index = np.geomspace(0.01, 1, dimension), np.arange(dimension)
    root = sd[:, None] * np.linalg.cholesky(0.99 ** np.abs(index[:, None] - index))
    whitening, log_determinant = np.linalg.inv(root).T, np.log(np.diag(root)).sum()

    def log_likelihood(x: Floats) -> Floats:
        return normal((x - 1) @ whitening, 0, 1) - log_determinant

    def draws(rng: np.random.Generator, count: int) -> Floats:
        return 1 + rng.standard_normal((count, dimension)) @ root.T

    return Known(log_likelihood, box(dimension, 10), -dimension * np.log(20), np.ones(dimension), sd, draws)


def cut_peak() -> Known:
    """The likelihood is zero on one side of a plane through its peak."""
    marginals = [stats.halfnorm(0, 0.1), stats.norm(0, 0.1), stats.norm(0, 0.1)]
    return independent(
        lambda x: np.where(x[:, 0] > 0, normal(x, 0, 0.1), -np.inf), box(3, 1), np.log(0.5 / 8), marginals
    )


def sliver() -> Known:
    """The likelihood is zero on 99% of the prior, and flat on the rest."""
    marginals = [stats.uniform(0.98, 0.02), stats.uniform(-1, 2)]
    return independent(lambda x: np.where(x[:, 0] > 0.98, 0.0, -np.inf), box(2, 1), np.log(0.01), marginals)


def prior_tail() -> Known:
    """The posterior lies twelve sd into the prior's tail."""
    log_evidence, marginal = 2 * stats.norm.logpdf(15, 0, np.sqrt(1.25)), stats.norm(12, np.sqrt(0.2))
    return independent(lambda x: normal(x, 15, 0.5), alike(2, stats.norm()), log_evidence, [marginal] * 2)


POSTERIORS = {
    "flat": independent(lambda x: np.zeros(len(x)), box(3, 1), 0.0, [stats.uniform(-1, 2)] * 3),
    "sliver": sliver(),
    "cut-peak": cut_peak(),
    "wide-prior": independent(lambda x: normal(x, 0, 1), box(3, 1e4), -3 * np.log(2e4), [stats.norm()] * 3),
    "prior-tail": prior_tail(),
    "ridge-2": ridges(2, 1),
    "ridge-10": ridges(10, 1),
    "ridge-30": ridges(30, 1),
    "ridges-10": ridges(10, 5),
    "ridges-30": ridges(30, 15),
    "funnel-2": funnel(2),
    "funnel-5": funnel(5),
    "funnel-10": funnel(10),
    "schools-6": schools(4),
    "schools-10": schools(8),
    "scores-10": scores(8),
    "labels-9": labels(3),
    "decays-4": decays(),
    "aliases-4": aliases(),
    "modes-2": far_modes(2, 0.05, 0.5),
    "modes-10": far_modes(10, 0.3, 0.6),
    "modes-30": far_modes(30, 0.4, 0.6),
    "lattice": lattice(),
    "ring": ring(),
    "heavy-tails-5": heavy_tails(5),
    "correlated-30": correlated(30),
    "spike-10": spike(10),
}
