"""The two ways from a host to the engine: by its own description, or by a study file. Both are collective."""

from pathlib import Path
from typing import Any

from bandhpc.calibration.average import Average
from bandhpc.calibration.calibrate import calibrate
from bandhpc.calibration.refine import refine
from bandhpc.calibration.result import Result
from bandhpc.capi.description import Description
from bandhpc.capi.host_simulator import SIMULATOR_OPTIONS, HostSimulator
from bandhpc.cli.keys.simulators import REFINE_OPTIONS
from bandhpc.cli.running.log_choices import keeping_log_choices
from bandhpc.cli.running.pipeline import Pipeline
from bandhpc.cli.study.user_code import hosting
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.models.model import Model
from bandhpc.parallel.launch import Communicator


def run_described(problem: Description, comm: Communicator) -> Result:
    function, prior, data, options = problem.function, problem.prior, problem.data, dict(problem.options)
    if function is None or not prior or data is None:
        missing = "set_simulator" if function is None else "set_data" if prior else "add_parameter"
        raise InputError(f"Call bandhpc_{missing} before bandhpc_calibrate.")
    refines = "budget" in options
    for key in ("on_failure", "matrix_ranks") if refines else REFINE_OPTIONS:
        if key in options:
            raise InputError(
                f'The option "{key}" has no meaning {"beside" if refines else "without"} "budget".'
            )

    simulator = HostSimulator(
        function, {key: options.pop(key) for key in SIMULATOR_OPTIONS if key in options}
    )
    name = options.pop("name", "model")
    if refines:
        return refine(simulator, prior, data, name=name, comm=comm, **options)
    return calibrate(Model(simulator, prior, name=name), data, comm=comm, **options)


def run_study(file: Path, problem: Description, comm: Communicator) -> Result | Average:
    if stated := [*problem.prior, *(["data"] if problem.data else []), *problem.options]:
        raise InputError(f"{file} states the whole problem, so {quoted(stated)} must not be set beside it.")
    function, simulators = problem.function, []

    def stand_in(options: dict[str, Any]) -> HostSimulator:
        assert function is not None
        simulators.append(HostSimulator(function, options))
        return simulators[-1]

    with hosting(stand_in if function else None), keeping_log_choices():
        pipeline = Pipeline.open(file, {}, "auto", comm, needs_data=True)
        if function and not simulators:
            raise InputError(f'{file}: the host has set a simulator, but no model says simulator = "host".')
        return pipeline.calibrate()
