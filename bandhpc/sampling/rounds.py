"""A round of non-reversible parallel tempering. Ladders are independent, so ranks meet only at its end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from math import ceil

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, Integers
from bandhpc.parallel.progress import Progress
from bandhpc.parallel.team import Team
from bandhpc.sampling.bundle import Bundle, bundles
from bandhpc.sampling.plan import Plan, Purpose
from bandhpc.sampling.reference_fit import MOST_POINTS
from bandhpc.sampling.replicas import Replicas, rows_of_slots
from bandhpc.sampling.schedule import Round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.streams import accepted
from bandhpc.sampling.target import Calls, Target
from bandhpc.sampling.trace import Trace

SCANS_A_BLOCK = 32  # independent draws are evaluated this many scans ahead, in one batch
WALKERS_A_DRAW = 5
SCANS_AN_OWN_MOVE = 3
FULLY_VISITED_LADDERS = 16


@dataclass(frozen=True)
class RoundRecord:
    replicas: Replicas
    trace: Trace
    visited: Floats  # (scan, slot, ladder, d): enough of every slot's draws to fit references to
    at_visited: Floats  # their ln L
    tallies: Floats  # of each tile's moves, for each slot but the prior's
    calls: Calls


def calls_a_scan(slots: int, rungs: int) -> int:
    """For one ladder, whose `rungs` lie above beta = 0."""
    return slots + ceil((slots - rungs) / WALKERS_A_DRAW)


def scans_to_visit(recorded: range, ladders: int) -> range:
    """Neighbouring scans tell much the same, so a plan with more ladders takes fewer of each one's."""
    wanted = min(MOST_POINTS, FULLY_VISITED_LADDERS * len(recorded))
    return recorded[:: -ceil(len(recorded) / ceil(wanted / ladders))]


def run_round(
    target: Target, plan: Plan, team: Team, settings: Settings, replicas: Replicas, round_: Round, stride: int
) -> RoundRecord:
    label = f"{target.label}Round {round_.number} ({'sampling' if round_.tuned_on else 'tuning'})"
    work = bundles(target, plan, team)
    visits = scans_to_visit(range(max(round_.start, 0), round_.stop), plan.ladders)
    with Progress(
        team, label, len(work[team.group.index :: team.group.count]) * len(round_.scans)
    ) as progress:

        def after_scan() -> None:
            team.safe_point()
            progress.advance()

        def run_tiles(tiles: range) -> RoundRecord:
            bundle = Bundle(target, plan, tiles, Purpose.ROUND, round_.number)
            own = replicas.take(slice(None), bundle.ladders)
            return Scanner(bundle, settings, own).run(round_, stride, visits, after_scan)

        parts = team.map(run_tiles, work)
    return RoundRecord(
        Replicas.joined([part.replicas for part in parts]),
        Trace.side_by_side([part.trace for part in parts]),
        np.concatenate([part.visited for part in parts], axis=2),
        np.concatenate([part.at_visited for part in parts], axis=2),
        np.concatenate([part.tallies for part in parts]),
        sum((part.calls for part in parts), Calls()),
    )


