"""Tempered ladders that move over (model index, z).

On a rung, model k has the density prior x L^beta x exp(offset), with a beta from its own tuned ladder. The
offsets are frozen, and cancel its evidence there, so that each model gets a chosen share of the visits however
improbable it is. Jumps and swaps both use that whole density.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from math import ceil

import numpy as np

from bandhpc.core.arrays import Floats, Integers
from bandhpc.parallel.progress import report
from bandhpc.parallel.team import Team
from bandhpc.sampling.evidence import along_ladder
from bandhpc.sampling.jumps import jump, other_models
from bandhpc.sampling.moves import Mover
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.state import State
from bandhpc.sampling.streams import accepted
from bandhpc.sampling.target import Calls, CountedLikelihood, Target

WALKERS = 8  # at the cold end of each ladder


@dataclass(frozen=True)
class Rungs:
    """Arrays over (model, rung). Rung 0 is the prior's."""

    rows: Integers  # in the model's own settings, or -1
    betas: Floats
    offsets: Floats

    @classmethod
    def of(cls, states: Sequence[State], shares: Floats) -> Rungs:
        """Each model's ladder, stretched to the length of the longest."""
        count, parts = max(len(state.settings.betas) for state in states), []
        for state, share in zip(states, shares, strict=True):
            own, found = np.append(0.0, state.settings.betas), state.diagnostics
            rungs = -(-np.arange(count + 1) * (len(own) - 1) // count)
            normalisations = along_ladder(own[rungs], found.betas, state.trace, found.evidence.value)
            parts.append((rungs - 1, own[rungs], np.log(share) - normalisations))
        return cls(*map(np.array, zip(*parts, strict=True)))

    def log_density(self, rungs: Integers, models: Integers, log_likelihood: Floats) -> Floats:
        """Without the prior."""
        tempered = self.betas[models, rungs] * np.where(rungs > 0, log_likelihood, 0.0)
        densities: Floats = tempered + self.offsets[models, rungs]
        return densities


@dataclass(frozen=True)
class Visits:
    """Of the cold walkers, as arrays over (scan, walker, ladder)."""

    models: Integers  # before the jump
    offered: Integers
    chances: Floats  # that the jump is accepted


class JointLadders:
    """Arrays run over (slot, ladder), flattened. Every rank holds them all, and the likelihoods are shared out."""

    def __init__(
        self,
        targets: Sequence[Target],
        settings: Sequence[Settings],
        rungs: Rungs,
        shares: Floats,
        team: Team,
        *,
        ladders: int,
        tiles: int,
        rng: np.random.Generator,
    ) -> None:
        self._targets, self._settings, self._rungs, self._shares = targets, settings, rungs, shares
        self._team, self._ladders, self._tiles, self._rng = team, ladders, tiles, rng
        self._cold = rungs.rows.shape[1] - 1
        self.rung = np.minimum(np.arange(self._cold + WALKERS), self._cold).repeat(ladders)
        self.models = np.zeros(len(self.rung), dtype=np.int64)
        self.z = np.zeros((len(self.rung), max(target.dimension for target in targets)))
        self.log_likelihood, self.calls = np.zeros(len(self.rung)), Calls()

    def fill(self, states: Sequence[State]) -> None:
        """Start from the models' own replicas, which are in equilibrium already."""
        self.models[:] = self._draw_models(len(self.models))
        for model, state in enumerate(states):
            own, (slots, ladders) = np.flatnonzero(self.models == model), state.replicas.log_likelihood.shape
            slot, cold = self._rungs.rows[model, self.rung[own]] + 1, len(state.settings.betas)
            slot = np.where(slot == cold, self._rng.integers(cold, slots, len(own)), slot)
            chosen = slot, self._rng.integers(ladders, size=len(own))
            self.z[own, : state.dimension] = state.replicas.z[chosen]
            self.log_likelihood[own] = state.replicas.log_likelihood[chosen]

    def run(self, scans: int) -> Visits:
        """A scan is a jump, a move within the model, and swaps."""
        records = []
        for scan in range(scans):
            records.append([each[-WALKERS * self._ladders :].reshape(WALKERS, -1) for each in self.jump()])
            self.move(scan)
            self.swap(scan)
            report("Jumps between models", f"scan {scan + 1} of {scans}")
        return Visits(*map(np.array, zip(*records, strict=True)))

    def jump(self) -> tuple[Integers, Integers, Floats]:
        """The hot end draws from the priors afresh. Returns each replica's model, the one offered, and the chance."""
        hot, rng, before = self._ladders, self._rng, self.models.copy()
        others, log_ratios = other_models(self._shares, before, rng)
        references, rows = [each.references for each in self._settings], self._rungs.rows[:, self.rung[hot:]]
        moved, log_jacobians = jump(references, rows, before[hot:], others[hot:], self.z[hot:], rng)
        others[:hot], moved = (
            self._draw_models(hot),
            np.vstack([rng.standard_normal(self.z[:hot].shape), moved]),
        )

        def evaluate(model: int, own: Integers, likelihood: CountedLikelihood) -> Floats:
            return likelihood(moved[own, : self._targets[model].dimension])

        proposed = np.empty(len(others))
        for _, own, values in self._by_model(evaluate, others, np.arange(len(others))):
            proposed[own] = values
        density = partial(self._rungs.log_density, self.rung)
        log_ratios += density(others, proposed) - density(before, self.log_likelihood)
        log_ratios[hot:] += log_jacobians
        log_ratios[:hot] = np.inf
        moves = accepted(log_ratios, rng)
        self.models[moves], self.z[moves], self.log_likelihood[moves] = (
            others[moves],
            moved[moves],
            proposed[moves],
        )
        return before, others, np.exp(np.minimum(log_ratios, 0.0))

    def move(self, scan: int) -> None:
        """The cold walkers move at every scan. The warm ones buy less, and move at every fourth."""
        key, dimensions = int(self._rng.integers(2**63)), np.array([each.dimension for each in self._targets])

        def step(model: int, own: Integers, likelihood: CountedLikelihood) -> tuple[Floats, Floats]:
            settings = self._settings[model].take(self._rungs.rows[model, self.rung[own]])
            z, values = self.z[own, None, : dimensions[model]], self.log_likelihood[own, None]
            force = self._targets[model].force
            mover = Mover(settings, likelihood, force.gradient if force else None)
            mover.step(z, values, scan, np.random.default_rng([key, own[0]]))
            return z[:, 0], values[:, 0]

        moving = (self.rung >= (self._cold if scan % 4 else 1)) & (dimensions[self.models] > 0)
        for model, own, (z, values) in self._by_model(step, self.models, np.flatnonzero(moving)):
            self.z[own, : dimensions[model]], self.log_likelihood[own] = z, values

    def swap(self, scan: int) -> None:
        """Even swaps and then odd ones. The cold walkers take turns."""
        slots = np.append(np.arange(self._cold), self._cold + scan % WALKERS)
        places = np.arange(len(self.rung)).reshape(-1, self._ladders)[slots]

        def density(at: Integers, of: Integers) -> Floats:
            return self._rungs.log_density(self.rung[at], self.models[of], self.log_likelihood[of])

        for parity in (0, 1):
            hotter, colder = places[parity:-1:2].ravel(), places[parity + 1 :: 2].ravel()
            staying = density(hotter, hotter) + density(colder, colder)
            swaps = accepted(density(hotter, colder) + density(colder, hotter) - staying, self._rng)
            hotter, colder = hotter[swaps], colder[swaps]
            for array in (self.models, self.z, self.log_likelihood):
                array[hotter], array[colder] = array[colder], array[hotter]

    def _draw_models(self, count: int) -> Integers:
        return self._rng.choice(len(self._shares), count, p=self._shares)

    def _by_model[Value](
        self, work: Callable[[int, Integers, CountedLikelihood], Value], models: Integers, replicas: Integers
    ) -> list[tuple[int, Integers, Value]]:
        """`work` on batches of these replicas that are each of one model, in the groups of ranks that it needs."""
        tasks: dict[int | None, list[tuple[int, Integers]]] = {}
        for model in np.unique(models[replicas]).tolist():
            own, target = replicas[models[replicas] == model], self._targets[model]
            batches = target.batches(len(own), ceil(self._tiles * len(own) / len(replicas)))
            tasks.setdefault(target.ranks, []).extend((model, part) for part in np.array_split(own, batches))

        def counted(task: tuple[int, Integers]) -> tuple[Value, Calls]:
            likelihood = CountedLikelihood(self._targets[task[0]])
            return work(*task, likelihood), likelihood.calls

        results = []
        for ranks, alike in tasks.items():
            with self._team.in_groups(ranks):
                for task, (value, calls) in zip(alike, self._team.map(counted, alike), strict=True):
                    results.append((*task, value))
                    self.calls += calls
        return results
