"""A round of non-reversible parallel tempering. Ladders are independent, so ranks meet only at its end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.parallel.progress import Progress
from bandhpc.parallel.team import Team
from bandhpc.sampling.moves import Mover, accepted
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.reference_fit import MOST_POINTS
from bandhpc.sampling.replicas import Replicas, rows_of_slots
from bandhpc.sampling.schedule import Round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, CountedLikelihood, Target, log_prior
from bandhpc.sampling.trace import Trace

SCANS_A_BLOCK = 32  # independent draws are evaluated this many scans ahead, in one batch
WALKERS_A_DRAW = 5


@dataclass(frozen=True)
class Outcome:
    replicas: Replicas
    trace: Trace
    visited: Floats  # (scan, slot, ladder, d): enough of every slot's draws to fit references to
    tally: Floats  # of the moves, for each slot but the prior's
    calls: Calls


def calls_a_scan(slots: int, rungs: int) -> int:
    """For one ladder, whose `rungs` lie above beta = 0."""
    return slots + ceil((slots - rungs) / WALKERS_A_DRAW)


def run_round(
    target: Target, plan: Plan, team: Team, settings: Settings, replicas: Replicas, round_: Round, stride: int
) -> Outcome:
    label = f"{target.label}Round {round_.number} ({'sampling' if round_.tuned_on else 'tuning'})"
    own_tiles = len(range(team.group.index, plan.tiles, team.group.count))
    with Progress(team, label, own_tiles * len(round_.scans)) as progress:

        def after_scan() -> None:
            team.safe_point()
            progress.advance()

        def run_tile(tile: int) -> Outcome:
            own = replicas.take(slice(None), plan.ladders_of(tile))
            rng = stream(plan.seed, Purpose.ROUND, round_.number, tile)
            return Tile(target, settings, own, rng).run(
                round_, stride, ceil(MOST_POINTS / plan.ladders), after_scan
            )

        tiles = team.map(run_tile, range(plan.tiles))
    return Outcome(
        Replicas.joined([tile.replicas for tile in tiles]),
        Trace.side_by_side([tile.trace for tile in tiles]),
        np.concatenate([tile.visited for tile in tiles], axis=2),
        np.sum([tile.tally for tile in tiles], axis=0),
        sum((tile.calls for tile in tiles), Calls()),
    )


class Tile:
    """A few ladders, stepped in place."""

    def __init__(
        self, target: Target, settings: Settings, replicas: Replicas, rng: np.random.Generator
    ) -> None:
        self._replicas, self._rng = replicas, rng
        slots, self._ladders = replicas.log_likelihood.shape
        self._cold = len(settings.betas)  # the first cold slot
        self._walkers = slots - self._cold
        self._draws = calls_a_scan(slots, self._cold) - slots
        self._gaps = np.diff(settings.betas, prepend=0.0)[:, None]
        self._reference = settings.references.take(np.array([-1]))
        self._likelihood = CountedLikelihood(target)
        self._mover = Mover(
            settings.take(rows_of_slots(self._cold, slots)), self._likelihood, target.force, target.dear
        )
        self._unmoved = np.arange(slots * self._ladders).reshape(slots, -1)

    def run(self, round_: Round, stride: int, scans_to_visit: int, after_scan: Callable[[], None]) -> Outcome:
        z, log_likelihood, from_prior = self._replicas.arrays()
        recorded = range(max(round_.scans.start, 0), round_.scans.stop)
        visits = recorded[:: ceil(len(recorded) / scans_to_visit)]
        kept, visited, trips = [], [], 0
        for scan, (hot, cold) in zip(round_.scans, self._independent_draws(len(round_.scans)), strict=True):
            self._mover.step(z[1:], log_likelihood[1:], scan, self._rng)
            (z[0], log_likelihood[0]), from_prior[0] = hot, True
            trips += self._swap(self._cold + scan % self._walkers)
            self._jump(self._cold + (scan - np.arange(1, self._draws + 1)) % self._walkers, *cold)
            if scan >= 0 and (scan + 1) % stride == 0:
                kept.append((z[self._cold :].copy(), log_likelihood.copy(), cold[2]))
            if scan in visits:
                visited.append(z.copy())
            after_scan()

        cold_z, kept_log_likelihood, draw_weights = (np.array(each) for each in zip(*kept, strict=True))
        walker_weights = self._log_weights(cold_z, kept_log_likelihood[:, self._cold :])
        scans = len(recorded)
        trace = Trace(cold_z, kept_log_likelihood, walker_weights, draw_weights, scans, stride, trips)
        return Outcome(self._replicas, trace, np.array(visited), self._mover.tally, self._likelihood.calls)

    def _independent_draws(
        self, scans: int
    ) -> Iterator[tuple[tuple[Floats, Floats], tuple[Floats, Floats, Floats]]]:
        """For each scan: draws from the prior with their ln L, and from the cold reference with ln L and weight."""
        for start in range(0, scans, SCANS_A_BLOCK):
            count, dimension = min(SCANS_A_BLOCK, scans - start), self._reference.dimension
            hot = self._rng.standard_normal((count, self._ladders, dimension))
            cold = self._reference.draw(count * self._draws * self._ladders, self._rng)
            cold = cold.reshape(count, self._draws, self._ladders, dimension)
            at_hot, at_cold = self._likelihood(hot), self._likelihood(cold)
            yield from zip(
                zip(hot, at_hot, strict=True),
                zip(cold, at_cold, self._log_weights(cold, at_cold), strict=True),
                strict=True,
            )

    def _swap(self, walker: int) -> int:
        """Even swaps and then odd ones, with this walker as the cold rung. Returns the round trips completed."""
        z, log_likelihood, from_prior = self._replicas.arrays()
        slots = np.append(np.arange(self._cold), walker)
        sources, flat = self._unmoved[slots], log_likelihood.ravel()
        for parity in (0, 1):
            hotter, colder = sources[parity:-1:2], sources[parity + 1 :: 2]
            swaps = accepted(self._gaps[parity::2] * (flat[hotter] - flat[colder]), self._rng)
            hotter[...], colder[...] = np.where(swaps, colder, hotter), np.where(swaps, hotter, colder)
        z[slots], log_likelihood[slots] = z.reshape(len(flat), -1)[sources], flat[sources]
        from_prior[slots] = from_prior.ravel()[sources]
        trips = int(np.count_nonzero(from_prior[walker]))
        from_prior[walker] = False
        return trips

    def _jump(self, walkers: Integers, draws: Floats, at_draws: Floats, log_weights: Floats) -> None:
        """Offer draws from the reference to these walkers, which lets them change modes without the ladder."""
        z, log_likelihood = self._replicas.z[walkers], self._replicas.log_likelihood[walkers]
        jumps = accepted(log_weights - self._log_weights(z, log_likelihood), self._rng)
        self._replicas.z[walkers] = np.where(jumps[..., None], draws, z)
        self._replicas.log_likelihood[walkers] = np.where(jumps, at_draws, log_likelihood)

    def _log_weights(self, z: Floats, log_likelihood: Floats) -> Floats:
        dimension = z.shape[-1]
        reference = self._reference.log_density(z.reshape(1, -1, dimension)).reshape(z.shape[:-1])
        weights: Floats = log_likelihood + (log_prior(z) - reference - dimension * np.log(2 * np.pi) / 2)
        return weights
