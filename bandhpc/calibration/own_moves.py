"""A user's proposal in theta, as a move of the sampler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from bandhpc.core.arrays import Floats, as_floats
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.plugins import as_plugin, name_of
from bandhpc.core.prior import Prior
from bandhpc.sampling.streams import accepted
from bandhpc.sampling.target import log_prior

TRIAL_POINTS = 4000
TRIAL_STEPS = 4
TRIAL_LEVEL = 1e-7


@dataclass(frozen=True)
class OwnMove:
    """`propose(theta, rng)` maps each name's values (B,) to new ones, and ln of the backward over the forward
    density. Names that it leaves out stay as they are."""

    propose: Callable[..., Any]
    prior: Prior

    def __call__(self, z: Floats, generators: Sequence[np.random.Generator]) -> tuple[Floats, Floats]:
        prior, size, tiles = self.prior, z.shape[-1], len(generators)
        scores = prior.copula.correlated(z)
        theta = prior.theta(scores.reshape(-1, size)).reshape(z.shape)
        moved, corrections = np.empty(z.shape), np.empty(z.shape[:2])
        for tile, rng in enumerate(generators):
            own = theta[tile::tiles]
            proposed, correction = self._proposed(own.reshape(-1, size), rng)
            moved[tile::tiles] = proposed.reshape(own.shape)
            corrections[tile::tiles] = correction.reshape(own.shape[:2])
        with np.errstate(all="ignore"):  # outside the prior
            new_scores, there = prior.scores_and_log_slopes(moved)
            changed = moved != theta
            # The sampler's density is one of z, and the proposal's one of theta.
            corrections += np.where(changed, prior.scores_and_log_slopes(theta)[1] - there, 0.0).sum(axis=-1)
        possible = np.isfinite(corrections)
        new_scores = np.where(changed & possible[..., None], new_scores, scores)
        return prior.copula.independent(new_scores), np.where(possible, corrections, -np.inf)

    def check(self) -> None:
        """A sound move leaves the prior as it is. That takes no likelihood, and shows most wrong corrections."""
        rng = np.random.default_rng(0)
        start = self.prior.copula.independent(self.prior.draw_scores(TRIAL_POINTS, rng))[None]
        self._require_repeatable(start)
        z = start
        for _ in range(TRIAL_STEPS):
            moved, corrections = self(z, [rng])
            taken = accepted(corrections + self._log_density(moved) - self._log_density(z), rng)
            z = np.where(taken[..., None], moved, z)
        before, after = (np.column_stack([each[0], each[0] ** 2, log_prior(each[0])]) for each in (start, z))
        shifts = after - before
        scores = np.abs(shifts.mean(axis=0)) * np.sqrt(TRIAL_POINTS) / (shifts.std(axis=0) + 1e-6)
        if scores.max() > stats.norm.isf(TRIAL_LEVEL / len(scores)):
            raise InputError(
                f"{self._subject} does not leave the prior as it is, so it would give a wrong "
                "posterior. It must be able to undo itself, and return ln q(old | new) - ln q(new | old), with any "
                "Jacobian."
            )

    def _require_repeatable(self, z: Floats) -> None:
        first, second = (self(z, [np.random.default_rng(0)]) for _ in range(2))
        if not all(map(np.array_equal, first, second, strict=True)):
            raise InputError(
                f"{self._subject} proposes other values when it is given the same theta and rng, so no run could be "
                "repeated or resumed. Take all of its random numbers from rng, and keep nothing between calls."
            )

    @property
    def _subject(self) -> str:
        return f'The move "{name_of(self.propose)}"'

    def _log_density(self, z: Floats) -> Floats:
        return log_prior(z) + self.prior.log_factor(self.prior.copula.correlated(z[0]))

    def _proposed(self, theta: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
        names, moved = self.prior.names, theta.copy()
        try:
            returned = self.propose(dict(zip(names, theta.T.copy(), strict=True)), rng)
        except Exception as error:
            raise ModelError(
                f"{self._subject} raised {error!r}. The parameters are {list(names)}."
            ) from error
        try:
            changes, correction = returned
            for name, values in changes.items():
                moved[:, names.index(name)] = as_floats(values, name)
            return moved, np.broadcast_to(as_floats(correction, "the correction"), len(theta))
        except (TypeError, ValueError, AttributeError) as error:
            raise InputError(
                f"{self._subject} must return a dictionary of new values ({len(theta)},) for some of "
                f"{list(names)}, and ln of the backward over the forward density, which is 0 for a symmetric move "
                f"({error})."
            ) from None


def checked_moves(moves: Sequence[object], prior: Prior) -> tuple[OwnMove, ...]:
    """Each is a function or a plug-in's name, and is tried on the prior."""
    own = tuple(OwnMove(as_plugin("move", each), prior) for each in moves if len(prior))
    for move in own:
        move.check()
    return own
