"""One target's run between rounds."""

from dataclasses import dataclass, replace

import numpy as np

from bandhpc.sampling.adaptation import first_settings
from bandhpc.sampling.evidence import Estimate
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.schedule import Round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, Target
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.verdict import Diagnostics


@dataclass(frozen=True)
class Ladders:
    plan: Plan
    settings: Settings
    replicas: Replicas
    calls: Calls


@dataclass(frozen=True)
class State(Ladders):
    """The latest trace with its diagnostics, and all that is needed to go on."""

    next_round: Round
    trace: Trace
    diagnostics: Diagnostics

    @property
    def dimension(self) -> int:
        return int(self.replicas.z.shape[-1])

    @property
    def tuned(self) -> bool:
        """Whether the last round mixed, and did not drift."""
        return self.next_round.tuned_on > 0


def exact_state(plan: Plan, log_likelihood: float) -> State:
    """With no parameters there is nothing to sample, and the likelihood is the evidence."""
    slots, none, evidence = (2, plan.ladders), np.zeros(0), Estimate(log_likelihood, 0.0)
    values, weights = np.full(slots, log_likelihood), np.zeros((1, 1, plan.ladders))
    return State(
        plan,
        replace(first_settings(Target(0, np.asarray)), betas=np.ones(1)),
        Replicas(np.zeros((*slots, 0)), values, np.zeros(slots, dtype=bool)),
        Calls(1),
        Round.afresh(tuned_on=1),
        Trace(np.zeros((*weights.shape, 0)), values[None], weights, weights, 1, 1, 0),
        Diagnostics(
            none, none, none, 1.0, False, 0, 0, evidence, evidence, np.array([0.0, 1.0]), np.zeros(1)
        ),
    )
