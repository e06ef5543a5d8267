"""`bandhpc check`: what a study reads, and what its run will cost."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np
from scipy.special import ndtri

from bandhpc.calibration.summaries import table_lines
from bandhpc.cli.commands.stored_output import check_output
from bandhpc.cli.commands.trials import ready_predictor, try_model
from bandhpc.cli.keys.section import located
from bandhpc.cli.keys.simulators import StudySimulator
from bandhpc.cli.running.log_choices import keeping_log_choices
from bandhpc.cli.running.part import Part
from bandhpc.cli.running.pipeline import Pipeline
from bandhpc.cli.study.inputs import EmulatorFit
from bandhpc.cli.study.study_file import Study
from bandhpc.core.data import Data
from bandhpc.core.names import quoted
from bandhpc.emulation.cost import Cost, calibration_seconds
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.fit import usable_runs
from bandhpc.emulation.request import Request
from bandhpc.models.observer import Observer
from bandhpc.parallel.progress import duration
from bandhpc.parallel.threads import single_threaded

USUAL_CALLS = (10_000, 200_000)  # of a direct calibration
MOST_CAUTIONS = 10_000
TIMED_CALLS = 16
TIMING_SECONDS = 0.5


@keeping_log_choices()
def check(file: Path) -> str:
    """It writes nothing, and calls a simulator only if that is a Python function which is called at every step."""
    cautions, logger = BufferingHandler(MOST_CAUTIONS), logging.getLogger("bandhpc")
    cautions.setLevel(logging.WARNING)
    logger.addHandler(cautions)
    try:
        pipeline = Pipeline.open(file, {"ranks": "off"}, "lines", None, needs_data=True)
    finally:
        logger.removeHandler(cautions)
    study, data = pipeline.study, pipeline.data
    assert data is not None
    with located(file):
        pipeline.rehearse()
    check_output(study.output, data)
    lines = [*(f"Warning: {each.getMessage()}" for each in cautions.buffer), *_of_data(data)]
    for part in pipeline.parts:
        name = part.stated.name
        with located(f"{file}, {part.stated.key}"):
            lines += ["", f'Model "{name}"', *_of_prior(part), *_of_source(part, data, study)]
            lines += _of_plugins(part, study)
            lines += try_model(part, study, data, pipeline.plugins.get("moves", {}).get(name, ()))
    lines += [f'\nMix "{each.name}" of {quoted(each.models)}' for each in study.mixes]
    if len(study.averaged) > 1:
        lines.append(f"\nAveraged: {quoted(study.averaged)}")
    stored = ", which exists. A run returns or resumes it, or refuses it if the problem has changed"
    return "\n".join([*lines, f"\nOutput: {study.output}" + stored * study.output.exists()])


def _of_data(data: Data) -> Iterator[str]:
    errors = "Poisson" if data.counts else "correlated" if data.correlated else "independent"
    yield f"Data: {len(data)} values, with {errors} errors"
    rows = [
        [data.describe(row), f"{data.y[row]:.6g}", f"{data.sd[row]:.6g}"]
        for row in dict.fromkeys((0, len(data) - 1))
    ]
    yield from table_lines([["the first and the last", "value", "sd"], *rows])
    if groups := dict.fromkeys(data.groups or ()):
        yield f"Groups: {quoted(groups, most=20)}"


def _of_prior(part: Part) -> Iterator[str]:
    if size := len(prior := part.inputs.prior):
        quantiles = prior.marginal_curves(np.tile(ndtri([[0.05], [0.5], [0.95]]), size))[0].T
        rows = [
            [name, *(f"{each:.4g}" for each in row)] for name, row in zip(prior.names, quantiles, strict=True)
        ]
        yield from table_lines([["prior", "5%", "50%", "95%"], *rows])


def _of_source(part: Part, data: Data, study: Study) -> Iterator[str]:
    source, by_method = part.inputs.source, study.method is not None
    if isinstance(source, StudySimulator):
        yield from _of_simulator(part, source, data, by_method=by_method)
    elif isinstance(source, EmulatorFit) and part.stated.emulate:
        yield f"A plug-in emulates {len(source.runs)} runs. No simulator is called."
    elif isinstance(source, EmulatorFit):
        yield from _of_fit(source, data, by_method=by_method)
    else:
        model = part.model(source)
        Observer(model, data).predict(model.prior.theta(np.zeros((1, len(model.prior)))))
        if not isinstance(source, Emulator):
            yield "A fixed prediction."
            return
        yield f"A saved emulator: {source.validation}."
        with single_threaded():
            yield _of_calibration(calibration_seconds(source.bank), by_method=by_method)


def _of_simulator(part: Part, source: StudySimulator, data: Data, *, by_method: bool) -> Iterator[str]:
    if calls := source.runs or source.refinement.get("budget"):
        yield f"It takes {'' if source.runs else 'at most '}{calls} simulator calls, less any that are stored."
        return
    if by_method:
        yield "The method calls the simulator as often as it needs, and bandhpc then once for each draw."
    else:
        yield "The sampler calls the simulator at every step: as a rule {:,} to {:,} times.".format(
            *USUAL_CALLS
        )
    if (simulator := ready_predictor(part)) is not None:
        each = _seconds_a_call(Observer(part.model(simulator), data))
        least, most = (duration(max(each * count, 1)) for count in USUAL_CALLS)
        yield f"It takes {each:.2g} s a call" + ("." if by_method else f": {least} to {most} on one rank.")


def _of_plugins(part: Part, study: Study) -> Iterator[str]:
    if part.likelihood:
        yield f"Likelihood: {part.likelihood}"
    for plugin in filter(None, (study.method, *study.moves.get(part.stated.name, ()))):
        yield f'{plugin.kind.capitalize()}: "{plugin.name}"'


def _of_fit(source: EmulatorFit, data: Data, *, by_method: bool) -> Iterator[str]:
    request = Request.of(source.runs, data, **source.options)
    screened = usable_runs(request)
    yield f"An emulator is fitted to {len(screened.rows)} of {len(source.runs)} runs. No simulator is called."
    yield from screened.warnings
    for kind, count in Counter(kind for kind in request.kinds if kind != "none").items():
        yield f'{count} of its {len(request.kinds)} observables have the transform "{kind}".'
    if len(request.columns_by_group) > 1:
        yield f"Each of {len(request.columns_by_group)} groups has components of its own."
    with single_threaded():
        cost = Cost.of_fit(request, screened)
    yield (
        f"With about {cost.components} components, the fit takes roughly {duration(max(cost.fit_seconds, 1))} on "
        f"one rank, and each rank needs about {round(cost.bytes / 1e6, -1):.0f} MB."
    )
    yield _of_calibration(cost.calibration_seconds, by_method=by_method)


def _of_calibration(seconds: tuple[float, float], *, by_method: bool) -> str:
    if by_method:
        return "How long a calibration on it takes is up to the method."
    least, most = (duration(max(each, 1)) for each in seconds)
    return f"A calibration on it takes as a rule {least} to {most} on one rank. More ranks share the work."


def _seconds_a_call(observer: Observer) -> float:
    """The first call is made alone, and so are the others unless it was quick."""
    theta = observer.model.prior.draw(TIMED_CALLS)
    began, calls = time.perf_counter(), 0
    while calls < TIMED_CALLS and (spent := time.perf_counter() - began) < TIMING_SECONDS:
        size = TIMED_CALLS - calls if calls and spent < TIMING_SECONDS / TIMED_CALLS else 1
        observer.predict(theta[calls : calls + size])
        calls += size
    return (time.perf_counter() - began) / calls
