"""Whether a stored run is one of this problem, and so may be returned or continued."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.calibration.average import Average
from bandhpc.calibration.jobs import Job
from bandhpc.calibration.options import Options
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result_file import Stored
from bandhpc.core.arrays import Floats, evenly_spaced
from bandhpc.core.errors import InputError
from bandhpc.parallel.team import Team
from bandhpc.sampling.plan import Plan
from bandhpc.storage.workspace import Workspace

POINTS_TO_CHECK = 16


def require_same_problem(
    output: Path, stored: Stored, job: Job[Any, Any], options: Options, team: Team
) -> None:
    """Of the plan, what the user left open takes the stored value."""
    then, now = stored.result.fingerprint | stored.result.settings, job.fingerprint() | given(options.plan)
    require_unchanged(output, then, now)
    for problem, state in zip(job.problems, job.states(stored.progress), strict=True):
        # At replicas of every temperature, so that a change away from the posterior shows too.
        values = state.replicas.log_likelihood.ravel()
        _require_same_likelihood(
            output, problem, state.replicas.z.reshape(len(values), state.dimension), values, team
        )


def earlier_plan(workspace: Workspace, job: Job[Any, Any], options: Options, team: Team) -> Plan | None:
    """That of the likelihoods which were stored since the last save, if they are of this problem. Collective."""
    header, replaced = team.on_root(lambda: (workspace.header(), workspace.output.exists()))
    # A user who has removed a saved output wants a fresh start.
    if header and (replaced or not header["saved"]):
        try:
            now = job.fingerprint() | given(options.plan)
            require_unchanged(workspace.folder, header["problem"] | header["plan"], now)
            workspace.likelihoods.read(team)
            for problem, target in zip(job.problems, job.targets, strict=True):
                if own := [each[1:] for each in workspace.likelihoods.witnesses if each[0] == target.label]:
                    z, values = map(np.array, zip(*own, strict=True))
                    _require_same_likelihood(workspace.folder, problem, z, values, team)
            return Plan(**header["plan"])
        except InputError:
            # After an error the problem is expected to change. And an output has been checked by itself.
            if not header.get("failed") and not replaced:
                raise
    workspace.likelihoods.discard()
    team.on_root(workspace.drop_likelihoods)
    return None


def stored_matrix_ranks(stored: Stored | None, name: str, ranks: int) -> int | None:
    """The groups that a stored run shared its matrices in, if these ranks can form them, since the bits follow."""
    result = stored and stored.result
    own = result.models.get(name) if isinstance(result, Average) else result
    shared: int = own.settings["matrix_ranks"] if own else 1
    return shared if 1 < shared <= ranks else None


def given(settings: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in settings.items() if value is not None}


def require_unchanged(output: Path, then: Mapping[str, Any], now: Mapping[str, Any]) -> None:
    if "models" in now and now["models"] != then["models"]:  # then the other keys do not correspond
        now = {"models": now["models"]}
    if changes := [
        _describe(key, then.get(key), value) for key, value in now.items() if value != then.get(key)
    ]:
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


def _require_same_likelihood(place: Path, problem: Problem, z: Floats, values: Floats, team: Team) -> None:
    target = problem.target
    chosen = evenly_spaced(np.arange(len(values)), POINTS_TO_CHECK if target.dimension else 1)
    with team.in_groups(target.ranks):
        found = np.concatenate(team.map(target.log_likelihood, z[chosen, None]))
    if not np.allclose(np.fmax(found, -np.inf), np.fmax(values[chosen], -np.inf), rtol=1e-7, atol=1e-5):
        what = "the model's code" + " or its emulator's fit" * bool(problem.fingerprint["emulator"])
        raise another_problem(
            place, f'{what}, since "{problem.name}" gives other likelihoods at the stored points'
        )
