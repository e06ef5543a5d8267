"""Design, emulate, calibrate, run where it helps most, and repeat."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, ModelError
from bandhpc.core.prior import Prior
from bandhpc.emulation.box import knees_of
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.fit import fit_runs
from bandhpc.emulation.request import Focus
from bandhpc.parallel.log import quiet
from bandhpc.parallel.team import Team
from bandhpc.refinement.acquisition import Acquisition
from bandhpc.refinement.check import Check
from bandhpc.refinement.record import Refinement
from bandhpc.refinement.schedule import SETTLED, Schedule, least_design
from bandhpc.refinement.stage import (
    MOST_STRAY_EFFECT,
    PLAUSIBLE,
    POSTERIOR,
    THOROUGH,
    Sample,
    Stage,
    UnderPrior,
)
from bandhpc.simulation.campaign import Campaign
from bandhpc.simulation.design import design
from bandhpc.simulation.runs import Runs

SMALL_DOUBT = 0.08

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Refiner:
    """A stored call takes the place of the one that would be chosen, so a rerun repeats no call."""

    campaign: Campaign
    prior: Prior
    data: Data
    schedule: Schedule
    team: Team
    noisy: bool
    under_prior: UnderPrior
    # Those that the verdict will rest on. They may hold strays that ours lack.
    final_draws: Callable[[Emulator], Floats]

    @quiet("bandhpc.calibration", "bandhpc.sampling", "bandhpc.emulation", "bandhpc.simulation")
    def run(self) -> Refinement:
        schedule, runs = self.schedule, _first_runs(self.campaign, self.prior, self.schedule)
        stage, moved, strays = self._stage_of(runs, PLAUSIBLE), np.inf, runs.theta[:0]
        history: list[tuple[int, float]] = []
        while True:
            made, size = len(runs), schedule.next_batch(len(runs))
            acquisition = Acquisition(stage, runs, size, strays)
            _report(made, acquisition.doubt, moved)
            checking = not size or (
                moved < SETTLED / 2 and acquisition.doubt < SMALL_DOUBT and not len(strays)
            )
            theta = stage.posterior_draws(schedule.check) if checking else acquisition.choose(size)
            runs = self.campaign.run(self.campaign.stored_in_place_of(theta, made), start=made)
            earlier, stage = stage, self._stage_of(runs, THOROUGH if checking and size else PLAUSIBLE)
            moved, strays = stage.moved_since(earlier), runs.theta[:0]
            history.append((len(runs), moved))
            if checking:
                check = Check.of(earlier, runs, made, noisy=self.noisy)
                logger.info("The check against the simulator: %s", check)
                spent = len(runs) + schedule.check > schedule.budget
                settled = check.passed and moved < SETTLED
                if spent or (settled and not len(strays := self._strays(stage, runs))):
                    return self._record(stage, runs, history, check, acquisition.doubt)

    @cached_property
    def _focus(self) -> Focus:
        return Focus(knees_of(design(self.prior, 256)), least_design(len(self.prior)))

    def _stage_of(self, runs: Runs, likely_wanted: Sample) -> Stage:
        if runs.sd is not None and not self.noisy:
            raise InputError(
                "The simulator returns errors but takes no seed. If they are Monte Carlo errors, use "
                "takes_seed=True. If they are the model's own, add them to the data's covariance."
            )
        emulator = Emulator(fit_runs(runs, self.data, self.team, focus=self._focus), self.team)
        stage = Stage(emulator, self.prior, self.data, self.schedule.seed, self.team, self.under_prior)
        stage.draw_side_by_side(POSTERIOR, likely_wanted)
        return stage

    def _strays(self, stage: Stage, runs: Runs) -> Floats:
        found = stage.strays(stage.draws(THOROUGH), runs, MOST_STRAY_EFFECT / 3)
        return (
            found if len(found) else stage.strays(self.final_draws(stage.emulator), runs, MOST_STRAY_EFFECT)
        )

    def _record(
        self, stage: Stage, runs: Runs, history: list[tuple[int, float]], check: Check, doubt: float
    ) -> Refinement:
        calls, moves = map(np.array, zip(*history, strict=True))
        return Refinement(
            self.schedule,
            runs.theta,
            runs.outputs,
            calls,
            moves,
            check,
            doubt,
            *stage.shares_among_failures(runs),
            stage.emulator.fit,
            self.campaign.fingerprint,
        )


def _report(calls: int, doubt: float, moved: float) -> None:
    change = f", and the posterior has moved by {moved:.2g} sd" if moved < np.inf else ""
    logger.info("After %d calls the emulator's error is %.2g data sd%s", calls, doubt, change)


def _first_runs(campaign: Campaign, prior: Prior, schedule: Schedule) -> Runs:
    """A space-filling design, lengthened to make up for failed calls."""
    points, size, least = (
        design(prior, schedule.budget, seed=schedule.seed),
        schedule.initial,
        least_design(len(prior)),
    )
    while True:
        runs = campaign.run(campaign.stored_in_place_of(points[:size], 0))
        usable = size - len(runs.failures)
        if usable >= least:
            return runs
        if size >= schedule.budget - schedule.check:
            raise ModelError(
                f"Only {usable} of {size} calls succeeded, but an emulator needs {least}. The first that failed "
                f"{next(iter(runs.failures.values())).reason}. Narrow the prior, or raise the budget."
            )
        size = min(size + max(least - usable, schedule.batch), schedule.budget - schedule.check)
