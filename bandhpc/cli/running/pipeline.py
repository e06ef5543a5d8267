"""What a study asks for, as calls of the library. Everything here is collective over the whole job."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandhpc.calibration.average import Average
from bandhpc.calibration.calibrate import calibrate
from bandhpc.calibration.methods import refuse_beside_method
from bandhpc.calibration.refine import refine
from bandhpc.calibration.result import Result
from bandhpc.cli.keys.log import LogOptions, overriding_log_options
from bandhpc.cli.keys.section import located
from bandhpc.cli.keys.simulators import StudySimulator
from bandhpc.cli.running.analysis import Analysis, try_derived
from bandhpc.cli.running.part import Part, data_of
from bandhpc.cli.running.plugins import load_method_and_moves
from bandhpc.cli.running.stamp import stamp_of
from bandhpc.cli.study.inputs import EmulatorFit, read_inputs
from bandhpc.cli.study.study_file import Study, read_study
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.models.model import Model
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.log import configure_logging
from bandhpc.parallel.stopping import stop_on
from bandhpc.parallel.team import open_team
from bandhpc.simulation.design import design
from bandhpc.simulation.runs import Runs
from bandhpc.simulation.simulate import simulate
from bandhpc.simulation.store import Store
from bandhpc.storage.workspace import resumable


@dataclass(frozen=True)
class Pipeline:
    study: Study
    data: Data | None
    parts: list[Part]
    plugins: dict[str, Any]  # for calibrate
    comm: Communicator | None

    @classmethod
    def open(
        cls, file: Path, log_flags: LogOptions, progress: str, comm: Communicator | None, *, needs_data: bool
    ) -> Pipeline:
        configure_logging(ranks="off")  # until the study has said where the log goes
        with open_team(comm) as team:
            study = team.on_root(lambda: read_study(file, needs_data=needs_data))
            log_options = study.log | overriding_log_options(log_flags)
            configure_logging(**log_options, progress=progress, switch=study.log_switch)
            inputs = team.on_root(lambda: read_inputs(study))
            with located(file):
                parts = list(map(Part.load, study.needed, inputs.models, strict=True))
                return cls(study, data_of(parts, inputs.data), parts, load_method_and_moves(study), comm)

    def calibrate(self) -> Result | Average:
        """And make the study's checks."""
        study, first, data = self.study, self.parts[0], self.data
        assert data is not None
        options = {"comm": self.comm, "output": study.output, **study.sampler_options, **self.plugins}
        source = first.inputs.source
        with located(study.file), self._resumable():
            with open_team(self.comm) as team:
                self.rehearse()
                team.on_root(self._refuse_outdated_result)
                stamp = team.on_root(lambda: stamp_of(study))  # now, as a study may be edited while it runs
            fits = {part.stated.name: fit for part in self.parts if (fit := self._fit(part))}
            result: Result | Average
            if isinstance(source, StudySimulator) and source.refinement and first.simulator:
                options |= source.refinement
                result = refine(first.simulator, first.inputs.prior, data, name=first.stated.name, **options)
                assert result.refinement is not None
                models = [first.model(result.refinement.emulator)]
            else:
                models = self._averaged(
                    [self._model(part, fits.get(part.stated.name)) for part in self.parts]
                )
                result = calibrate(models if len(models) > 1 else models[0], data, **options)
            return Analysis(study, models, fits, data, self.comm).of(result, stamp)

    def rehearse(self) -> None:
        """With stand-ins, so that a fault in a mix, a band or the options does not wait for hours of simulation."""
        study = self.study
        if study.method:
            refuse_beside_method(study.sampler_options | self.plugins, several_models=len(study.averaged) > 1)
        try_derived(study, self._averaged([part.model(part.simulator or _unfitted) for part in self.parts]))

    def simulate(self, *, retry_failed: bool = False) -> Iterator[tuple[Path, Runs]]:
        """Each model's runs, and where they are kept."""
        with located(self.study.file), self._resumable():
            if not (designed := [part for part in self.parts if part.runs]):
                raise InputError(
                    'expected a model with a "simulator" or a "command", and "runs" for the size of its design.'
                )
            for part in designed:
                yield self.study.runs_file(part.stated), self._simulate(part, retry_failed=retry_failed)

    @contextmanager
    def _resumable(self) -> Iterator[None]:
        """One workspace for all phases, and the study's limit on their time."""
        with (
            stop_on(signals=(), seconds=self.study.wall_time),
            resumable(self.comm, lambda: self.study.output),
        ):
            yield

    def _averaged(self, models: list[Model]) -> list[Model]:
        by_name = {each.name: each for each in models}
        for each in self.study.mixes:
            by_name[each.name] = each.make(by_name)
        return [by_name[name] for name in self.study.averaged]

    def _fit(self, part: Part) -> EmulatorFit | None:
        source = part.inputs.source
        if isinstance(source, StudySimulator) and source.runs:
            return EmulatorFit(self._simulate(part), source.emulator_options)
        return source if isinstance(source, EmulatorFit) else None

    def _model(self, part: Part, fit: EmulatorFit | None) -> Model:
        if fit is None:
            return part.model(part.simulator or part.inputs.source)
        with located(f'model "{part.stated.name}"') if len(self.study.models) > 1 else nullcontext():
            return part.model(part.emulate(fit.runs, data=self.data, comm=self.comm, **fit.options), fit.runs)

    def _refuse_outdated_result(self) -> None:
        """Before any call, since new runs make a new emulator and so another problem."""
        if not self.study.output.exists():
            return
        for part in self.parts:
            file = self.study.runs_file(part.stated)
            if part.runs and len(Store(file).read()[1]) < part.runs:
                raise InputError(
                    f"{self.study.output} is the result of fewer than {part.runs} runs. Remove or rename it, and "
                    f"keep {file.name}, whose runs will be used again."
                )

    def _simulate(self, part: Part, *, retry_failed: bool = False) -> Runs:
        assert part.simulator and part.runs
        seed = self.study.sampler_options.get("seed", 0)
        return simulate(
            part.simulator,
            design(part.inputs.prior, part.runs, seed=seed),
            comm=self.comm,
            output=self.study.runs_file(part.stated),
            x=self.data.x if self.data else None,
            seed=seed,
            retry_failed=retry_failed,
        )


def _unfitted(theta: Any) -> None:
    """Stands for a predictor that is yet to be made."""
