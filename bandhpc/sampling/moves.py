"""Moves of replicas that leave prior x L^beta as it is. Points are (S, L, d): S settings, L replicas of each."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from itertools import islice
from math import floor

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.sampling.cheap_moves import CheapMover
from bandhpc.sampling.reference import choose
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.streams import Random, accepted
from bandhpc.sampling.target import Dear, log_prior

SHORT_STEP_SHARE = 0.1
SLIDE_SHARE = 0.2  # of the scans that are neither Hamiltonian nor drawn ahead
LONGEST_SLIDE = 5.0  # in sds of a component

Gradient = Callable[[Floats, Floats], Floats]  # of a force


class Kind(IntEnum):
    HAMILTONIAN = 0
    LOCAL = 1
    FRESH = 2
    SLIDE = 3


@dataclass(frozen=True)
class Proposal:
    z: Floats
    log_correction: Floats  # ln of the backward over the forward proposal density
    kinds: Integers  # (S, L)


def leapfrog(
    z: Floats, momenta: Floats, steps: Floats, settings: Settings, force: Gradient
) -> Iterator[Floats]:
    """The positions after each step, while the momenta change in place.

    A step starts and ends with half a drift, so that a trajectory's ends need no force.
    """
    metrics, betas, halves = settings.metrics, settings.betas[:, None, None], steps / 2
    drift = halves * (momenta @ metrics.mT)
    while True:
        z = z + drift
        momenta += steps * ((betas * force(settings.frozen, z) - z) @ metrics)
        drift = halves * (momenta @ metrics.mT)
        z += drift
        yield z


def hamiltonian(z: Floats, settings: Settings, force: Gradient, rng: Random) -> Proposal:
    steps = (settings.leapfrog_steps[:, None] * _jitter(z.shape[:2], 0.25, rng))[..., None]
    momenta = rng.standard_normal(z.shape)
    before = log_prior(momenta)
    with np.errstate(all="ignore"):  # a trajectory may diverge, and is then refused
        *_, moved = islice(leapfrog(z, momenta, steps, settings, force), settings.leapfrogs)
        correction = log_prior(momenta) - before
        diverged = ~(np.abs(correction) < 1e6)
    moved[diverged], correction[diverged] = z[diverged], -np.inf
    return Proposal(moved, correction, np.full(z.shape[:2], Kind.HAMILTONIAN))


def mixture(z: Floats, settings: Settings, rng: Random) -> Proposal:
    """A fresh draw from the reference, or a Crank-Nicolson step within one of its components.

    Both are reversible with respect to the reference, so only its density enters the correction.
    """
    references, shape = settings.references, z.shape[:2]
    white, shares, log_density = references.locate(z)
    fresh = rng.random(shape) < settings.fresh_shares[:, None]
    components = choose(np.where(fresh[:, None], references.weights[:, :, None], shares), rng.random(shape))
    white = white[np.arange(shape[0])[:, None], components, np.arange(shape[1])] * ~fresh[..., None]

    # A Student t is a Gaussian with a random scale: draw that scale, given the point if the move is local.
    squares = rng.chisquare(references.freedom, shape) + ~fresh * rng.chisquare(references.dimension, shape)
    scales = np.sqrt((references.freedom + np.vecdot(white, white)) / squares)
    steps = np.where(fresh, 1.0, np.minimum(settings.local_steps[:, None] * _jitter(shape, 0.5, rng), 1.0))
    white *= np.sqrt(1 - steps**2)[..., None]
    white += (steps * scales)[..., None] * rng.standard_normal(z.shape)
    moved = references.place(components, white)
    return Proposal(moved, log_density - references.log_density(moved), Kind.LOCAL + fresh)


def slide(z: Floats, settings: Settings, rng: Random) -> Proposal:
    """A symmetric step of one coordinate, which the others follow as the reference would have them.

    Mixture moves keep to where the reference has mass, and it has mass where replicas have been. This one leaves.
    """
    references, shape = settings.references, z.shape[:2]
    chances, directions = references.slides
    chosen = directions[np.arange(len(z))[:, None], choose(chances[..., None], rng.random(shape))]
    lengths = LONGEST_SLIDE ** rng.random(shape) * rng.standard_normal(shape)
    w, here = references.warps.forward(z)
    moved = references.warps.back(w + lengths[..., None] * chosen)
    corrections = np.zeros(shape) + here - references.warps.forward(moved)[1]
    return Proposal(moved, corrections, np.full(shape, Kind.SLIDE))


def independent(z: Floats, settings: Settings, draws: Floats) -> Proposal:
    """Draws that were made from the references beforehand."""
    here, there = map(settings.references.log_density, (z, draws))
    return Proposal(draws, here - there, np.full(z.shape[:2], Kind.FRESH))


class Mover:
    """Steps replicas in place, and keeps a tally of how each kind of move does."""

    def __init__(
        self,
        settings: Settings,
        log_likelihood: Callable[[Floats], Floats],
        force: Gradient | None,
        dear: Dear | None = None,
    ) -> None:
        self._settings, self._log_likelihood, self._force = settings, log_likelihood, force
        self._mixing, self._hamiltonian_share = settings, settings.hamiltonian_share if force else 0.0
        self._cheap = CheapMover(settings, dear, log_likelihood) if dear and dear.cheap_moves else None
        self._ahead: dict[int, tuple[Floats, Floats]] = {}
        # Draws that are made early would push the replicas' own factors out of a dear likelihood.
        self._early_share = (
            0.0 if dear else float(np.sort(settings.fresh_shares)[(len(settings.betas) - 1) // 2])
        )
        self._whiteners = np.linalg.inv(settings.frames).mT
        self._first_of_row = len(Kind) * np.arange(len(settings.betas))[:, None]
        # Tries, and sums of acceptance probability and of expected squared jump, for each row and kind.
        self.tally = np.zeros((3, len(settings.betas), len(Kind)))

    def look_ahead(self, scans: range, ladders: int, rng: Random) -> None:
        """Fresh draws do not depend on the replicas. So they take whole scans, which are evaluated in one batch."""
        share, early = self._hamiltonian_share, self._early_share
        mixing = [scan for scan in scans if not _falls_on(scan, share)]
        chosen = [scan for scan in mixing if _falls_on(scan - _count_before(scan, share), early)]
        if chosen:
            draws = np.array([self._settings.references.draw(ladders, rng) for _ in chosen])
            values = self._log_likelihood(draws.reshape(-1, *draws.shape[2:])).reshape(draws.shape[:3])
            self._ahead = dict(zip(chosen, zip(draws, values, strict=True), strict=True))
        left = (self._settings.fresh_shares - early) / max(1 - early, 1e-9)
        self._mixing = replace(self._settings, fresh_shares=left)

    def step(self, z: Floats, log_likelihood: Floats, scan: int, rng: Random) -> None:
        settings = self._settings
        if scan in self._ahead:
            draws, proposed = self._ahead.pop(scan)
            proposal = independent(z, settings, draws)
        else:
            if self._force and _falls_on(scan, self._hamiltonian_share):
                proposal = hamiltonian(z, settings, self._force, rng)
            elif not self._force and _falls_on(scan - _count_before(scan, self._early_share), SLIDE_SHARE):
                proposal = slide(z, settings, rng)
            else:
                proposal = mixture(z, self._mixing, rng)
            proposed = self._log_likelihood(proposal.z)
        jumps = (proposal.z - z) @ self._whiteners
        log_ratios = self.offer(z, log_likelihood, proposal.z, proposed, proposal.log_correction, rng)
        self._count(proposal.kinds, np.exp(np.minimum(log_ratios, 0.0)), jumps)
        if self._cheap:
            self._cheap.step(z, log_likelihood, rng)

    def offer(
        self,
        z: Floats,
        log_likelihood: Floats,
        moved: Floats,
        at_moved: Floats,
        log_correction: Floats,
        rng: Random,
    ) -> Floats:
        """The Metropolis-Hastings test, in place. Returns ln of its ratios."""
        log_ratios: Floats = self._settings.betas[:, None] * (at_moved - log_likelihood) + log_correction
        log_ratios += log_prior(moved) - log_prior(z)
        moves = accepted(log_ratios, rng)
        np.copyto(z, moved, where=moves[..., None])
        np.copyto(log_likelihood, at_moved, where=moves)
        return log_ratios

    def _count(self, kinds: Integers, chances: Floats, jumps: Floats) -> None:
        # A jump between far modes counts as no more than one that forgets where it came from.
        gains = chances * np.minimum(np.vecdot(jumps, jumps) / (2 * jumps.shape[-1]), 2.0)
        cells = (self._first_of_row + kinds).ravel()
        for sums, weights in zip(
            self.tally.reshape(3, -1), (None, chances.ravel(), gains.ravel()), strict=True
        ):
            sums += np.bincount(cells, weights, len(sums))


def _count_before(scan: int, share: float) -> int:
    return floor(scan * share + 0.5)


def _falls_on(scan: int, share: float) -> bool:
    """Whether this is one of the evenly spread scans that make up that share."""
    return _count_before(scan + 1, share) > _count_before(scan, share)


def _jitter(shape: tuple[int, ...], spread: float, rng: Random) -> Floats:
    """Factors about 1, and now and then a far smaller one, for a mode or a neck that is narrower than is known."""
    uniforms = rng.random(shape)
    short = 30.0 ** (uniforms / SHORT_STEP_SHARE - 1)
    return np.where(uniforms < SHORT_STEP_SHARE, short, np.exp(spread * (2 * uniforms - 1)))
