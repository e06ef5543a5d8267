"""`bandhpc check`: what a study reads, and what its run will cost."""

import logging
import time
from collections import Counter
from collections.abc import Iterator
from logging.handlers import BufferingHandler
from pathlib import Path

import numpy as np

from bandhpc.analysis.closure import DEFAULT_TESTS
from bandhpc.calibration.summaries import table_lines
from bandhpc.cli.inputs import EmulatorFit
from bandhpc.cli.part import Part
from bandhpc.cli.pipeline import Pipeline
from bandhpc.cli.section import located
from bandhpc.cli.simulators import StudySimulator
from bandhpc.cli.study import Study
from bandhpc.core.data import Data
from bandhpc.core.names import quoted
from bandhpc.core.plugins import name_of
from bandhpc.emulation.cost import Cost, calibration_seconds
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.fit import usable_runs
from bandhpc.emulation.request import Request
from bandhpc.models.own_likelihood import likelihood_function
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.progress import duration
from bandhpc.parallel.threads import single_threaded

USUAL_CALLS = (10_000, 200_000)  # of a direct calibration
MOST_CAUTIONS = 10_000
TIMED_CALLS = 16
TIMING_SECONDS = 0.5


def check(file: Path) -> str:
    """It writes nothing, and calls only a Python function that the sampler would call at every step."""
    cautions, logger = BufferingHandler(MOST_CAUTIONS), logging.getLogger("bandhpc")
    cautions.setLevel(logging.WARNING)
    logger.addHandler(cautions)
    try:
        pipeline = Pipeline.open(file, {"ranks": "off"}, "lines", None, needs_data=True)
    finally:
        logger.removeHandler(cautions)
    study, data = pipeline.study, pipeline.data
    assert data is not None
    pipeline.check_mixes()
    pipeline.check_output()
    lines = [*(f"Warning: {each.getMessage()}" for each in cautions.buffer), *_of_data(data)]
    for part in pipeline.parts:
        lines += ["", f'Model "{part.stated.name}"', *_of_prior(part), *_of_source(part, data, file)]
        lines += [*_of_plugins(part, study), *_of_checks(part, study)]
    lines += [f'\nMix "{each.name}" of {quoted(each.models)}' for each in study.mixes]
    if len(study.averaged) > 1:
        lines.append(f"\nAveraged: {quoted(study.averaged)}")
    return "\n".join(
        [
            *lines,
            f"\nOutput: {study.output}"
            + ", which exists. A run returns or resumes it, or refuses it if the problem has changed"
            * study.output.exists(),
        ]
    )


def _of_data(data: Data) -> Iterator[str]:
    correlated = any(term.dense or term.low_rank for term in data.terms)
    errors = "Poisson" if data.counts else "correlated" if correlated else "independent"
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
        quantiles = prior.marginal_curves(np.tile([[-1.644854], [0.0], [1.644854]], size))[0].T
        rows = [
            [name, *(f"{each:.4g}" for each in row)] for name, row in zip(prior.names, quantiles, strict=True)
        ]
        yield from table_lines([["prior", "5%", "50%", "95%"], *rows])


def _of_source(part: Part, data: Data, file: Path) -> Iterator[str]:
    source = part.inputs.source
    if isinstance(source, EmulatorFit) and part.stated.emulate:
        yield f"A plug-in emulates {len(source.runs)} runs. No simulator is called."
    elif isinstance(source, EmulatorFit):
        with located(f"{file}, {part.stated.key}"):
            yield from _of_fit(source, data)
    elif not isinstance(source, StudySimulator):
        Posterior(model := part.model(source), data).observer.predict(
            model.prior.theta(np.zeros((1, len(model.prior))))
        )
        if isinstance(source, Emulator):
            yield f"A saved emulator: {source.validation}."
            with single_threaded():
                yield _of_calibration(calibration_seconds(source.bank))
        else:
            yield "A fixed prediction."
    elif calls := source.runs or source.refinement.get("budget"):
        yield f"It takes {'' if source.runs else 'at most '}{calls} simulator calls, less any that are stored."
    else:
        yield "The sampler calls the simulator at every step: as a rule {:,} to {:,} times.".format(
            *USUAL_CALLS
        )
        if not source.command and not (part.simulator and part.simulator.ranks):
            yield _timed(Posterior(part.model(part.simulator), data))


def _of_plugins(part: Part, study: Study) -> Iterator[str]:
    if part.likelihood:
        yield f'Likelihood: "{name_of(likelihood_function(part.likelihood.function))}"'
    for plugin in filter(None, (study.method, *study.moves.get(part.stated.name, ()))):
        yield f'{plugin.kind.capitalize()}: "{plugin.keys.text("use")}"'


def _of_checks(part: Part, study: Study) -> Iterator[str]:
    checks, source, prior = study.analysis.checks, part.inputs.source, part.inputs.prior
    runs = len(source.runs) if isinstance(source, EmulatorFit) else part.runs
    if runs and "closure" in checks and checks["closure"].get("tests", DEFAULT_TESTS) > runs // 2:
        yield f"Warning: the closure tests will not be made, as they may hold out only half of the {runs} runs."
    if "sensitivity" in checks and len(prior.groups()) == 1 < len(prior):
        yield "Warning: Sobol's indices will not be made, as the prior ties all parameters together."


def _of_fit(source: EmulatorFit, data: Data) -> Iterator[str]:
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
    yield _of_calibration(cost.calibration_seconds)


def _of_calibration(seconds: tuple[float, float]) -> str:
    least, most = (duration(max(each, 1)) for each in seconds)
    return f"A calibration on it takes as a rule {least} to {most} on one rank. More ranks share the work."


def _timed(posterior: Posterior) -> str:
    prior, began, calls = posterior.model.prior, time.perf_counter(), 0
    theta = prior.draw(TIMED_CALLS)
    while calls < TIMED_CALLS and time.perf_counter() - began < TIMING_SECONDS:
        size = (
            1
            if calls == 0 or time.perf_counter() - began > TIMING_SECONDS / TIMED_CALLS
            else TIMED_CALLS - calls
        )
        posterior.observer.predict(theta[calls : calls + size])
        calls += size
    each = (time.perf_counter() - began) / calls
    least, most = (duration(max(each * count, 1)) for count in USUAL_CALLS)
    return f"At {each:.2g} s a call, that is {least} to {most} on one rank."
