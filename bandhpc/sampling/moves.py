"""Moves of replicas that leave prior x L^beta as it is. Points are (S, L, d): S settings, L replicas of each."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum
from math import floor

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.sampling.cheap_moves import CheapMover
from bandhpc.sampling.reference import choose
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Dear, Force, log_prior

SHORT_STEP_SHARE = 0.1


class Kind(IntEnum):
    HAMILTONIAN = 0
    LOCAL = 1
    FRESH = 2


@dataclass(frozen=True)
class Proposal:
    z: Floats
    log_correction: Floats  # ln of the backward over the forward proposal density
    kinds: Integers  # (S, L)


def hamiltonian(z: Floats, settings: Settings, force: Force, rng: np.random.Generator) -> Proposal:
    """A leapfrog trajectory that starts and ends with half a drift, so that its ends need no force."""
    metrics, betas = settings.metrics, settings.betas[:, None, None]
    steps = (settings.leapfrog_steps[:, None] * _jitter(z.shape[:2], 0.25, rng))[..., None]
    momenta = rng.standard_normal(z.shape)
    before = log_prior(momenta)
    with np.errstate(all="ignore"):  # a trajectory may diverge, and is then refused
        moved = z + steps / 2 * (momenta @ metrics.mT)
        for left in reversed(range(settings.leapfrogs)):
            momenta += steps * ((betas * force.gradient(settings.frozen, moved) - moved) @ metrics)
            moved += (steps if left else steps / 2) * (momenta @ metrics.mT)
        correction = log_prior(momenta) - before
        diverged = ~(np.abs(correction) < 1e6)
    moved[diverged], correction[diverged] = z[diverged], -np.inf
    return Proposal(moved, correction, np.full(z.shape[:2], Kind.HAMILTONIAN))


def mixture(z: Floats, settings: Settings, rng: np.random.Generator) -> Proposal:
    """A fresh draw from the reference, or a Crank-Nicolson step within one of its components.

    Both are reversible with respect to the reference, so only its density enters the correction.
    """
    references, shape = settings.references, z.shape[:2]
    white, shares, log_density = references.locate(z)
    fresh = rng.random(shape) < settings.fresh_shares[:, None]
    components = choose(np.where(fresh[:, None], references.weights[:, :, None], shares), rng.random(shape))
    white = white[np.arange(shape[0])[:, None], components, np.arange(shape[1])] * ~fresh[..., None]

    # A Student t is a Gaussian with a random scale: draw that scale, given the point if the move is local.
    freedom = references.freedom + references.dimension * ~fresh
    scales = np.sqrt((references.freedom + np.vecdot(white, white)) / rng.chisquare(freedom))
    steps = np.where(fresh, 1.0, np.minimum(settings.local_steps[:, None] * _jitter(shape, 0.5, rng), 1.0))
    white *= np.sqrt(1 - steps**2)[..., None]
    white += (steps * scales)[..., None] * rng.standard_normal(z.shape)
    moved = references.place(components, white)
    return Proposal(moved, log_density - references.log_density(moved), Kind.LOCAL + fresh)


def accepted(log_ratios: Floats, rng: np.random.Generator) -> Booleans:
    return log_ratios > -rng.standard_exponential(log_ratios.shape)


class Mover:
    """Steps replicas in place, and keeps a tally of how each kind of move does."""

    def __init__(
        self,
        settings: Settings,
        log_likelihood: Callable[[Floats], Floats],
        force: Force | None,
        dear: Dear | None = None,
    ) -> None:
        self._settings, self._log_likelihood, self._force = settings, log_likelihood, force
        self._cheap = CheapMover(settings, dear, log_likelihood) if dear and dear.cheap_moves else None
        self._whiteners = np.linalg.inv(settings.frames).mT
        self._first_of_row = len(Kind) * np.arange(len(settings.betas))[:, None]
        # Tries, and sums of acceptance probability and of expected squared jump, for each row and kind.
        self.tally = np.zeros((3, len(settings.betas), len(Kind)))

    def step(self, z: Floats, log_likelihood: Floats, scan: int, rng: np.random.Generator) -> None:
        settings, share = self._settings, self._settings.hamiltonian_share
        if self._force and floor((scan + 1) * share + 0.5) > floor(scan * share + 0.5):
            proposal = hamiltonian(z, settings, self._force, rng)
        else:
            proposal = mixture(z, settings, rng)
        proposed = self._log_likelihood(proposal.z)
        log_ratios = settings.betas[:, None] * (proposed - log_likelihood) + proposal.log_correction
        log_ratios += log_prior(proposal.z) - log_prior(z)
        self._count(proposal.kinds, np.exp(np.minimum(log_ratios, 0.0)), (proposal.z - z) @ self._whiteners)
        moves = accepted(log_ratios, rng)
        np.copyto(z, proposal.z, where=moves[..., None])
        np.copyto(log_likelihood, proposed, where=moves)
        if self._cheap:
            self._cheap.step(z, log_likelihood, rng)

    def _count(self, kinds: Integers, chances: Floats, jumps: Floats) -> None:
        # A jump between far modes counts as no more than one that forgets where it came from.
        gains = chances * np.minimum(np.vecdot(jumps, jumps) / (2 * jumps.shape[-1]), 2.0)
        cells = (self._first_of_row + kinds).ravel()
        for sums, weights in zip(
            self.tally.reshape(3, -1), (None, chances.ravel(), gains.ravel()), strict=True
        ):
            sums += np.bincount(cells, weights, len(sums))


def _jitter(shape: tuple[int, ...], spread: float, rng: np.random.Generator) -> Floats:
    """Factors about 1, and now and then a far smaller one, for a mode or a neck that is narrower than is known."""
    uniforms = rng.random(shape)
    short = 30.0 ** (uniforms / SHORT_STEP_SHARE - 1)
    return np.where(uniforms < SHORT_STEP_SHARE, short, np.exp(spread * (2 * uniforms - 1)))
