"""The outcome of each check as a sentence, a table and the arrays for its figure."""

from dataclasses import replace

import numpy as np
from scipy import stats

from bandhpc.analysis.closure import Closure
from bandhpc.analysis.derived import DerivedBand
from bandhpc.analysis.optimum import Optimum
from bandhpc.analysis.sensitivity import Sensitivity
from bandhpc.analysis.tension import Tension
from bandhpc.calibration.average import Average
from bandhpc.calibration.finding import Finding
from bandhpc.calibration.result import Result
from bandhpc.calibration.summaries import rounded
from bandhpc.core.errors import InputError

TITLES = {"tension": "Tension", "closure": "Closure tests", "sensitivity": "Sensitivity", "map": "Best fit"}
QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
ALARM = 0.01  # the chance of so bad an outcome if all is well
ROWS_OF_A_BAND = 7

Check = Tension | Closure | Sensitivity | Optimum | DerivedBand


def with_checks[Found: (Result, Average)](result: Found, *checks: Check) -> Found:
    """A copy whose summary, figures and report show these checks too."""
    findings = [finding_of(each) for each in checks]
    if isinstance(result, Average) and any(each.kind != "derived" for each in findings):
        raise InputError(
            "with_checks: an average takes derived bands. The other checks are of result.models[name]."
        )
    return replace(result, checks=result.checks | {key_of(each): each for each in findings})


def key_of(finding: Finding) -> str:
    return f"derived {finding.title}" if finding.kind == "derived" else finding.kind


def finding_of(check: Check) -> Finding:
    match check:
        case Tension():
            return _of_tension(check)
        case Closure():
            return _of_closure(check)
        case Sensitivity():
            return _of_sensitivity(check)
        case Optimum():
            return _of_optimum(check)
        case DerivedBand():
            return _of_band(check)
    raise InputError(
        f"Expected what tension, closure, sensitivity, find_map or derived_band returns, but found {check!r}."
    )


def _of_tension(found: Tension) -> Finding:
    whole, groups = found.whole, found.groups
    note = f"chi-squared is {whole.chi_squared:.1f} for {whole.size} values, p = {whole.p_value:.2g}."
    least = whole.p_value
    if len(groups) > 1:
        worst = max(groups, key=lambda name: groups[name].sigmas)
        note += f' The worst of {len(groups)} groups is "{worst}", at {groups[worst].sigmas:.1f} sigma.'
        least = min(least, groups[worst].p_value * len(groups))
    every = [*groups.values(), whole]
    arrays = {
        key: np.array([getattr(each, key) for each in every]) for key in ("chi_squared", "p_value", "sigmas")
    }
    rows = found.rows()
    names = {"groups": [row[0] for row in rows[1:]]}
    return Finding(
        "tension", TITLES["tension"], note, rows, arrays | {"pulls": found.pulls}, names, least < ALARM
    )


def _of_closure(found: Closure) -> Finding:
    tests, shares = len(found.runs), found.coverage(0.9)
    note = (
        f"{found.converged.sum()} of {tests} converged. The 90% intervals cover the truth {shares.mean():.0%} of the "
        f'time, and least for "{found.parameters[shares.argmin()]}", at {shares.min():.0%}.'
    )
    arrays = {key: getattr(found, key) for key in ("truths", "means", "sds", "ranks")}
    alarming = bool(stats.binom.cdf(round(shares.min() * tests), tests, 0.9) * len(shares) < ALARM)
    note += " That is expected where the design does not follow the prior, and otherwise a fault." * alarming
    return Finding(
        "closure",
        TITLES["closure"],
        note,
        found.rows(),
        arrays,
        {"parameters": list(found.parameters)},
        alarming,
    )


def _of_sensitivity(found: Sensitivity) -> Finding:
    first, total = found.first.mean(axis=1), found.total.mean(axis=1)
    order = np.argsort(-total, kind="stable")
    observables = list(found.observables or map(str, range(found.total.shape[1])))
    rows = [["parameter", "mean first", "mean total", "largest total", "for the observable"]]
    for row in order:
        numbers = (f"{each:.3f}" for each in (first[row], total[row], found.total[row].max()))
        rows.append([found.parameters[row], *numbers, observables[found.total[row].argmax()]])
    leading = ", ".join(f'"{found.parameters[row]}" ({total[row]:.2f})' for row in order[:3])
    note = f"over the prior, the predictions depend most on {leading}, by their mean total Sobol index."
    arrays = {key: getattr(found, key) for key in ("first", "total", "first_error", "total_error")}
    names = {"parameters": list(found.parameters), "observables": observables}
    return Finding("sensitivity", TITLES["sensitivity"], note, rows, arrays, names)


def _of_optimum(found: Optimum) -> Finding:
    rows = [[name, f"{value:.5g}"] for name, value in found.theta.items()]
    note = (
        f"the posterior's density peaks at ln L = {found.log_likelihood:.2f}, which {found.found_by} of "
        f"{len(found.heights)} starts reached{', so a higher point may exist' * (found.found_by == 1)}."
    )
    arrays = {"theta": found.ends[0], "ends": found.ends, "heights": found.heights}
    return Finding(
        "map", TITLES["map"], note, [["parameter", "value"], *rows], arrays, {"parameters": list(found.theta)}
    )


def _of_band(band: DerivedBand) -> Finding:
    prior, posterior = (np.quantile(each.draws, QUANTILES, axis=0) for each in (band.prior, band.posterior))
    size = prior.shape[1]
    rows = [[band.x_name * (band.x is not None), "5%", "50%", "95%", "prior 5%", "prior 50%", "prior 95%"]]
    for at in np.unique(np.linspace(0, size - 1, ROWS_OF_A_BAND).round().astype(int)):
        numbers = (
            rounded(each, 3 * float(band.posterior.sd[at])) for each in (*posterior[::2, at], *prior[::2, at])
        )
        rows.append([band.name if band.x is None else f"{band.x[at]:.4g}", *numbers])
    shown = [rows[at] for at in sorted({1, len(rows) // 2, len(rows) - 1})]
    values = (
        f"{median} ({low} to {high})" + f" at {band.x_name} = {place}" * (band.x is not None)
        for place, low, median, high, *_ in shown
    )
    arrays = {"prior": prior, "posterior": posterior} | ({} if band.x is None else {"x": band.x})
    note = f"the median and the central 90% are {'; '.join(values)}."
    return Finding("derived", band.name, note, rows, arrays, {"x": [band.x_name]})
