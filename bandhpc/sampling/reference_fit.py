"""Fits one mixture to a rung's draws, by splitting components for as long as the draws justify it."""

from dataclasses import dataclass, replace

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers, evenly_spaced
from bandhpc.sampling.reference import References
from bandhpc.sampling.warp_fit import fit_warp

MOST_COMPONENTS = 12
MOST_WARPED = 5  # components. A warp that leaves more must show a clear gain to pay for itself
CLEAR_GAIN = 1.0  # nats a draw
MOST_POINTS = 2000
EM_STEPS = 5
PRICE_PER_PARAMETER = 1.0  # nats, as in Akaike's criterion
WORTH_OF_REACH = 0.3  # nats a draw: a warp also holds where no draw has been yet
THIN = 1.5  # nats by which a reference falls short of the posterior where it needs a patch
MOST_PATCHES, PATCH_WEIGHT = 4, 0.2
PATCH_WIDENING = 1.6  # so that a patch reaches beyond its draws
LEAST_WEIGHT = 0.02  # of an even share: a rare mode is still proposed now and then


@dataclass(frozen=True)
class _Gaussians:
    weights: Floats  # (K,)
    means: Floats  # (K, d)
    axes: Floats  # (K, d, d), in columns
    variances: Floats  # (K, d)

    def log_terms(self, points: Floats) -> Floats:
        """ln of weight times density, up to a constant: (K, n)."""
        white = (points - self.means[:, None]) @ (self.axes / np.sqrt(self.variances)[:, None])
        peaks = np.log(self.weights) - np.log(self.variances).sum(axis=1) / 2
        terms: Floats = peaks[:, None] - np.vecdot(white, white) / 2
        return terms


def fit_reference(z: Floats, frame: Floats, effective: float, most: int = MOST_COMPONENTS) -> References:
    """The mixture for draws z (n, d), which are worth `effective` independent ones.

    `frame` (d, d) is a factor of the shape to expect. The fit keeps to it as far as the draws are too few to
    overrule it.
    """
    z = evenly_spaced(z, MOST_POINTS)
    centre = z.mean(axis=0)
    points = np.linalg.solve(frame, (z - centre).T).T.copy()
    worth = min(effective / len(z), 1.0)

    settled: list[Integers] = []
    pending = [np.arange(len(points))]
    while pending and len(settled) + len(pending) < most:
        members = pending.pop(0)
        side = _split(points[members], worth)
        if side is None:
            settled.append(members)
        else:
            pending += [members[side], members[~side]]
    shares = np.zeros((len(settled) + len(pending), len(points)))
    for row, members in zip(shares, settled + pending, strict=True):
        row[members] = 1.0
    fitted = _refine(points, shares, worth)[0] if len(shares) > 1 else _estimate(points, shares, worth)

    weights = np.maximum(fitted.weights, LEAST_WEIGHT / len(shares))
    factors = frame @ (fitted.axes * np.sqrt(fitted.variances)[:, None])
    return References.unwarped(
        (weights / weights.sum())[None], (centre + fitted.means @ frame.T)[None], factors[None]
    )


def fit_warped(z: Floats, effective: float, earlier: References) -> References | None:
    """A mixture in warped coordinates, if the draws show a warp."""
    warp = fit_warp(z, effective)
    if not warp:
        return None
    w = warp.forward(evenly_spaced(z, MOST_POINTS)[None])[0][0]
    frame = earlier.shape() if earlier.warps else np.diag(w.std(axis=0))
    most = MOST_WARPED if warp.evens_a_funnel(z) else MOST_WARPED + 1
    return replace(fit_reference(w, frame, effective, most), warps=warp)


def better(plain: References, warped: References, z: Floats, effective: float) -> References:
    if warped.warps.evens_a_funnel(z):
        # No mixture follows a funnel further down than its draws have been, however well it fits those. But what a
        # few components fit far better is no funnel: it is a spike on a base, say.
        bonus = np.inf if plain.weights.size > MOST_WARPED else CLEAR_GAIN
    elif warped.weights.size > MOST_WARPED:
        bonus = -CLEAR_GAIN
    else:  # one that spares no component has most likely just bent separate modes towards each other
        bonus = WORTH_OF_REACH * (warped.weights.size < plain.weights.size)
    z, effective = evenly_spaced(z, MOST_POINTS), min(effective, MOST_POINTS)

    def merit(reference: References) -> float:
        price = reference.weights.size * _price(z.shape[1]) + np.count_nonzero(reference.warps.coefficients)
        return float(reference.log_density(z[None]).mean() - price / effective)

    return warped if merit(warped) + bonus > merit(plain) else plain


