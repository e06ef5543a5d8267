"""The likelihood for work that every rank follows in step, such as the search for modes."""

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.parallel.progress import report
from bandhpc.parallel.team import Team
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.target import Calls, CountedLikelihood, Target


class SharedLikelihood:
    """ln L at points of any leading shape, which every rank has. Each computes its tiles' share."""

    def __init__(self, target: Target, plan: Plan, team: Team) -> None:
        self._target, self._tiles, self._team = target, plan.tiles, team
        self.calls = Calls()

    def __call__(self, z: Floats) -> Floats:
        points = z.reshape(-1, z.shape[-1])
        values, calls = zip(
            *self._team.map(
                self._evaluate, np.array_split(points, self._target.batches(len(points), self._tiles))
            ),
            strict=True,
        )
        self.calls = sum(calls, self.calls)
        report(f"{self._target.label}Searching for modes", f"{self.calls.total} calls")
        return np.concatenate(values).reshape(z.shape[:-1])

    def _evaluate(self, points: Floats) -> tuple[Floats, Calls]:
        likelihood = CountedLikelihood(self._target)
        return likelihood(points), likelihood.calls
