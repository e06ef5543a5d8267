"""A result as one page of HTML that needs no other file."""

import base64
import io
import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from html import escape
from pathlib import Path
from typing import Any

from bandhpc.analysis import plots
from bandhpc.calibration.average import Average
from bandhpc.calibration.result import Result
from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.storage.files import check_writable, replacing

MOST_MODELS = 6  # of an average, that get sections of their own
DOTS_AN_INCH = 130
CHECK_FIGURES = {
    "tension": (plots.tension, "Each value's mean residual, in its total errors. The shade is of 2 sd."),
    "closure": (plots.closure, "What was found for each held-out run, against its true parameters."),
    "sensitivity": (
        plots.sensitivity,
        "The share of the predictions' variance in which each parameter has a part.",
    ),
}
OPENING = (
    '<!DOCTYPE html>\n<html lang="en"><head><meta charset="utf-8"><meta name="generator" content="bandhpc">'
)
STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: white; max-width: 68rem; margin: 2rem auto;
  padding: 0 1rem; overflow-wrap: anywhere }
.verdict { padding: .3rem 1rem; border-left: .4rem solid #009E73; background: #eef8f4 }
.verdict.bad { border-color: #D55E00; background: #fdf1e9 }
img { max-width: 100% } figure { margin: 1.5rem 0 } figcaption, footer { color: #555 }
.table { overflow-x: auto } table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .15rem .6rem; text-align: right; border-bottom: 1px solid #ddd; white-space: nowrap }
th:first-child, td:first-child { text-align: left }
"""


def report(result: Result | Average, file: PathLike) -> None:
    """Write the page. It replaces an earlier report, and no other file. Under MPI, call this on one rank."""
    if not isinstance(result, Result | Average):
        raise InputError(
            f"report: expected what calibrate or load returns, but found {type(result).__name__}."
        )
    path = Path(file)
    check_writable(path)
    if path.exists():
        with path.open("rb") as earlier:
            if earlier.read(len(OPENING)) != OPENING.encode():
                raise InputError(f"{path} exists and is no report of bandhpc's. Choose another name.")
    title = escape(result.name if isinstance(result, Result) else f"Average of {len(result.models)} models")
    versions = ", ".join(f"{name} {version}" for name, version in result.versions.items())
    page = [
        f'{OPENING}<meta name="viewport" content="width=device-width"><title>{title}</title><style>{STYLE}</style>',
        f"</head><body><h1>{title}</h1>",
        *_verdict(result),
        *(_of_model(result, 2) if isinstance(result, Result) else _of_average(result)),
        *_figure(
            plots.time,
            result,
            "Where each rank's time went, in the job that finished the run.",
            "<h2>Time</h2>",
        ),
        f"<footer>Seed {result.seed}, {result.calls:,} likelihood calls. {escape(versions)}.</footer></body></html>",
    ]
    with replacing(path) as scratch:
        scratch.write_text("\n".join(page), encoding="utf-8")


def _verdict(result: Result | Average) -> Iterator[str]:
    if result.converged:
        words = "<strong>The run converged.</strong> Below is the posterior of the problem as it was stated."
    else:
        words = "<strong>The run did not converge.</strong> Do not rely on the numbers below."
    yield f'<div class="verdict{"" if result.converged else " bad"}"><p>{words}</p>'
    if cautions := result.warnings + _alarms(result):
        yield f"<ul>{''.join(f'<li>{escape(each)}</li>' for each in cautions)}</ul>"
    evidence = f"The evidence is ln Z = {result.log_evidence:.2f} ± {result.log_evidence_error:.2f}."
    missing = result.no_evidence if isinstance(result, Result) else None
    yield f"<p>{escape(' '.join([*result.likelihood_notes, missing or evidence]))}</p></div>"


def _alarms(result: Result | Average) -> list[str]:
    own = [f"{each.title}: {each.note}" for each in result.checks.values() if each.alarming]
    models = result.models if isinstance(result, Average) else {}
    return own + [f"{name}: {alarm}" for name, each in models.items() for alarm in _alarms(each)]


def _of_checks(result: Result | Average, level: int, *kinds: str) -> Iterator[str]:
    for found in (each for kind in kinds for each in result.checks.values() if each.kind == kind):
        yield f"<h{level}>{escape(found.title)}</h{level}><p>{escape(found.note[0].upper() + found.note[1:])}</p>"
        if found.kind == "derived":
            caption = "The central intervals of its draws at each point, before and after the fit."
            yield from _figure(partial(plots.derived, name=found.title), result, caption)
        elif found.kind in CHECK_FIGURES:
            plot, caption = CHECK_FIGURES[found.kind]
            yield from _figure(plot, result, caption)
        if found.rows:
            yield _table(found.rows)


def _of_average(result: Average) -> Iterator[str]:
    yield "<h2>Models</h2>"
    yield _table(result.model_rows())
    yield from _figure(plots.probabilities, result, "The most probable models, with Monte Carlo errors.")
    yield from _figure(plots.bands, result, "The averaged predictions over the data.")
    yield from _of_checks(result, 2, "derived")
    for own in list(result.probable().values())[:MOST_MODELS]:
        yield f"<h2>{escape(own.name)}</h2>"
        yield from _of_model(own, 3)


def _of_model(result: Result, level: int) -> Iterator[str]:
    def heading(text: str) -> str:
        return f"<h{level}>{text}</h{level}>"

    if result.draws:
        gains = ["bits gained", *(f"{each:.2f}" for each in result.information.values())]
        yield heading("Parameters")
        yield _table([[*row, gain] for row, gain in zip(result.parameter_rows(), gains, strict=True)])
    yield from _figure(
        plots.corner, result, "Each parameter beside its prior, and each pair's regions of 68% and 95%."
    )
    yield from _of_checks(result, level, "derived", "map")
    yield from _figure(plots.bands, result, "The predictions over the data.", heading("Fit"))
    yield from _figure(plots.weights, result, "Each model's weight, with its central 95%.")
    yield from _of_checks(result, level, "tension", "sensitivity")
    caption = (
        f"The emulator on runs that it has not seen, over the whole design: {result.backdrop.validation}."
    )
    yield from _figure(plots.validation, result, caption, heading("Emulator"))
    yield from _of_checks(result, level, "closure")
    yield from _figure(
        plots.traces,
        result,
        "Each chain's draws, and their ranks, which should be flat.",
        heading("Sampling"),
    )
    if "drawn_by" not in result.settings:
        yield from _figure(
            plots.ladder, result, "The ladder of temperatures from the prior to the posterior."
        )


def _figure(
    plot: Callable[[Any], Any], result: Result | Average, caption: str, heading: str = ""
) -> Iterator[str]:
    """Nothing, where the result has nothing of the kind to show."""
    try:
        figure, image = plot(result), io.BytesIO()
    except InputError:
        return
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # the tables show any name that the font cannot
        figure.savefig(image, format="png", dpi=DOTS_AN_INCH)
    source, text = base64.b64encode(image.getbuffer()).decode(), escape(caption)
    picture = (
        f'<img alt="{text}" width="{figure.get_figwidth() * 96:.0f}" src="data:image/png;base64,{source}">'
    )
    yield f"{heading}<figure>{picture}<figcaption>{text}</figcaption></figure>"


def _table(rows: Sequence[Sequence[str]]) -> str:
    def row(cells: Iterable[str], tag: str) -> str:
        return f"<tr>{''.join(f'<{tag}>{escape(cell)}</{tag}>' for cell in cells)}</tr>"

    body = "".join(row(each, "td") for each in rows[1:])
    return f'<div class="table"><table>{row(rows[0], "th")}{body}</table></div>'
