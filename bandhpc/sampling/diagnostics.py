"""Rank-normalised R-hat and effective sample sizes (Vehtari et al. 2021), for many quantities at once.

Series are (..., chain, draw).
"""

from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.special import ndtri

from bandhpc.core.arrays import Floats


def split(series: Floats) -> Floats:
    """Each chain as two, so that a drift shows as a disagreement."""
    half = series.shape[-1] // 2
    return np.concatenate([series[..., :half], series[..., -half:]], axis=-2)


def normal_scores(series: Floats) -> Floats:
    """The normal quantile of each value's rank among all chains. Ties share their mean rank."""
    flat = series.reshape(-1, series.shape[-2] * series.shape[-1])
    by_doubled_rank, scores = _scores_by_doubled_rank(flat.shape[1]), np.empty(flat.shape)
    for values, row in zip(flat, scores, strict=True):
        order = np.argsort(values)
        ordered = values[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        row[order] = np.repeat(by_doubled_rank[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(series.shape)


@lru_cache(maxsize=2)
def _scores_by_doubled_rank(size: int) -> Floats:
    return ndtri((np.arange(2 * size) / 2 + 1 - 3 / 8) / (size + 1 / 4))


def effective_size(series: Floats) -> Floats:
    """By Geyer's initial monotone sequence, with differences between chains counted in. 0 for a constant."""
    chains, length = series.shape[-2:]
    means = series.mean(axis=-1, keepdims=True)
    padded = fft.next_fast_len(2 * length, real=True)
    spectrum = fft.rfft(series - means, padded)
    power = (spectrum.real**2 + spectrum.imag**2).mean(axis=-2)
    covariances = fft.irfft(power, padded)[..., : length - length % 2] / length
    within = covariances[..., :1] * length / (length - 1)
    total = covariances[..., :1] + means.var(axis=-2, ddof=1)
    varies = total > 0
    correlations = 1 - (within - covariances) / np.where(varies, total, 1.0)
    correlations[..., 0] = 1.0
    pairs = np.minimum.accumulate(correlations[..., ::2] + correlations[..., 1::2], axis=-1)
    time = np.maximum(2 * np.maximum(pairs, 0.0).sum(axis=-1) - 1, 1 / np.log10(chains * length))
    sizes: Floats = np.where(varies[..., 0], chains * length / time, 0.0)
    return sizes


def variance_of_mean(series: Floats) -> Floats:
    """The squared Monte Carlo error of the mean over all chains and draws."""
    halves = split(series)
    variances: Floats = halves.var(axis=(-2, -1), ddof=1) / np.maximum(effective_size(halves), 1.0)
    return variances


def r_hat(halves: Floats, scores: Floats) -> Floats:
    """The worse of R-hat for location and for spread, from split chains and their normal scores."""
    folded = np.abs(halves - np.median(halves, axis=(-2, -1), keepdims=True))
    return np.maximum(_plain_r_hat(scores), _plain_r_hat(normal_scores(folded)))


def tail_size(halves: Floats) -> Floats:
    """The smaller of the effective sizes for the 5% and the 95% quantile."""
    bounds = np.quantile(halves, [0.05, 0.95], axis=(-2, -1), keepdims=True)
    sizes: Floats = effective_size((halves <= bounds).astype(float)).min(axis=0)
    return sizes


def _plain_r_hat(series: Floats) -> Floats:
    length = series.shape[-1]
    within, between = series.var(axis=-1, ddof=1).mean(axis=-1), series.mean(axis=-1).var(axis=-1, ddof=1)
    ratio = np.divide(between, within, out=np.full_like(within, np.inf), where=within > 0)
    r_hats: Floats = np.sqrt((length - 1) / length + ratio)
    return r_hats
