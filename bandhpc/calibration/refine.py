"""`refine`: from an expensive simulator and a prior to a posterior, in few calls."""

import logging
import secrets
from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from bandhpc.calibration.checkpoints import open_run, stored_run
from bandhpc.calibration.jobs import OneModel
from bandhpc.calibration.options import Options
from bandhpc.calibration.prior_target import under_prior
from bandhpc.calibration.problem import Problem, check_size
from bandhpc.calibration.result import Result
from bandhpc.calibration.result_file import Stored
from bandhpc.calibration.resume import another_problem, given, require_unchanged
from bandhpc.calibration.solve import run_unsaved, solve
from bandhpc.core.arrays import Floats, digest, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.core.prior import Prior, PriorLike
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.screening import MOST_RUNS
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import Team
from bandhpc.refinement.loop import Refiner
from bandhpc.refinement.record import Refinement
from bandhpc.refinement.schedule import Schedule
from bandhpc.sampling.state import State
from bandhpc.sampling.verdict import DEFAULT_ESS
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.campaign import Campaign
from bandhpc.simulation.store import Store, runs_beside
from bandhpc.storage.workspace import Workspace

logger = logging.getLogger(__name__)


def refine(
    simulator: BaseSimulator | Callable[..., Any],
    prior: Prior | PriorLike,
    data: Data,
    *,
    budget: int,
    comm: Communicator | None = None,
    seed: int | None = None,
    output: PathLike | None = None,
    name: str = "model",
    initial: int | None = None,
    batch: int | None = None,
    check: int | None = None,
    ess: int = DEFAULT_ESS,
    chains: int | None = None,
    max_calls: int | None = None,
    tiles: int | None = None,
) -> Result:
    """Calibrate with at most `budget` calls of the simulator, placed where the posterior is. Collective over `comm`.

    After a design of `initial` calls, each round makes `batch` or more, until the posterior stops moving and
    `check` calls at posterior draws agree with the emulator. With `output`, every call is stored as it finishes, in
    a file beside it that ends in ".runs.h5", and is never made again. The other options are those of `calibrate`.
    """
    with open_run(comm, output) as (team, workspace):
        options = Options.checked(seed, ess, chains, max_calls, tiles)
        predictor, prior = _checked_problem(Model(simulator, prior, name=name), data)
        sizes = given({"initial": initial, "batch": batch, "check": check})
        choices = {
            key: whole_number(size, key, least=2 if key == "check" else 1) for key, size in sizes.items()
        }
        choices |= given({"seed": options.plan["seed"]})
        budget = whole_number(budget, "budget", least=1, most=MOST_RUNS)
        problem = {"parameters": list(prior.names), "prior": prior.fingerprint(), "data": data.fingerprint()}
        team.require_same(problem | choices | {"budget": budget})

        earlier = stored_run(workspace, team)
        stored = (
            _refined_result(workspace.output, earlier, problem, options) if workspace and earlier else None
        )
        refinement = stored.refinement if stored else None
        runs_file = runs_beside(workspace.output) if workspace else None
        seed = (
            choices.pop("seed") if "seed" in choices else team.on_root(lambda: _open_seed(stored, runs_file))
        )
        campaign = Campaign(
            predictor, team, parameters=prior.names, x=data.x, seed=seed, output=runs_file, size=len(data)
        )
        if workspace and refinement and refinement.fingerprint != campaign.fingerprint:
            raise another_problem(workspace.output, "the simulator")
        options = replace(options, plan=options.plan | {"seed": seed})

        final = _FinalCalibration(prior, data, name, options, team)
        if stored and refinement and (stored.converged or budget <= refinement.schedule.budget):
            return final.result(refinement, workspace, earlier)
        asked = {"seed": seed, "budget": budget, **choices}
        schedule = _schedule(campaign, problem, asked, len(prior), team.size // (predictor.ranks or 1))
        refiner = Refiner(
            campaign, prior, data, schedule, team, predictor.takes_seed, under_prior, final.draws
        )
        return final.result(refiner.run(), workspace, None)


class _FinalCalibration:
    """The loop looks at its draws before it stops. If the emulator then stays as it is, they are the result's."""

    def __init__(self, prior: Prior, data: Data, name: str, options: Options, team: Team) -> None:
        self._prior, self._data, self._name, self._options, self._team = prior, data, name, options, team
        self._rehearsed: dict[str, State] = {}  # by the emulator's fingerprint

    def draws(self, emulator: Emulator) -> Floats:
        job = self._job(emulator, None)
        state = run_unsaved(job, self._options, self._team)
        self._rehearsed = {emulator.fit.fingerprint: state}
        return job.targets[0].parameters(state.trace.z.reshape(-1, state.dimension))

    def result(self, refinement: Refinement, workspace: Workspace | None, stored: Stored | None) -> Result:
        emulator = refinement.emulator
        job, rehearsed = self._job(emulator, refinement), self._rehearsed.get(emulator.fit.fingerprint)
        return solve(job, self._options, self._team, workspace, stored, rehearsed)

    def _job(self, emulator: Emulator, refinement: Refinement | None) -> OneModel:
        posterior = Posterior(Model(emulator, self._prior, name=self._name), self._data)
        problem = replace(Problem.of_posterior(posterior, self._team), refinement=refinement)
        return OneModel(problem, self._options.limits, self._team)


def _checked_problem(model: Model, data: Data) -> tuple[BaseSimulator, Prior]:
    model = Posterior(model, data).model  # refuses names that do not match
    if not isinstance(model.predictor, BaseSimulator):
        raise InputError("refine: expected a simulator to call, but found an emulator. Use calibrate.")
    if data.counts:
        raise InputError("refine needs Gaussian errors. For counts, use simulate, emulate and calibrate.")
    if data.varies:
        raise InputError(
            "refine needs a W that does not depend on the parameters. Give each Normalisation of=, and no source a "
            "scale; or use simulate, emulate and calibrate."
        )
    check_size(model.prior)
    return model.predictor, model.prior


def _refined_result(output: Path, stored: Stored, problem: dict[str, Any], options: Options) -> Result:
    if not isinstance(stored.result, Result) or stored.result.refinement is None:
        raise another_problem(output, "the method, since that run was no refinement")
    require_unchanged(
        output, stored.result.fingerprint | stored.result.settings, problem | given(options.plan)
    )
    return stored.result


def _open_seed(stored: Result | None, runs_file: Path | None) -> int:
    """That of the stored work, if there is any."""
    earlier = Store(runs_file).notes().get("schedule") if runs_file else None
    return stored.seed if stored else int(earlier["seed"]) if earlier else secrets.randbits(32)


def _schedule(
    campaign: Campaign, problem: dict[str, Any], asked: dict[str, int], parameters: int, groups: int
) -> Schedule:
    """The same request goes on as it began, whatever the ranks now. Another takes all stored calls as its design."""
    request = digest(problem, asked)
    if campaign.notes.get("request") == request:
        schedule = Schedule(**campaign.notes["schedule"])
    else:
        schedule = Schedule.make(parameters, groups, stored=max(campaign.calls, default=-1) + 1, **asked)
        campaign.note({"request": request, "schedule": asdict(schedule)})
    logger.info("Refining with %s", ", ".join(f"{key}={value}" for key, value in asdict(schedule).items()))
    return schedule