def patched(reference: References, z: Floats, log_likelihood: Floats, log_evidence: float) -> References:
    """The posterior's mixture, with more components where any rung's draws z (n, d) show it to be thin.

    Warm ones visit a light plateau or a side arm long before the cold walkers do.
    """
    if reference.weights.size == 1:
        return reference
    thin = reference.thinness(z, log_likelihood, log_evidence) > THIN
    distinct = np.unique(z[thin], axis=0)
    if len(distinct) < reference.dimension * max(reference.dimension / 2, 2):
        return reference
    w = reference.warps.forward(distinct[None])[0][0]
    patches = fit_reference(w, reference.shape(), len(w), MOST_PATCHES)
    return reference.extended(
        PATCH_WEIGHT * patches.weights[0], patches.means[0], PATCH_WIDENING * patches.factors[0]
    )


def _price(dimension: int) -> float:
    """Of a component."""
    return PRICE_PER_PARAMETER * (dimension + 1) * (dimension + 2) / 2 + 2


def _split(points: Floats, worth: float) -> Booleans | None:
    """Which points go to one of two components, or None if one describes them well enough."""
    count, dimension = points.shape
    price = _price(dimension)
    if count * worth < max(price / 2, 8):
        return None
    whole = _estimate(points, np.ones((1, count)), worth)
    sides = _candidate_sides(points, whole)
    if not len(sides):
        return None
    halves = _estimate(points, np.concatenate([sides, ~sides]).astype(float), worth)
    fits = halves.weights * (np.log(halves.weights) - np.log(halves.variances).sum(axis=1) / 2)
    side = sides[np.argmax(fits.reshape(2, -1).sum(axis=0))]
    _, shares, log_density = _refine(points, np.array([side, ~side], dtype=float), worth)
    side = shares[0] > 0.5
    gain = worth * (log_density - whole.log_terms(points).sum())
    return side if gain > price and 1 < side.sum() < count - 1 else None


def _candidate_sides(points: Floats, whole: _Gaussians) -> Booleans:
    """Ways (c, n) to part the points: across the longest and the least normal directions, and core from tail."""
    white = (points - whole.means[0]) @ (whole.axes[0] / np.sqrt(whole.variances[0]))
    radii = np.vecdot(white, white)
    kurtosis_axes = np.linalg.eigh((white.T * radii) @ white)[1]
    lines = np.column_stack([white[:, -2:], white @ kurtosis_axes[:, [0, -1]], white @ (radii @ white)]).T
    ordered = np.sort(lines, axis=1)
    # The cut that leaves the least variance on its two sides.
    sizes = np.arange(1, len(points))
    cuts = np.argmax(ordered.cumsum(axis=1)[:, :-1] ** 2 / (sizes * sizes[::-1]), axis=1)
    sides = np.vstack([lines > ordered[np.arange(len(lines)), cuts, None], radii > np.median(radii)])
    counts = sides.sum(axis=1)
    usable: Booleans = sides[(counts > 1) & (counts < len(points) - 1)]
    return usable


def _refine(points: Floats, shares: Floats, worth: float) -> tuple[_Gaussians, Floats, float]:
    """A few steps of expectation maximisation. Returns the fit, the points' shares and their ln density."""
    for _ in range(EM_STEPS):
        fitted = _estimate(points, shares, worth)
        terms = fitted.log_terms(points)
        highest = terms.max(axis=0)
        shares = np.exp(np.maximum(terms - highest, -200.0))
        total = shares.sum(axis=0)
        shares /= total
    return fitted, shares, float((highest + np.log(total)).sum())


def _estimate(points: Floats, shares: Floats, worth: float) -> _Gaussians:
    """A Gaussian for each row of shares (K, n), with the noise taken out of its eigenvalues."""
    counts = shares.sum(axis=1)
    means = shares @ points / counts[:, None]
    centred = points - means[:, None]
    variances, axes = np.linalg.eigh((centred.mT * (shares / counts[:, None])[:, None]) @ centred)

    # n draws spread the ln eigenvalues of a round Gaussian with a variance of about d / n.
    noise = np.minimum(points.shape[1] / (worth * counts), 4.0)[:, None]
    typical = np.maximum(variances[:, points.shape[1] // 2, None], 1e-3 * noise)
    logs = np.log(np.maximum(variances, 0.0) / typical + noise**2 / 4)
    level = logs.mean(axis=1, keepdims=True)
    logs -= level
    logs *= logs**2 / (logs**2 + 2 * noise)
    return _Gaussians(counts / len(points), means, axes, typical * np.exp(level + logs + noise / 2))
