"""Each feature through each interface that has it.

An entry prepares its inputs off the clock, from a problem and a scratch folder, and returns the work to time. A
study has no command for a fit or a check alone, so its closure and Sobol's indices include a calibration.
"""

import io
import shutil
import warnings
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from types import SimpleNamespace
from typing import Any

import numpy as np
from sizes_problem import NOISE, Problem

import bandhpc as bh
from bandhpc import surmise
from bandhpc.cli.exit_codes import Exit
from bandhpc.cli.main import main

Work = Callable[
    ..., Any
]  # whose value has `converged`, if it comes to a verdict. From Python it may take `comm=`
Entry = Callable[[Problem, Path], Work]

CLOSURE_TESTS = 4
SOBOL_POINTS = 4  # for each of the problem's draws
TABLES = 'design = "design.csv"\noutputs = "outputs.csv"'
# The sizes that bear on each feature.
CALIBRATION = ("observables", "parameters", "draws")
FACTORS = {
    "simulate": ("runs", "observables", "parameters"),
    "emulate": ("runs", "observables", "parameters"),
    "direct": CALIBRATION,
    "emulated": ("runs", *CALIBRATION),
    "discrepancy": CALIBRATION,
    "average": ("models", *CALIBRATION),
    "mix": ("models", *CALIBRATION),
    "refine": ("runs", *CALIBRATION),
    "predict": CALIBRATION,
    "closure": ("runs", *CALIBRATION),
    "sobol": ("runs", *CALIBRATION),
    "report": CALIBRATION,
    "load": CALIBRATION,
}

_KEPT = TemporaryDirectory()


@cache
def _emulated(problem: Problem) -> bh.Model:
    return bh.Model(bh.emulate(problem.table, data=problem.data), problem.prior)


@cache
def _stored(problem: Problem) -> Path:
    file = Path(_KEPT.name) / f"{hash(problem)}.nc"
    bh.calibrate(problem.model(), problem.data, seed=1, ess=problem.draws, output=file)
    return file


def _calibration(problem: Problem, model: bh.Model | list[bh.Model]) -> Work:
    return partial(bh.calibrate, model, problem.data, seed=1, ess=problem.draws)


def _fit_and_calibration(problem: Problem, comm: Any = None) -> bh.Result:
    model = bh.Model(bh.emulate(problem.table, data=problem.data, comm=comm), problem.prior)
    return _calibration(problem, model)(comm=comm)


PYTHON: dict[str, Entry] = {
    "simulate": lambda p, folder: partial(
        bh.simulate, p.simulator(), bh.design(p.prior, p.runs), output=folder / "runs.h5"
    ),
    "emulate": lambda p, _: partial(bh.emulate, p.table, data=p.data),
    "direct": lambda p, _: _calibration(p, p.model()),
    "emulated": lambda p, _: partial(_fit_and_calibration, p),
    "discrepancy": lambda p, _: _calibration(p, p.model(discrepancy=bh.GPDiscrepancy())),
    "average": lambda p, _: _calibration(p, p.variants()),
    "mix": lambda p, _: _calibration(p, bh.mix(p.variants(), weights="constant")),
    "refine": lambda p, _: partial(
        bh.refine, p.simulator(), p.prior, p.data, budget=p.runs, seed=1, ess=p.draws
    ),
    "predict": lambda p, _: partial(bh.predict, bh.load(_stored(p)), p.model(), p.data, draws=p.draws),
    "closure": lambda p, _: partial(
        bh.closure, p.table, p.prior, p.data, tests=CLOSURE_TESTS, ess=p.draws // 5
    ),
    "sobol": lambda p, _: partial(bh.sensitivity, _emulated(p), p.data, points=SOBOL_POINTS * p.draws),
    "report": lambda p, folder: partial(bh.report, bh.load(_stored(p)), folder / "report.html"),
    "load": lambda p, _: partial(bh.load, _stored(p)),
}


def _command(name: str, file: Path) -> Work:
    def work() -> Any:
        with redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()) as errors:
            status = main([name, str(file)])
        if status not in (Exit.SUCCESS, Exit.NOT_CONVERGED):
            raise RuntimeError(f"bandhpc {name} ended with status {status}: {errors.getvalue()}")
        return SimpleNamespace(converged=status == Exit.SUCCESS) if name == "run" else None

    return work


