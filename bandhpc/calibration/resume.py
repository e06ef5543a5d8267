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

    def read() -> Stored | None:
        if not output.is_file():
            check_writable(output)
            return None
        try:
            return read_stored(output)
        except InputError as error:
            raise InputError(f"{error} It is left as it is: remove it, or choose another output.") from None

    stored = team.on_root(read)
    if stored is None:
        return None
    then = stored.result.fingerprint | stored.result.settings
    now = problem.fingerprint() | {key: value for key, value in settings.items() if value is not None}
    changes = [_describe(key, then[key], value) for key, value in now.items() if value != then[key]]
    if not changes and not team.on_root(lambda: _same_likelihood(problem, stored)):
        changes = ["the model's code, which gives other likelihoods at the stored points"]
    if changes:
        raise InputError(
            f"{output} holds a run of another problem. What has changed: {'; '.join(changes)}. It is left as "
            "it is: remove it, or choose another output."
        )
    return stored


def _describe(key: str, then: Any, now: Any) -> str:
    if key == "parameters":
        return f"the {'order of the ' if sorted(then) == sorted(now) else ''}parameters, from {then} to {now}"
    return f"the {key}, from {then} to {now}" if isinstance(now, int) else f"the {key}"


def _same_likelihood(problem: Problem, stored: Stored) -> bool:
    """At replicas of every temperature, so that a change away from the posterior shows too."""
    replicas = stored.state.replicas
    chosen = np.linspace(0, replicas.log_likelihood.size - 1, POINTS_TO_CHECK).astype(int)
    found = problem.target().log_likelihood(replicas.z.reshape(-1, len(problem.prior))[chosen])
    return np.allclose(np.fmax(found, -np.inf), replicas.log_likelihood.ravel()[chosen], rtol=1e-7, atol=1e-5)
