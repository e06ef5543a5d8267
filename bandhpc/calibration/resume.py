"""Whether a stored run is one of this problem, and so may be returned or continued."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result_file import Stored, read_stored
from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team
from bandhpc.storage.files import check_writable

POINTS_TO_CHECK = 16


def stored_run(output: Path, problem: Problem, settings: Mapping[str, Any], team: Team) -> Stored | None:
    """The run that `output` holds, if any. Of `settings`, those that are None take the stored value."""
    stored = team.on_root(lambda: read_output(output))
    if stored is None:
        return None
    require_unchanged(
        output, stored.result.fingerprint | stored.result.settings, problem.fingerprint() | given(settings)
    )
    if not _same_likelihood(problem, stored, team):
        raise another_problem(output, "the model's code, which gives other likelihoods at the stored points")
    return stored


def read_output(output: Path) -> Stored | None:
    if not output.is_file():
        check_writable(output)
        return None
    try:
        return read_stored(output)
    except InputError as error:
        raise InputError(f"{error} It is left as it is: remove it, or choose another output.") from None


def stored_matrix_ranks(output: Path | None, ranks: int) -> int | None:
    """The groups that a stored run shared its matrices in, if these ranks can form them, since the bits follow."""
    stored = read_output(output) if output else None
    shared: int = stored.result.settings["matrix_ranks"] if stored else 1
    return shared if 1 < shared <= ranks else None


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def require_unchanged(output: Path, then: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if changes := [_describe(key, then[key], value) for key, value in now.items() if value != then[key]]:
        raise another_problem(output, "; ".join(changes))


def another_problem(output: Path, change: str) -> InputError:
    return InputError(
        f"{output} holds a run of another problem. What has changed: {change}. It is left as it is: remove it, "
        "or choose another output."
    )


def _describe(key: str, then: Any, now: Any) -> str:
    if key == "parameters":
        return f"the {'order of the ' if sorted(then) == sorted(now) else ''}parameters, from {then} to {now}"
    return f"the {key}, from {then} to {now}" if isinstance(now, int) else f"the {key}"


def _same_likelihood(problem: Problem, stored: Stored, team: Team) -> bool:
    """At replicas of every temperature, so that a change away from the posterior shows too."""
    replicas = stored.state.replicas
    chosen = np.linspace(0, replicas.log_likelihood.size - 1, POINTS_TO_CHECK).astype(int)
    z = replicas.z.reshape(-1, 1, len(problem.prior))[chosen]
    found = np.concatenate(team.map(problem.target().log_likelihood, z))
    return np.allclose(np.fmax(found, -np.inf), replicas.log_likelihood.ravel()[chosen], rtol=1e-7, atol=1e-5)