def _function(variant: int = 0) -> str:
    return f'simulator = "model.py:f{variant}"\nvectorized = true\n'


def _run(problem: Problem, folder: Path, sources: list[str], tables: str = "") -> Work:
    return _command("run", problem.write_study(folder, sources, tables))


STUDY: dict[str, Entry] = {
    "simulate": lambda p, folder: _command(
        "simulate", p.write_study(folder, [f"{_function()}runs = {p.runs}"])
    ),
    "direct": lambda p, folder: _run(p, folder, [_function()]),
    "emulated": lambda p, folder: _run(p, folder, [TABLES]),
    "discrepancy": lambda p, folder: _run(p, folder, [f"{_function()}discrepancy.gp = {{}}"]),
    "average": lambda p, folder: _run(p, folder, [*map(_function, range(p.models))]),
    "mix": lambda p, folder: _run(
        p, folder, [*map(_function, range(p.models))], '[[mix]]\nname = "all"\nweights = "constant"'
    ),
    "refine": lambda p, folder: _run(p, folder, [f"{_function()}budget = {p.runs}"]),
    "closure": lambda p, folder: _run(p, folder, [TABLES], f"[checks]\nclosure = {CLOSURE_TESTS}"),
    "sobol": lambda p, folder: _run(p, folder, [TABLES], f"[checks]\nsensitivity = {SOBOL_POINTS * p.draws}"),
    "report": lambda p, folder: _command("report", shutil.copy(_stored(p), folder / "result.nc")),
    "load": lambda p, _: _command("summary", _stored(p)),
}


def _surmise_fit(problem: Problem) -> surmise.emulator:
    table, quiet = problem.table, {"warnings": False}
    return surmise.emulator(
        x=problem.x[:, None], theta=table.theta, f=table.outputs.T, method="PCGP", args=quiet
    )


def _surmise_function(problem: Problem) -> surmise.emulator:
    return surmise.emulator(x=problem.x[:, None], passthroughfunc=lambda x, theta: problem.outputs(theta).T)


def _surmise_calibrator(
    problem: Problem, emulator_of: Callable[[Problem], surmise.emulator]
) -> surmise.calibrator:
    rng = np.random.default_rng(0)

    class Prior:
        """As surmise's users write one."""

        @staticmethod
        def rnd(count: int) -> Any:
            return rng.uniform(-1, 1, (count, problem.parameters))

        @staticmethod
        def lpdf(theta: Any) -> Any:
            return np.where((np.abs(theta) <= 1).all(axis=1, keepdims=True), 0.0, -np.inf)

    with warnings.catch_warnings(action="ignore"):  # the table gives the verdict
        return surmise.calibrator(
            emu=emulator_of(problem),
            x=problem.x[:, None],
            y=problem.data.y,
            yvar=NOISE**2,
            thetaprior=Prior,
            args={"seed": 1, "ess": problem.draws, "allow_unconverged": True},
        )


_surmise_calibrated = cache(partial(_surmise_calibrator, emulator_of=_surmise_function))


def _surmise_predict(problem: Problem, _: Path) -> Work:
    calibrator = _surmise_calibrated(problem)
    return lambda: calibrator.predict(problem.x[:, None]).rnd(problem.draws)


def _surmise_load(problem: Problem, folder: Path) -> Work:
    _surmise_calibrated(problem).save_to(folder / "saved.nc")
    return partial(surmise.calibrator.load_from, folder / "saved.nc", emu=_surmise_function(problem))


SURMISE: dict[str, Entry] = {
    "emulate": lambda p, _: partial(_surmise_fit, p),
    "direct": lambda p, _: lambda: _surmise_calibrator(p, _surmise_function).result,
    "emulated": lambda p, _: lambda: _surmise_calibrator(p, _surmise_fit).result,
    "predict": _surmise_predict,
    "load": _surmise_load,
}
INTERFACES = {"python": PYTHON, "study": STUDY, "surmise": SURMISE}
