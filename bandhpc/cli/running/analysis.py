"""Makes the checks that a study asks for, and stores them with its result."""

import logging
import re
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.analysis.closure import closure, without_runs
from bandhpc.analysis.derived import derived_band, functions_of, over_prior
from bandhpc.analysis.findings import TITLES, Check, finding_of, key_of
from bandhpc.analysis.optimum import find_map
from bandhpc.analysis.sensitivity import sensitivity
from bandhpc.analysis.tension import tension
from bandhpc.calibration.average import Average
from bandhpc.calibration.finding import Finding
from bandhpc.calibration.result import Result
from bandhpc.calibration.result_file import read_stored, write_stored
from bandhpc.cli.keys.analysis import Stated, StudyDerived
from bandhpc.cli.running.stamp import SETTING, Stamp
from bandhpc.cli.study.inputs import EmulatorFit
from bandhpc.cli.study.study_file import Study
from bandhpc.cli.study.user_code import load_function
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, ModelError
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.team import Team, open_team
from bandhpc.sampling.standing import MAJOR
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.simulator import Simulator

CHEAP_SIZE = 500  # of the data, for a covariance to be factored at each of the tension's draws unasked
TRIAL_DRAWS = 64
WORK_PER_WRITE = 4  # times as long as a write takes

logger = logging.getLogger(__name__)


def try_derived(study: Study, models: Sequence[Model]) -> None:
    """Over the prior, so that a fault does not wait for the end of the run."""
    for each in study.analysis.derived:
        try:
            functions = functions_of(models, _quantity(each), each.x, each.name, each.x_name)
            for model in models:
                over_prior(model, functions[model.name], TRIAL_DRAWS, np.random.default_rng(0))
        except InputError as error:
            raise InputError(f'derived "{each.name}": {error}') from None


@dataclass(frozen=True)
class Analysis:
    """Collective. `fits` are what the models' emulators were made from, by name."""

    study: Study
    models: Sequence[Model]
    fits: dict[str, EmulatorFit]
    data: Data
    comm: Communicator | None

    def of(self, result: Result | Average, stamp: Stamp) -> Result | Average:
        """With just the checks that are asked for. They are stored as they are made, and are not made again.

        The study's `stamp` goes in last, when the result is all that the study asks for.
        """
        with open_team(self.comm) as team:
            file = _ResultFile(self.study.output, result, team)
            bands = team.on_root(lambda: self._bands(result))
            others = {key: each for key, each in result.checks.items() if key in TITLES}
            result = replace(result, checks=others | bands)
            for model in self.models:
                wanted = self._wanted(result, model)
                own = self._still_valid(_own(result, model.name), wanted)
                for kind in [kind for kind in wanted if kind not in own.checks]:
                    file.offer(_with_own(result, own))
                    own = replace(
                        own, checks=own.checks | {kind: self._finding(kind, wanted[kind], own, model)}
                    )
                result = _with_own(result, own)
            result = replace(result, settings=result.settings | {SETTING: stamp})
            file.offer(result, final=True)
            return result

    def _still_valid(self, result: Result, wanted: dict[str, dict[str, int]]) -> Result:
        """Without the checks that are no longer asked for in the same way."""
        kept = {
            key: each
            for key, each in result.checks.items()
            if key not in TITLES or (key in wanted and each.request == repr(wanted[key]))
        }
        # Groups are no part of the problem, so they may have been changed since the run.
        if (groups := self.data.groups or ()) != result.backdrop.groups:
            kept.pop("tension", None)
        return replace(result, checks=kept, backdrop=replace(result.backdrop, groups=groups))

    def _bands(self, result: Result | Average) -> dict[str, Finding]:
        models = self.models if isinstance(result, Average) else self.models[0]
        bands = (
            derived_band(result, models, _quantity(each), x=each.x, name=each.name, x_name=each.x_name)
            for each in self.study.analysis.derived
        )
        return {key_of(each): each for each in map(finding_of, bands)}

    def _wanted(self, result: Result | Average, model: Model) -> dict[str, dict[str, int]]:
        if isinstance(result, Average) and not result.model_probabilities[model.name] > MAJOR:
            return {}
        asked = self.study.analysis
        return ({"tension": {}} if asked.tension_if_cheap and self._cheap(model) else {}) | asked.checks

    def _cheap(self, model: Model) -> bool:
        if len(self.data) > CHEAP_SIZE:
            return False
        posterior = Posterior(model, self.data)
        predictors = [observer.model.predictor for observer, _ in posterior.model.parts(posterior.observer)]
        # A plain function that the sampler has called thousands of times can be called a few more.
        dear = any(
            isinstance(each, BaseSimulator) and (type(each) is not Simulator or each.ranks)
            for each in predictors
        )
        return not dear and not posterior.law

    def _finding(self, kind: str, options: dict[str, int], result: Result, model: Model) -> Finding:
        logger.info('%s of "%s"', TITLES[kind], model.name)
        try:
            found = finding_of(self._check(kind, options, result, model))
        except (InputError, ModelError) as error:
            reason = re.sub(r"^rank \d+: ", "", str(error))  # so that the result is the same on any ranks
            found = Finding(kind, TITLES[kind], f"not made. {reason}", alarming=True)
        return replace(found, request=repr(options))

    def _check(self, kind: str, options: dict[str, int], result: Result, model: Model) -> Check:
        if kind == "tension":
            return tension(result, model, self.data, comm=self.comm, **options)
        keywords: dict[str, Any] = {"comm": self.comm, "seed": result.seed, **options}
        if kind == "map":
            return find_map(model, self.data, **keywords)
        if kind == "sensitivity":
            return sensitivity(model, self.data, **keywords)
        if (fit := self.fits.get(model.name)) is None:
            raise without_runs(model)
        return closure(fit.runs, model.prior, self.data, **keywords, **fit.options)


class _ResultFile:
    """The file is written whole. So quick checks are stored together, or many models would cost their square."""

    def __init__(self, path: Path, stored: Result | Average, team: Team) -> None:
        self._path, self._contents, self._team, self._due = path, _contents(stored), team, -np.inf

    def offer(self, result: Result | Average, *, final: bool = False) -> None:
        """Collective."""
        self._team.on_root(lambda: self._write(result, final=final))

    def _write(self, result: Result | Average, *, final: bool) -> None:
        began = time.monotonic()
        if (final or began >= self._due) and (contents := _contents(result)) != self._contents:
            write_stored(self._path, replace(read_stored(self._path), result=result))
            self._contents, self._due = contents, began + WORK_PER_WRITE * (time.monotonic() - began)


def _own(result: Result | Average, name: str) -> Result:
    """One model's result."""
    return result.models[name] if isinstance(result, Average) else result


def _with_own(result: Result | Average, own: Result) -> Result | Average:
    return replace(result, models=result.models | {own.name: own}) if isinstance(result, Average) else own


def _contents(result: Result | Average) -> object:
    inner = (
        list(map(_contents, result.models.values()))
        if isinstance(result, Average)
        else result.backdrop.groups
    )
    return (
        {key: each.fingerprint() for key, each in result.checks.items()},
        inner,
        result.settings.get(SETTING),
    )


def _quantity(derived: StudyDerived) -> Any:
    def loaded(stated: Stated) -> Any:
        return stated if isinstance(stated, str) else load_function(stated)

    quantity = derived.quantity
    return (
        {name: loaded(each) for name, each in quantity.items()}
        if isinstance(quantity, dict)
        else loaded(quantity)
    )
