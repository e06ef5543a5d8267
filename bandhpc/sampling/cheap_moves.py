"""Moves that leave the dear coordinates as they are, so that the likelihood can reuse what those cost it."""

from collections.abc import Callable

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.reference import choose
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.streams import Random, accepted
from bandhpc.sampling.target import Dear, log_prior

LEAST_STEP = 0.15


class CheapMover:
    """Crank-Nicolson steps about a reference's component, as conditioned on the dear coordinates.

    The component is chosen by those alone, so the choice is the same for the way back.
    """

    def __init__(self, settings: Settings, dear: Dear, log_likelihood: Callable[[Floats], Floats]) -> None:
        references, self._dear, self._log_likelihood = settings.references, dear, log_likelihood
        self._betas, self._order = settings.betas, np.argsort(~dear.coordinates, kind="stable")
        self._split = int(dear.coordinates.sum())
        self._means = references.means[..., self._order]
        # Triangular with the dear coordinates first, so that the other white ones move none of them.
        self._factors = np.asarray(np.linalg.qr(references.factors[:, :, self._order].mT, mode="r")).mT
        self._whiteners = np.linalg.inv(self._factors).mT
        pivots = np.abs(np.diagonal(self._factors, axis1=2, axis2=3)[..., : self._split])
        self._log_peaks = np.log(references.weights + 1e-300) - np.log(pivots).sum(axis=-1)

    def step(self, z: Floats, log_likelihood: Floats, rng: Random) -> None:
        """Points (S, L, d) and their ln L, in place."""
        split, shape, cheap = self._split, z.shape[:2], self._order[self._split :]
        white = (z[:, None][..., self._order] - self._means[:, :, None]) @ self._whiteners
        terms = self._log_peaks[..., None] + log_prior(white[..., :split])
        shares = np.exp(terms - terms.max(axis=1, keepdims=True))
        components = choose(shares / shares.sum(axis=1, keepdims=True), rng.random(shape))

        # A few replicas at a time, so that all their factors are still held at the next move.
        rows, ladders = np.indices(shape).reshape(2, -1)
        width = max(self._dear.held // 2, 1)
        for start in range(0, len(rows), width):
            place = rows[start : start + width], ladders[start : start + width]
            scores = white[place[0], components[place], place[1], split:]
            factors = self._factors[place[0], components[place], split:, split:]
            here, at_here = z[place], log_likelihood[place]
            for _ in range(self._dear.cheap_moves):
                steps = np.minimum(LEAST_STEP ** (2 * rng.random((len(here), 1)) - 1), 1.0)
                new_scores = np.sqrt(1 - steps**2) * scores + steps * rng.standard_normal(scores.shape)
                there = here.copy()
                there[:, cheap] += (factors @ (new_scores - scores)[..., None])[..., 0]
                at_there = self._log_likelihood(there)
                log_ratios = self._betas[place[0]] * (at_there - at_here) + log_prior(there) - log_prior(here)
                log_ratios += log_prior(scores) - log_prior(new_scores)
                moves = accepted(log_ratios, rng)
                here[moves], at_here[moves], scores[moves] = there[moves], at_there[moves], new_scores[moves]
            z[place], log_likelihood[place] = here, at_here
