"""Fits a warp to a rung's draws.

A sparse polynomial has few numbers to learn. So it follows a ridge from far fewer draws than a mixture needs,
and on beyond the ends that they have reached.
"""

from dataclasses import replace

import numpy as np

from bandhpc.core.arrays import Floats, Integers, evenly_spaced
from bandhpc.sampling.squeezes import Squeezes
from bandhpc.sampling.warp_terms import Leaf, Selection, candidates, log_sizes, weights_of
from bandhpc.sampling.warps import Warps, monomials, standardised

MOST_POINTS = 1000
MOST_DIMENSIONS = 100
NECK_CROWDING = 2  # the draws' ranks by depth are spaced as this power
NECK_POINTS = 4000
ROUGH_FITS, FINE_FITS = 3, 3  # of a scale: to the residuals' logarithms, and then by maximum likelihood
MOST_SQUARE = 25.0  # of a residual in its sds, so that one straggler does not set a scale
FLARE = 0.5  # in ln of a ridge's width, at the end of its draws


def fit_warp(z: Floats, effective: float) -> Warps | None:
    """For draws z (n, d) that are worth `effective` independent ones. None if they look straight, even and compact."""
    dimension = z.shape[1]
    if effective < 16 + dimension or not z.std(axis=0).all():
        return None
    even, effective = evenly_spaced(z, MOST_POINTS), min(effective, MOST_POINTS)
    bends = _bends(even, effective) if 2 <= dimension <= MOST_DIMENSIONS else Warps.none(1, dimension)
    if bends.spans_a_gap(even):  # separate modes are the mixture's job
        return None
    if len(z) > MOST_POINTS and bends.evens_a_funnel(even):
        # The fit must hold beyond the deepest draws, so those count for more. They are chosen by the parents
        # alone, and repeats stay in: a replica that is stuck shows where the last fit was too thin.
        ranks = np.unique((np.linspace(0, 1, NECK_POINTS) ** NECK_CROWDING * (len(z) - 1)).astype(int))
        bends = _bends(z[np.argsort(bends.log_volumes(z))[ranks]], effective)
    return replace(bends, squeezes=Squeezes.fitted(bends.forward(even[None])[0][0], effective)) or None


def _bends(z: Floats, effective: float) -> Warps:
    dimension = z.shape[1]
    centres, sds = z.mean(axis=0, keepdims=True), z.std(axis=0, keepdims=True)
    terms = candidates(dimension)
    values = monomials(standardised(z[None], centres, sds), terms[None])[0]
    selection = Selection(terms, values, effective - dimension)
    leaves = selection.leaves()
    if not leaves:
        return Warps.none(1, dimension)
    roots = np.setdiff1d(np.arange(dimension), [leaf.coordinate for leaf in leaves])
    coefficients = np.zeros((len(terms), 2, dimension))
    for leaf in leaves:
        own = z[:, leaf.coordinate]
        coefficients[..., leaf.coordinate] = _coefficients(own, leaf, terms, values, roots)
    used = coefficients.any(axis=(1, 2))
    depths = np.array([selection.distances.max()], dtype=np.int64)
    return Warps(
        centres,
        sds,
        terms[None, used],
        coefficients[used].reshape(1, -1, 2 * dimension),
        depths,
        Squeezes.none(1, dimension),
    )


def _coefficients(own: Floats, leaf: Leaf, terms: Integers, values: Floats, roots: Integers) -> Floats:
    """(terms, 2), of the shift and of ln of the scale, by least squares with each reweighting the other."""
    one = int(terms.max())
    of_shift = np.union1d(terms[leaf.of_shift], [one, *leaf.of_shift]).astype(int)
    # The other roots would only add noise to the fit. Their straight part is left to the mixture.
    regressors = of_shift if leaf.of_scale else np.append(of_shift, np.setdiff1d(roots, of_shift))
    of_scale, found, weights = [one, *leaf.of_scale], np.zeros((len(terms), 2)), np.ones(len(own))
    for fit in range(ROUGH_FITS + FINE_FITS if leaf.of_scale else 1):
        solution = np.linalg.lstsq((values[regressors] * weights).T, own * weights)[0]
        found[of_shift, 0] = solution[: len(of_shift)]
        if leaf.of_scale:
            left = (own - solution @ values[regressors]) * weights
            # The second is a step of Fisher's scoring, which needs a start near its end.
            growth = (
                log_sizes(left) if fit < ROUGH_FITS else np.minimum((left / left.std()) ** 2, MOST_SQUARE) / 2
            )
            logs = growth - np.log(weights)
            found[of_scale, 1] = np.linalg.lstsq(values[of_scale].T, logs - logs.mean())[0]
            weights = weights_of(found[of_scale, 1] @ values[of_scale])
    found[:, 1] += _flare(leaf, terms, values)
    return found


def _flare(leaf: Leaf, terms: Integers, values: Floats) -> Floats:
    """Coefficients of ln of the scale that widen a ridge towards its ends, where its polynomial drifts off it."""
    one = terms.max()
    bends = terms[leaf.of_shift][terms[leaf.of_shift, 1] != one]
    highest_powers = (terms == terms[:, :1]).all(axis=1) & np.isin(terms[:, 0], bends[bends != one])
    coefficients = np.zeros(len(terms))
    coefficients[highest_powers] = FLARE / np.sort(values[highest_powers], axis=1)[:, -3]
    return coefficients
