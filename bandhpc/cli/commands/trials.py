"""Tries a model's own code and its checks as far as that takes no fit and no dear call, for `bandhpc check`."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from bandhpc.analysis.closure import candidates, checked_tests, without_runs
from bandhpc.analysis.findings import TITLES
from bandhpc.analysis.optimum import require_parameters
from bandhpc.analysis.sensitivity import independent_groups
from bandhpc.calibration.own_moves import checked_moves
from bandhpc.cli.keys.simulators import StudySimulator
from bandhpc.cli.running.part import Part
from bandhpc.cli.study.inputs import EmulatorFit
from bandhpc.cli.study.study_file import Study
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError, ModelError, RuledOutError
from bandhpc.core.gaussian import Gaussian
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.simulation.simulator import Simulator


def ready_predictor(part: Part) -> Any:
    """None if it has yet to be fitted, or is too dear to call."""
    source = part.inputs.source
    if isinstance(source, StudySimulator):
        dear = source.runs or source.refinement or source.command or (part.simulator and part.simulator.ranks)
        return None if dear else part.simulator
    return None if isinstance(source, EmulatorFit) else source


def try_model(part: Part, study: Study, data: Data, moves: Sequence[Callable[..., Any]]) -> Iterator[str]:
    """Raises what the run would, and yields warnings."""
    source, ready = part.inputs.source, ready_predictor(part)
    runs = source.runs if isinstance(source, EmulatorFit) else None
    model = part.model(_near(data) if ready is None else ready, runs)
    try:
        posterior = Posterior(model, data)
    except RuledOutError as error:
        if study.averaged == [model.name]:
            raise
        if model.name in study.averaged:
            yield f"Warning: {error}"
        return
    checked_moves(moves, posterior.prior)
    try:
        _try_likelihood(posterior)
    except ModelError as error:
        if ready is not None:
            raise
        yield f"Warning: with values near the data in place of predictions: {error}"
    if model.name in study.averaged:
        yield from _try_checks(part, model, data, posterior, study.analysis.checks)


def _near(data: Data) -> Simulator:
    """Stands for a predictor. It keeps off the data, since a count of 0 is no rate."""

    def predict(theta: Any) -> Gaussian:
        return Gaussian(np.tile(data.y + data.sd / 2, (len(theta), 1)), sd=data.sd / 10)

    return Simulator(predict, vectorized=True)


def _try_likelihood(posterior: Posterior) -> None:
    if posterior.law:
        count = 3 if len(posterior.data) == 2 else 2  # so that a sum over the wrong axis shows
        prior = posterior.prior
        posterior.law(prior.theta(prior.draw_scores(count, np.random.default_rng(0))))


def _try_checks(
    part: Part, model: Model, data: Data, posterior: Posterior, checks: dict[str, dict[str, int]]
) -> Iterator[str]:
    source = part.inputs.source
    for kind, options in checks.items():
        try:
            if kind == "sensitivity":
                independent_groups(model)
            elif kind == "closure" and isinstance(source, EmulatorFit):
                checked_tests(data, len(candidates(source.runs, model.prior, data)[-1]), **options)
            elif kind == "closure" and part.runs:
                checked_tests(data, part.runs, **options)
            elif kind == "closure":
                raise without_runs(model)
            elif kind == "map":
                require_parameters(posterior)
        except InputError as error:
            yield f"Warning: {TITLES[kind]}: will not be made. {error}"
