"""Posteriors of models that are linear and Gaussian once one or two parameters are given. Those go on a grid."""

from collections.abc import Callable

import numpy as np
from known import Floats, Indicator, Known, Prior, Region, normal
from scipy import stats
from scipy.special import logsumexp, softmax

# The effects of coaching in eight schools, and their errors: Rubin, J. Educ. Stat. 6, 377 (1981).
EFFECTS = np.array([28.0, 8, -3, 7, -1, 1, 18, 12])
ERRORS = np.array([15.0, 10, 16, 11, 9, 11, 10, 18])


def _solved(
    log_likelihood: Callable[[Floats], Floats],
    prior: Prior,
    grid: tuple[Floats, Floats],
    linear: tuple[Floats, Floats],
    data: tuple[Floats, Floats],
    regions: dict[str, Indicator],
) -> Known:
    """`grid` has nodes (N, g) of the first parameters, and ln of their masses. The others are F u, for standard
    normal u, and predict the data as D F u. `linear` has F and D at each node, and `data` has y and its sds.
    """
    (nodes, log_masses), (factors, designs), (y, sds) = grid, linear, data
    white = designs @ factors / sds[:, None]
    roots = np.linalg.inv(np.linalg.cholesky(np.eye(white.shape[-1]) + white.mT @ white)).mT
    scores = (y / sds) @ (white @ roots)
    log_masses = log_masses + normal(y, 0, sds) + np.vecdot(scores, scores) / 2 + np.linalg.slogdet(roots)[1]
    weights, spreads = softmax(log_masses), factors @ roots
    centres = np.hstack([nodes, np.einsum("nij,nj->ni", spreads, scores)])
    spreads = np.pad(spreads, ((0, 0), (nodes.shape[1], 0), (0, 0)))

    def draws(rng: np.random.Generator, count: int) -> Floats:
        chosen = rng.choice(len(nodes), count, p=weights)
        return centres[chosen] + np.vecdot(spreads[chosen], rng.standard_normal((count, 1, white.shape[-1])))

    mean = weights @ centres
    sd = np.sqrt(weights @ ((centres - mean) ** 2 + np.vecdot(spreads, spreads)))
    parts = {name: Region(holds, weights @ holds(centres)) for name, holds in regions.items()}
    return Known(log_likelihood, prior, logsumexp(log_masses), mean, sd, draws, parts)


def _midpoints(low: float, high: float, count: int) -> Floats:
    return low + (high - low) * (np.arange(count) + 0.5) / count


def schools(count: int, edge: float = 150) -> Known:
    """A hierarchy as it is first written: effects scatter by tau about mu, so they close in on it as tau falls."""
    y, errors, spread = EFFECTS[:count], ERRORS[:count], stats.halfcauchy(0, 5)

    def log_likelihood(x: Floats) -> Floats:
        with np.errstate(over="ignore", divide="ignore"):  # a climb may take tau to 1e-200
            return normal(x[:, 2:], x[:, 1:2], np.abs(x[:, :1])) + normal(y, x[:, 2:], errors)

    prior = {"tau": spread, "mu": stats.norm(0, 5)}
    prior |= {f"effect{index}": stats.uniform(-edge, 2 * edge) for index in range(count)}
    taus = np.exp(_midpoints(-14, 10, 1200))
    log_masses = spread.logpdf(taus) + np.log(taus * 24 / 1200) - count * np.log(2 * edge)
    factors = taus[:, None, None] * np.eye(count + 1)
    factors[:, :, 0] = 5
    linear, neck = (factors, np.eye(count + 1)[1:]), {"neck": lambda x: x[:, 0] < np.exp(-1)}
    return _solved(log_likelihood, prior, (taus[:, None], log_masses), linear, (y, errors), neck)


def scores(count: int) -> Known:
    """A hierarchy in non-centred form. Its groups are well measured, so their scores close in as tau grows."""
    rng, spread = np.random.default_rng(0), stats.halfnorm(0, 2)
    errors = np.linspace(0.1, 1, count)
    y = rng.normal(1, np.hypot(0.7, errors))

    def log_likelihood(x: Floats) -> Floats:
        return normal(y, x[:, 1:2] + x[:, :1] * x[:, 2:], errors)

    prior = {"tau": spread, "mu": stats.norm(0, 3)} | {
        f"score{index}": stats.norm() for index in range(count)
    }
    taus = _midpoints(0, 12, 2400)
    designs = taus[:, None, None] * np.eye(count + 1)[1:]
    designs[:, :, 0] = 1
    grid, factors = (taus[:, None], spread.logpdf(taus) + np.log(12 / 2400)), np.diag([3.0] + [1.0] * count)
    return _solved(log_likelihood, prior, grid, (factors, designs), (y, errors), {})


def decays(sd: float = 0.06) -> Known:
    """Two exponentials, in either order. On a light plateau, one is so fast that only the first point sees it."""
    times, reach = np.linspace(0, 10, 21), np.log(100)
    y = np.exp(-0.3 * times) + 1.0 * np.exp(-1.5 * times)

    def design(rates: Floats) -> Floats:
        return np.exp(-times[:, None] * rates[:, None])

    def log_likelihood(x: Floats) -> Floats:
        return normal(y, np.vecdot(design(x[:, :2]), x[:, None, 2:]), sd)

    prior = dict.fromkeys(["rate0", "rate1"], stats.loguniform(0.01, 100))
    prior |= dict.fromkeys(["size0", "size1"], stats.norm())
    rates = np.exp(_midpoints(-reach, reach, 240))
    nodes = np.stack(np.meshgrid(rates, rates), axis=-1).reshape(-1, 2)
    grid, linear = (nodes, -np.log(len(nodes))), (np.eye(2), design(nodes))
    plateau = {"plateau": lambda x: x[:, :2].max(axis=1) > 10}
    return _solved(log_likelihood, prior, grid, linear, (y, np.full(len(y), sd)), plateau)


def aliases(nights: int = 24, season: int = 150, amplitude: float = 1.5) -> Known:
    """A wave that is seen at about the same hour of a few nights. Its period has hundreds of narrow modes."""
    rng, periods = np.random.default_rng(0), stats.loguniform(0.5, 100)
    times = rng.choice(season, nights, replace=False) + rng.normal(0, 0.04, nights)
    y, sds = (
        amplitude * np.sqrt(2) * np.sin(2 * np.pi * times / 5.3) + rng.normal(1, 1, nights),
        np.ones(nights),
    )

    def design(period: Floats) -> Floats:
        phases = 2 * np.pi * times / period
        return np.stack([np.sin(phases), np.cos(phases), np.ones_like(phases)], axis=-1)

    def log_likelihood(x: Floats) -> Floats:
        return normal(y, np.vecdot(design(x[:, :1]), x[:, None, 1:]), sds)

    prior = {"period": periods} | dict.fromkeys(["sine", "cosine", "offset"], stats.norm(0, 5))
    count = 20_000
    nodes = 1 / _midpoints(0.01, 2, count)[:, None]
    grid = nodes, periods.logpdf(nodes[:, 0]) + np.log(nodes[:, 0] ** 2 * 1.99 / count)
    parts = {"aliases under a day": lambda x: x[:, 0] < 1, "true period": lambda x: x[:, 0] > 2}
    return _solved(log_likelihood, prior, grid, (5 * np.eye(3), design(nodes)), (y, sds), parts)
