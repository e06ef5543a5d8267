"""Several models: ladders within each for as long as its probability warrants, and then ladders across them."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import ceil

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team
from bandhpc.sampling.joint import JointLadders, Rungs
from bandhpc.sampling.odds import Jumps, log_bayes_factors, shares_of_visits
from bandhpc.sampling.plan import DEFAULT_TILES, Plan, Purpose, stream
from bandhpc.sampling.sampler import Sampler, affordable
from bandhpc.sampling.standing import Standing
from bandhpc.sampling.state import State
from bandhpc.sampling.target import Target
from bandhpc.sampling.trace import as_chains

FIRST_SCANS = 32
MOST_SCANS = 1024
JOINT_SHARE = 0.25  # of the calls, beyond which the joint ladders run again only to settle a disagreement

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Survey:
    """An averaging between rounds."""

    plan: Plan  # whose seed is the user's
    states: tuple[State, ...]
    joint_calls: int = 0
    jumps: Jumps | None = None  # the latest
    current: bool = False  # whether no model has run since

    @property
    def calls(self) -> int:
        return self.joint_calls + sum(state.calls.total for state in self.states)


@dataclass(frozen=True)
class Averaging:
    targets: Sequence[Target]
    weights: Floats  # prior ones
    team: Team
    ess: int
    max_calls: int

    def start(self, plan: Plan, plans: Sequence[Plan]) -> Survey:
        def begin(model: int, sampler: Sampler, own: Plan) -> State:
            return sampler.start(own, self.max_calls // len(plans))

        survey = Survey(plan, tuple(self._for_each(begin, dict(enumerate(plans))).values()))
        if all(state.diagnostics.evidence.value == -np.inf for state in survey.states):
            raise InputError("Every model has a likelihood of zero, so there is nothing to average.")
        return survey

    def run(self, survey: Survey, keep: Callable[[Survey], None]) -> Survey:
        """Until the targets are met or the calls are spent. `keep` is offered the survey after each step."""
        while True:
            standing = self.standing(survey)
            wanting = [model for model in range(len(self.targets)) if standing.shortfalls(model)]
            if step := self._affordable(survey, wanting):
                keep(survey)
                survey = replace(self._advance(survey, step), current=False)
            elif scans := self._scans_wanted(survey, standing):
                keep(survey)
                # A disagreement may be the fault of either side, so both run on.
                doubted = list(standing.disagreements(survey.jumps)) if survey.current else []
                survey = self._jump(self._advance(survey, self._affordable(survey, doubted)), scans)
            else:
                return survey

    def standing(self, survey: Survey) -> Standing:
        return Standing(survey.states, self.weights, self.ess)

    def _affordable(self, survey: Survey, models: list[int]) -> dict[int, int]:
        """The calls that each may spend, for those that can pay for a round."""
        calls = (self.max_calls - survey.calls) // max(len(models), 1)
        states = survey.states
        return {
            model: calls for model in models if states[model].dimension and affordable(states[model], calls)
        }

    def _advance(self, survey: Survey, calls: dict[int, int]) -> Survey:
        def advance(model: int, sampler: Sampler, plan: Plan) -> State:
            return sampler.advance(replace(survey.states[model], plan=plan), calls[model])

        advanced = self._for_each(advance, {model: survey.states[model].plan for model in calls})
        return replace(survey, states=tuple(advanced.get(*each) for each in enumerate(survey.states)))

    def _for_each(
        self, step: Callable[[int, Sampler, Plan], State], plans: dict[int, Plan]
    ) -> dict[int, State]:
        """Where models outnumber the tiles, each goes whole to one rank, which steps its ladders as one array."""
        team, targets = self.team, self.targets
        whole = [model for model in plans if targets[model].ranks is None]
        if len(whole) < max((plan.tiles for plan in plans.values()), default=0):
            whole = []

        def alone(task: int) -> State:
            model, plan = whole[task], plans[whole[task]]
            one_tile = replace(plan, tiles=1, ladders_per_tile=plan.ladders)
            return replace(step(model, Sampler(targets[model], team.alone(), self.ess), one_tile), plan=plan)

        done = dict(zip(whole, team.farm(alone, len(whole), label="Models") if whole else [], strict=True))
        return {
            model: done.get(model) or step(model, Sampler(targets[model], team, self.ess), plan)
            for model, plan in plans.items()
        }

    def _scans_wanted(self, survey: Survey, standing: Standing) -> int:
        if len(standing.possible) < 2:
            return 0
        jumps = survey.jumps
        if jumps is None or not survey.current:
            return jumps.scans if jumps else FIRST_SCANS
        cheap = survey.joint_calls < JOINT_SHARE * survey.calls / 2
        again = standing.disagreements(jumps) or (cheap and standing.unchecked(jumps))
        return 2 * jumps.scans if again and jumps.scans < MOST_SCANS and survey.calls < self.max_calls else 0

    def _jump(self, survey: Survey, scans: int) -> Survey:
        standing, plan = self.standing(survey), survey.plan
        models, logs = np.array(standing.to_visit()), standing.probabilities.logs
        states, shares = [survey.states[model] for model in models], shares_of_visits(logs[models])
        rungs = Rungs.of(states, shares)
        ladders = JointLadders(
            [self.targets[model] for model in models.tolist()],
            [state.settings for state in states],
            rungs,
            shares,
            self.team,
            ladders=plan.chains * ceil(max(DEFAULT_TILES, len(models) / 2) / plan.chains),
            tiles=plan.tiles,
            rng=stream(plan.seed, Purpose.JUMP, survey.joint_calls),
        )
        ladders.fill(states)
        visits, best = ladders.run(scans), int(logs[models].argmax())
        found = np.tile([[np.nan], [np.inf], [0.0]], len(logs))
        found[:, models] = *log_bayes_factors(visits, rungs.offsets[:, -1], best), shares
        raw_index = models[as_chains(visits.models, plan.chains)]
        jumps = Jumps(
            found[0], found[1], int(models[best]), raw_index, found[2], visits.chances.mean(), scans
        )
        logger.info("Jumps between models: %d scans, %.0f%% accepted", scans, 100 * jumps.acceptance)
        return replace(
            survey, joint_calls=survey.joint_calls + ladders.calls.total, jumps=jumps, current=True
        )
