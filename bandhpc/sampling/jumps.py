"""The move from one model to another, whatever their dimensions.

A point is whitened under its model's reference, padded or cut with standard normals, and unwhitened under the
other's. That carries one normalised reference into the other, so the Jacobian is the ratio of their densities.
"""

from collections.abc import Sequence

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.sampling.reference import References, choose


def other_models(shares: Floats, models: Integers, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """For each of `models` another, drawn by its share, and ln of the backward over the forward chance."""
    starts = shares.cumsum() - shares
    marks = rng.random(len(models)) * (1 - shares[models])
    marks += shares[models] * (marks >= starts[models])
    others = np.searchsorted(starts, marks, side="right") - 1
    return others, np.log(shares[models] * (1 - shares[models]) / (shares[others] * (1 - shares[others])))


def jump(
    references: Sequence[References],
    rows: Integers,
    models: Integers,
    others: Integers,
    z: Floats,
    rng: np.random.Generator,
) -> tuple[Floats, Floats]:
    """Points z (n, D) of `models`, carried to `others`, and ln of the ratio of their priors times the Jacobian.

    `rows` (K, n) says which of each model's references serves each point. A model uses the first of the D columns.
    """
    normals, moved, log_ratios = rng.standard_normal(z.shape), np.zeros_like(z), np.zeros(len(z))
    for model in np.unique(models).tolist():
        own, size = np.flatnonzero(models == model), references[model].dimension
        reference, points = references[model].take(rows[model, own]), z[own, None, :size]
        normals[own, :size] = _whitened(reference, points, rng)
        log_ratios[own] -= reference.log_prior_over(points)[:, 0]
    for model in np.unique(others).tolist():
        own, size = np.flatnonzero(others == model), references[model].dimension
        reference = references[model].take(rows[model, own])
        points = reference.draw_from(normals[own, None, :size], rng)
        moved[own, :size] = points[:, 0]
        log_ratios[own] += reference.log_prior_over(points)[:, 0]
    return moved, log_ratios


def _whitened(references: References, z: Floats, rng: np.random.Generator) -> Floats:
    """Standard normals (S, d), if the points (S, 1, d) are draws from their references."""
    white, shares, _ = references.locate(z)
    white = white[np.arange(len(z)), choose(shares, rng.random((len(z), 1)))[:, 0], 0]
    # A Student t is a Gaussian with a random scale, which is drawn here given the point.
    precisions = rng.chisquare(references.freedom + references.dimension, len(z))
    normals: Floats = white * np.sqrt(precisions / (references.freedom + np.vecdot(white, white)))[:, None]
    return normals
