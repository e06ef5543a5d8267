"""Design, emulate, calibrate, run where it helps most, and repeat."""

import logging
from collections.abc import Callable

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
from bandhpc.refinement.stage import MOST_STRAY_EFFECT, Stage, UnderPrior
from bandhpc.simulation.campaign import Campaign
from bandhpc.simulation.design import design
from bandhpc.simulation.runs import Runs

SMALL_DOUBT = 0.08

logger = logging.getLogger(__name__)


def run_refinement(
    campaign: Campaign,
    prior: Prior,
    data: Data,
    schedule: Schedule,
    team: Team,
    *,
    noisy: bool,
    under_prior: UnderPrior,
    final_draws: Callable[[Emulator], Floats],
) -> Refinement:
    """A stored call takes the place of the one that would be chosen, so a rerun repeats no call.

    `final_draws` gives those that the verdict will rest on, since they may hold strays that ours lack.
    """
    focus = Focus(knees_of(design(prior, 256)), least_design(len(prior)))

    def run(theta: Floats, start: int) -> Runs:
        return campaign.run(campaign.stored_in_place_of(theta, start), start=start)

    def stage_of(runs: Runs) -> Stage:
        if runs.sd is not None and not noisy:
            raise InputError(
                "The simulator returns errors but takes no seed. If they are Monte Carlo errors, use "
                "takes_seed=True. If they are the model's own, add them to the data's covariance."
            )
        return Stage(
            Emulator(fit_runs(runs, data, team, focus=focus), team),
            prior,
            data,
            schedule.seed,
            team,
            under_prior,
        )

    with quiet("bandhpc.calibration", "bandhpc.sampling", "bandhpc.emulation", "bandhpc.simulation"):
        runs = _first_runs(campaign, prior, schedule)
        stage, moved = stage_of(runs), np.inf
        history: list[tuple[int, float]] = []
        strays = none = runs.theta[:0]
        while True:
            made, size = len(runs), schedule.next_batch(len(runs))
            acquisition = Acquisition(stage, runs, size, strays)
            checking = not size or (
                moved < SETTLED / 2 and acquisition.doubt < SMALL_DOUBT and not len(strays)
            )
            change = f", and the posterior has moved by {moved:.2g} sd" if history else ""
            logger.info(
                "After %d calls the emulator's error is %.2g data sd%s", made, acquisition.doubt, change
            )
            runs = run(stage.posterior_draws(schedule.check) if checking else acquisition.choose(size), made)
            earlier, stage = stage, stage_of(runs)
            moved = stage.moved_since(earlier)
            history.append((len(runs), moved))
            strays = none
            if checking:
                check = Check.of(earlier, runs, made, noisy=noisy)
                logger.info("The check against the simulator: %s", check)
                if len(runs) + schedule.check > schedule.budget:
                    break
                if check.passed and moved < SETTLED:
                    strays = stage.strays(stage.thorough, runs, MOST_STRAY_EFFECT / 3)
                    if not len(strays):
                        strays = stage.strays(final_draws(stage.emulator), runs, MOST_STRAY_EFFECT)
                    if not len(strays):
                        break
    calls, moves = map(np.array, zip(*history, strict=True))
    return Refinement(
        schedule,
        runs.theta,
        runs.outputs,
        calls,
        moves,
        check,
        acquisition.doubt,
        *stage.shares_among_failures(runs),
        stage.emulator.fit,
        campaign.fingerprint,
    )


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
