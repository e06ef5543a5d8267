"""Whether a stored run is one of this problem, and so may be returned or continued."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, cast

import numpy as np

from bandhpc.calibration.average import Average
from bandhpc.calibration.jobs import Found, Job, Progress
from bandhpc.calibration.options import Options
from bandhpc.calibration.result_file import Stored, read_stored
from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team
from bandhpc.sampling.state import State
from bandhpc.sampling.target import Target
from bandhpc.storage.files import check_writable

POINTS_TO_CHECK = 16


def require_same_problem(
    output: Path, stored: Stored, job: Job[Progress, Found], options: Options, team: Team
) -> None:
    """Of the plan, what the user left open takes the stored value."""
    then, now = stored.result.fingerprint | stored.result.settings, job.fingerprint() | given(options.plan)
    require_unchanged(output, then, {"models": now["models"]})
    require_unchanged(output, then, now)
    for target, state in zip(job.targets, job.states(cast("Progress", stored.progress)), strict=True):
        if not _same_likelihood(target, state, team):
            owner = f'the code of "{target.label[:-2]}"' if target.label else "the model's code"
            raise another_problem(output, f"{owner}, which gives other likelihoods at the stored points")


def stored_run(output: Path | None, team: Team) -> Stored | None:
    """The run that `output` holds, if any. Collective."""
    return team.on_root(lambda: None if output is None else _read_output(output))


def stored_matrix_ranks(stored: Stored | None, name: str, ranks: int) -> int | None:
    """The groups that a stored run shared its matrices in, if these ranks can form them, since the bits follow."""
    result = stored and stored.result
    own = result.models.get(name) if isinstance(result, Average) else result
    shared: int = own.settings["matrix_ranks"] if own else 1
    return shared if 1 < shared <= ranks else None


def _read_output(output: Path) -> Stored | None:
    if not output.is_file():
        check_writable(output)
        return None
    try:
        return read_stored(output)
    except InputError as error:
        raise InputError(f"{error} It is left as it is: remove it, or choose another output.") from None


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
    if key.startswith(("parameters", "models")):
        then, now = ("a single one" if each is None else each for each in (then, now))
        return f"the {'order of the ' if sorted(then) == sorted(now) else ''}{key}, from {then} to {now}"
    return f"the {key}, from {then} to {now}" if isinstance(now, int) else f"the {key}"


def _same_likelihood(target: Target, state: State, team: Team) -> bool:
    """At replicas of every temperature, so that a change away from the posterior shows too."""
    stored = state.replicas.log_likelihood.ravel()
    chosen = np.linspace(0, len(stored) - 1, POINTS_TO_CHECK if target.dimension else 1).astype(int)
    z = state.replicas.z.reshape(len(stored), 1, target.dimension)[chosen]
    with team.in_groups(target.ranks):
        found = np.concatenate(team.map(target.log_likelihood, z))
    return np.allclose(np.fmax(found, -np.inf), stored[chosen], rtol=1e-7, atol=1e-5)
