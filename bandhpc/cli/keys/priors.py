"""Priors as a study states them: a distribution for each parameter, with correlations and constraints."""

import math
from collections.abc import Callable
from typing import Any

from scipy import stats

from bandhpc.cli.keys.section import Section, located
from bandhpc.core.names import quoted
from bandhpc.core.prior import Prior

JOINT_KEYS = ("correlations", "constraints", "usable")  # of a model, beside its prior


def read_inline_prior(prior: Section) -> Prior:
    """A table such as `a = { uniform = { min = 1, max = 6 } }`, in the order of its keys."""
    distributions = {name: distribution(prior, name) for name in prior.entries}
    with located(prior.file):
        return Prior(distributions)


def joined(prior: Prior, model: Section) -> Prior:
    """With the model's correlations and constraints."""
    correlations = _correlations(model) if "correlations" in model else None
    with located(model.place("correlations")):
        prior = Prior(prior, correlations=correlations) if correlations else prior
    if "constraints" not in model:
        return prior
    single = isinstance(model.value("constraints"), str)
    constraints = [model.text("constraints")] if single else model.texts("constraints")
    with located(model.place("constraints")):
        return Prior(prior, constraints=constraints)


def _correlations(model: Section) -> dict[tuple[str, str], float]:
    found: dict[tuple[str, str], float] = {}
    for pair in model.sections("correlations"):
        pair.allow(("parameters", "correlation"))
        names = pair.texts("parameters")
        if len(names) != 2 or (names[0], names[1]) in found:
            raise pair.refusal("parameters", "two names that no other entry has")
        found[names[0], names[1]] = pair.number("correlation")
    return found


def distribution(prior: Section, name: str) -> Any:
    entry = prior.value(name)
    if not isinstance(entry, dict) or len(entry) != 1:
        raise prior.refusal(
            name,
            "one distribution, as in { uniform = { min = 1, max = 6 } }, from "
            + quoted(_FAMILIES, most=len(_FAMILIES)),
        )
    prior.section(name).allow(_FAMILIES)
    (family,) = entry
    return _FAMILIES[family](prior.section(name).section(family))


def _range(keys: Section, *, above: float = -math.inf) -> tuple[float, float]:
    low = keys.number("min", above=above)
    return low, keys.number("max", above=low)


def _uniform(keys: Section) -> Any:
    keys.allow(("min", "max"))
    low, high = _range(keys)
    return stats.uniform(low, high - low)


def _loguniform(keys: Section) -> Any:
    keys.allow(("min", "max"))
    return stats.loguniform(*_range(keys, above=0))


def _normal(keys: Section) -> Any:
    keys.allow(("mean", "sd"))
    return stats.norm(keys.number("mean"), keys.number("sd", above=0))


def _lognormal(keys: Section) -> Any:
    keys.allow(("median", "log_sd"))
    return stats.lognorm(keys.number("log_sd", above=0), scale=keys.number("median", above=0))


def _truncated_normal(keys: Section) -> Any:
    keys.allow(("mean", "sd", "min", "max"))
    mean, sd = keys.number("mean"), keys.number("sd", above=0)
    low = keys.number("min") if "min" in keys or "max" not in keys else -math.inf
    high = keys.number("max", above=low) if "max" in keys else math.inf
    return stats.truncnorm((low - mean) / sd, (high - mean) / sd, loc=mean, scale=sd)


def _beta(keys: Section) -> Any:
    keys.allow(("alpha", "beta", "min", "max"))
    low, high = _range(keys) if "min" in keys or "max" in keys else (0.0, 1.0)
    return stats.beta(keys.number("alpha", above=0), keys.number("beta", above=0), loc=low, scale=high - low)


def _gamma(keys: Section) -> Any:
    keys.allow(("shape", "scale"))
    return stats.gamma(keys.number("shape", above=0), scale=keys.number("scale", above=0))


_FAMILIES: dict[str, Callable[[Section], Any]] = {
    "uniform": _uniform,
    "loguniform": _loguniform,
    "normal": _normal,
    "lognormal": _lognormal,
    "truncated_normal": _truncated_normal,
    "beta": _beta,
    "gamma": _gamma,
}
