"""Runs a simulator at every point of a design."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.core.arrays import as_floats, digest, require, whole_number
from bandhpc.core.data import as_locations
from bandhpc.core.errors import InputError
from bandhpc.core.names import as_names
from bandhpc.core.paths import PathLike
from bandhpc.parallel.launch import Communicator, refuse_split_launch
from bandhpc.parallel.team import open_team
from bandhpc.simulation.base import BaseSimulator
from bandhpc.simulation.campaign import Campaign
from bandhpc.simulation.design import Design
from bandhpc.simulation.runs import Runs
from bandhpc.simulation.simulator import as_simulator
from bandhpc.storage.files import as_output


def simulate(
    simulator: BaseSimulator | Callable[..., Any],
    theta: ArrayLike,
    *,
    comm: Communicator | None = None,
    output: PathLike | None = None,
    parameters: Iterable[str] | None = None,
    x: ArrayLike | None = None,
    seed: int = 0,
    retry_failed: bool = False,
) -> Runs:
    """Call the simulator at each row of theta (m, p), each call on the next rank or group that falls idle.

    A call that fails becomes a row of NaN, and an entry in the result's `failures`. With `output`, each call is
    stored as it finishes, and the same call of `simulate` later makes only the runs that are missing, or with
    `retry_failed` those that failed too. `seed` decides the seeds of a simulator that takes one. Collective.
    """
    with open_team(comm) as team:
        points = as_floats(theta, "theta")
        if points.ndim != 2 or not points.size:
            raise InputError(f"theta: expected shape (runs, parameters), but found {points.shape}.")
        names = theta.parameters if isinstance(theta, Design) else None
        if parameters is not None:
            given = as_names(parameters, points.shape[1], "parameters")
            if names not in (None, given):
                raise InputError(
                    f"parameters are {list(given)}, but the design's columns are {list(names or ())}."
                )
            names = given
        require(np.isfinite(points), points, "theta", "finite", names)
        if output is not None:
            refuse_split_launch(comm)
        team.require_same({"the design": digest(points), "retry_failed": retry_failed})
        campaign = Campaign(
            as_simulator(simulator),
            team,
            parameters=names,
            x=None if x is None else as_locations(x),
            seed=whole_number(seed, "seed", least=0),
            output=as_output(output),
        )
        return campaign.run(points, retry_failed=retry_failed)
