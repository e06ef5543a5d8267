"""MPI-parallel Bayesian calibration of expensive simulators."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bandhpc.core.errors import InputError, ModelError, Stopped
from bandhpc.core.version import __version__
from bandhpc.parallel import shutdown as _shutdown  # noqa: F401 (installs its exit hook)

if TYPE_CHECKING:
    from bandhpc.analysis import plots as plots
    from bandhpc.analysis.closure import closure
    from bandhpc.analysis.derived import derived_band
    from bandhpc.analysis.findings import with_checks
    from bandhpc.analysis.optimum import find_map
    from bandhpc.analysis.report import report as report
    from bandhpc.analysis.sensitivity import sensitivity
    from bandhpc.analysis.tension import tension
    from bandhpc.calibration.average import Average
    from bandhpc.calibration.calibrate import calibrate, sample
    from bandhpc.calibration.l2 import calibrate_l2
    from bandhpc.calibration.methods import Draws
    from bandhpc.calibration.predict import predict
    from bandhpc.calibration.prediction import Prediction
    from bandhpc.calibration.refine import refine
    from bandhpc.calibration.result import Result
    from bandhpc.calibration.result_file import load
    from bandhpc.calibration.usable_runs import classify_runs
    from bandhpc.core.data import Data
    from bandhpc.core.gaussian import Gaussian
    from bandhpc.core.joint import Joint
    from bandhpc.core.prior import Prior
    from bandhpc.core.sources import Correlated, Normalisation, Statistical
    from bandhpc.emulation.emulator import Emulator
    from bandhpc.emulation.fit import emulate
    from bandhpc.mixing.mixture import mix
    from bandhpc.mixing.weights import Weights
    from bandhpc.models.discrepancy import Discrepancy
    from bandhpc.models.gp_discrepancy import GPDiscrepancy
    from bandhpc.models.model import Model
    from bandhpc.models.own_likelihood import Likelihood
    from bandhpc.models.posterior import Posterior
    from bandhpc.parallel.log import configure_logging
    from bandhpc.parallel.stopping import request_stop, stop_on
    from bandhpc.simulation.design import design
    from bandhpc.simulation.executable import Executable
    from bandhpc.simulation.fixed import Fixed
    from bandhpc.simulation.runs import Runs
    from bandhpc.simulation.simulate import simulate
    from bandhpc.simulation.simulator import Simulator
    from bandhpc.simulation.store import load_runs

__all__ = [
    "Average",
    "Correlated",
    "Data",
    "Discrepancy",
    "Draws",
    "Emulator",
    "Executable",
    "Fixed",
    "GPDiscrepancy",
    "Gaussian",
    "InputError",
    "Joint",
    "Likelihood",
    "Model",
    "ModelError",
    "Normalisation",
    "Posterior",
    "Prediction",
    "Prior",
    "Result",
    "Runs",
    "Simulator",
    "Statistical",
    "Stopped",
    "Weights",
    "__version__",
    "calibrate",
    "calibrate_l2",
    "classify_runs",
    "closure",
    "configure_logging",
    "derived_band",
    "design",
    "emulate",
    "find_map",
    "load",
    "load_runs",
    "mix",
    "predict",
    "refine",
    "request_stop",
    "sample",
    "sensitivity",
    "simulate",
    "stop_on",
    "tension",
    "with_checks",
]

# Imported on first use, so that the command starts without NumPy.
_MODULES = {
    "analysis.report": ("report",),
    "analysis.closure": ("closure",),
    "analysis.derived": ("derived_band",),
    "analysis.findings": ("with_checks",),
    "analysis.optimum": ("find_map",),
    "analysis.sensitivity": ("sensitivity",),
    "analysis.tension": ("tension",),
    "calibration.l2": ("calibrate_l2",),
    "core.sources": ("Correlated", "Normalisation", "Statistical"),
    "models.discrepancy": ("Discrepancy",),
    "models.gp_discrepancy": ("GPDiscrepancy",),
    "calibration.calibrate": ("calibrate", "sample"),
    "calibration.predict": ("predict",),
    "calibration.result": ("Result",),
    "calibration.average": ("Average",),
    "calibration.prediction": ("Prediction",),
    "mixing.mixture": ("mix",),
    "mixing.weights": ("Weights",),
    "simulation.fixed": ("Fixed",),
    "calibration.result_file": ("load",),
    "calibration.usable_runs": ("classify_runs",),
    "core.joint": ("Joint",),
    "core.prior": ("Prior",),
    "core.data": ("Data",),
    "core.gaussian": ("Gaussian",),
    "emulation.emulator": ("Emulator",),
    "emulation.fit": ("emulate",),
    "models.own_likelihood": ("Likelihood",),
    "calibration.methods": ("Draws",),
    "models.model": ("Model",),
    "models.posterior": ("Posterior",),
    "parallel.stopping": ("request_stop", "stop_on"),
    "parallel.log": ("configure_logging",),
    "calibration.refine": ("refine",),
    "simulation.design": ("design",),
    "simulation.executable": ("Executable",),
    "simulation.simulate": ("simulate",),
    "simulation.store": ("load_runs",),
    "simulation.runs": ("Runs",),
    "simulation.simulator": ("Simulator",),
}


def __getattr__(name: str) -> Any:
    # `plots` and `report` are left out of __all__, since they need matplotlib.
    if name == "plots":
        return import_module("bandhpc.analysis.plots")
    for module, names in _MODULES.items():
        if name in names:
            globals()[name] = getattr(import_module(f"bandhpc.{module}"), name)
            return globals()[name]
    raise AttributeError(f"module 'bandhpc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return list(__all__)