class Scanner:
    """Steps a bundle's ladders in place."""

    def __init__(self, bundle: Bundle, settings: Settings, replicas: Replicas) -> None:
        self._bundle, self._replicas = bundle, replicas
        slots, self._ladders = replicas.log_likelihood.shape
        self._width = self._ladders // bundle.tiles
        self._cold = len(settings.betas)  # the first cold slot
        self._walkers = slots - self._cold
        self._draws = calls_a_scan(slots, self._cold) - slots
        self._gaps = np.diff(settings.betas, prepend=0.0)[:, None]
        self._reference = settings.references.take(np.full(bundle.tiles, -1))
        self._mover = bundle.mover(settings.take(rows_of_slots(self._cold, slots)))
        self._unmoved = np.arange(slots * self._ladders).reshape(slots, -1)

    def run(self, round_: Round, stride: int, visits: range, after_scan: Callable[[], None]) -> RoundRecord:
        z, log_likelihood, from_prior = self._replicas.arrays()
        moving, at_moving = self._in_tiles(z[1:]), self._in_tiles(log_likelihood[1:])
        kept, visited, trips = [], [], 0
        for scan, hot, cold in self._independent_draws(round_.scans):
            self._mover.step(moving, at_moving, scan, self._bundle.rng)
            if scan % SCANS_AN_OWN_MOVE == 0:
                self._bundle.make_own_moves(self._mover, moving, at_moving)
            (z[0], log_likelihood[0]), from_prior[0] = hot, True
            trips += self._swap(self._cold + scan % self._walkers)
            self._jump(self._cold + (scan - np.arange(1, self._draws + 1)) % self._walkers, *cold)
            if scan >= 0 and (scan + 1) % stride == 0:
                kept.append((z[self._cold :].copy(), log_likelihood.copy(), cold[2]))
            if scan in visits:
                visited.append((z.copy(), log_likelihood.copy()))
            after_scan()

        cold_z, kept_log_likelihood, draw_weights = (np.array(each) for each in zip(*kept, strict=True))
        walker_weights = self._log_weights(cold_z, kept_log_likelihood[:, self._cold :])
        scans = round_.stop - max(round_.start, 0)
        trace = Trace(cold_z, kept_log_likelihood, walker_weights, draw_weights, scans, stride, trips)
        tallies = self._bundle.tallies(self._mover)
        visited_z, at_visited = (np.array(each) for each in zip(*visited, strict=True))
        return RoundRecord(self._replicas, trace, visited_z, at_visited, tallies, self._bundle.counted.calls)

    def _independent_draws(
        self, scans: range
    ) -> Iterator[tuple[int, tuple[Floats, Floats], tuple[Floats, Floats, Floats]]]:
        """For each scan: draws from the prior with their ln L, and from the cold reference with ln L and weight."""
        bundle, dimension = self._bundle, self._reference.dimension
        for start in range(0, len(scans), SCANS_A_BLOCK):
            block = scans[start : start + SCANS_A_BLOCK]
            self._mover.look_ahead(block, self._width, bundle.rng)
            z = np.concatenate(
                [
                    bundle.rng.standard_normal((bundle.tiles, len(block) * self._width, dimension)),
                    self._reference.draw(len(block) * self._draws * self._width, bundle.rng),
                ],
                axis=1,
            )
            both = (self._by_ladder(each) for each in (z, bundle.likelihood(z)))
            (hot, cold), (at_hot, at_cold) = (
                (each[: len(block)], each[len(block) :].reshape(len(block), -1, *each.shape[1:]))
                for each in both
            )
            weights = self._log_weights(cold, at_cold)
            yield from zip(
                block, zip(hot, at_hot, strict=True), zip(cold, at_cold, weights, strict=True), strict=True
            )

    def _swap(self, walker: int) -> int:
        """Even swaps and then odd ones, with this walker as the cold rung. Returns the round trips completed."""
        z, log_likelihood, from_prior = self._replicas.arrays()
        slots = np.append(np.arange(self._cold), walker)
        sources, flat = self._unmoved[slots], log_likelihood.ravel()
        for parity in (0, 1):
            hotter, colder = sources[parity:-1:2], sources[parity + 1 :: 2]
            swaps = self._accepted(self._gaps[parity::2] * (flat[hotter] - flat[colder]))
            hotter[...], colder[...] = np.where(swaps, colder, hotter), np.where(swaps, hotter, colder)
        z[slots], log_likelihood[slots] = z.reshape(len(flat), -1)[sources], flat[sources]
        from_prior[slots] = from_prior.ravel()[sources]
        trips = int(np.count_nonzero(from_prior[walker]))
        from_prior[walker] = False
        return trips

    def _jump(self, walkers: Integers, draws: Floats, at_draws: Floats, log_weights: Floats) -> None:
        """Offer draws from the reference to these walkers, which lets them change modes without the ladder."""
        z, log_likelihood = self._replicas.z[walkers], self._replicas.log_likelihood[walkers]
        jumps = self._accepted(log_weights - self._log_weights(z, log_likelihood))
        self._replicas.z[walkers] = np.where(jumps[..., None], draws, z)
        self._replicas.log_likelihood[walkers] = np.where(jumps, at_draws, log_likelihood)

    def _log_weights(self, z: Floats, log_likelihood: Floats) -> Floats:
        """At points (..., ladder, d)."""
        tiles, dimension = self._bundle.tiles, z.shape[-1]
        by_tile = z.reshape(-1, tiles, self._width, dimension).swapaxes(0, 1).copy()
        over = self._reference.log_prior_over(by_tile.reshape(tiles, -1, dimension))
        return log_likelihood + self._by_ladder(over).reshape(log_likelihood.shape)

    def _accepted(self, log_ratios: Floats) -> Booleans:
        return accepted(self._in_tiles(log_ratios), self._bundle.rng).reshape(log_ratios.shape)

    def _in_tiles(self, array: Floats) -> Floats:
        """A view of (slot, ladder, ...) in the bundle's shape."""
        return array.reshape(len(array) * self._bundle.tiles, self._width, *array.shape[2:])

    def _by_ladder(self, array: Floats) -> Floats:
        """(tile, n x a tile's ladders, ...) as (n, ladder, ...)."""
        rest = array.shape[2:]
        return (
            array.reshape(len(array), -1, self._width, *rest).swapaxes(0, 1).reshape(-1, self._ladders, *rest)
        )
