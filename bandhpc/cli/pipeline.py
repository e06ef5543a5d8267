"""What a study asks for, as calls of the library. Everything here is collective over the whole job."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bandhpc.calibration.calibrate import calibrate
from bandhpc.calibration.refine import refine
from bandhpc.calibration.result import Result
from bandhpc.cli.inputs import EmulatorFit, Inputs, read_inputs
from bandhpc.cli.log_options import LogOptions, overriding_log_options
from bandhpc.cli.section import located
from bandhpc.cli.simulators import StudySimulator
from bandhpc.cli.study import Study, read_study
from bandhpc.cli.user_code import load_simulator
from bandhpc.core.errors import InputError
from bandhpc.core.predictor import Predictor
from bandhpc.emulation.fit import emulate
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.models.model import Model
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.log import configure_logging
from bandhpc.parallel.team import open_team
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.design import design
from bandhpc.simulation.runs import Runs
from bandhpc.simulation.simulate import simulate
from bandhpc.simulation.store import Store, runs_beside


@dataclass(frozen=True)
class Pipeline:
    study: Study
    inputs: Inputs
    simulator: BaseSimulator | None
    discrepancy: Discrepancy | None
    comm: Communicator | None

    @classmethod
    def open(
        cls, file: Path, log_flags: LogOptions, progress: str, comm: Communicator | None, *, needs_data: bool
    ) -> "Pipeline":
        configure_logging(ranks="off")  # until the study has said where the log goes
        with open_team(comm) as team:
            study = team.on_root(lambda: read_study(file, needs_data=needs_data))
            log_options = study.log | overriding_log_options(log_flags)
            configure_logging(**log_options, progress=progress, switch=study.log_switch)
            inputs = team.on_root(lambda: read_inputs(study))
            with located(file):
                simulator = (
                    load_simulator(inputs.source) if isinstance(inputs.source, StudySimulator) else None
                )
                discrepancy = inputs.discrepancy.make() if inputs.discrepancy else None
        return cls(study, inputs, simulator, discrepancy, comm)

    def calibrate(self) -> Result:
        source, data, prior, comm = self.inputs.source, self.inputs.data, self.inputs.prior, self.comm
        assert data is not None
        name, options = (
            self.study.model.name,
            {"comm": comm, "output": self.study.output, **self.study.sampler_options},
        )
        if isinstance(source, StudySimulator) and source.runs:
            with open_team(comm) as team:
                team.on_root(partial(self._refuse_outdated_result, source.runs))
            source = EmulatorFit(self.simulate(), source.components)
        with located(self.study.file):
            predictor: Predictor
            if isinstance(source, EmulatorFit):
                predictor = emulate(source.runs, data=data, components=source.components, comm=comm)
            elif isinstance(source, StudySimulator):
                assert self.simulator is not None
                if source.refinement:
                    return refine(self.simulator, prior, data, name=name, **source.refinement, **options)
                predictor = self.simulator
            else:
                predictor = source
            return calibrate(
                Model(predictor, prior, name=name, discrepancy=self.discrepancy), data, **options
            )

    def _refuse_outdated_result(self, runs: int) -> None:
        """Before any call, since new runs make a new emulator and so another problem."""
        output = self.study.output
        if output.exists() and len(Store(runs_beside(output)).read()[1]) < runs:
            raise InputError(
                f"{output} is the result of fewer than {runs} runs. Remove or rename it, and keep "
                f"{runs_beside(output).name}, whose runs will be used again."
            )

    def simulate(self, *, retry_failed: bool = False) -> Runs:
        source, data, seed = self.inputs.source, self.inputs.data, self.study.sampler_options.get("seed", 0)
        with located(self.study.file):
            if not (isinstance(source, StudySimulator) and self.simulator and source.runs):
                raise InputError(
                    'expected a model with a "simulator" or a "command", and "runs" for the size of its design.'
                )
            return simulate(
                self.simulator,
                design(self.inputs.prior, source.runs, seed=seed),
                comm=self.comm,
                output=runs_beside(self.study.output),
                x=data.x if data else None,
                seed=seed,
                retry_failed=retry_failed,
            )
