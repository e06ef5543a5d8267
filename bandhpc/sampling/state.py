"""One target's run between rounds."""

from dataclasses import dataclass, replace

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.parallel.team import Team
from bandhpc.sampling.adaptation import first_settings
from bandhpc.sampling.evidence import Estimate
from bandhpc.sampling.plan import Plan
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.schedule import Round
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Calls, Target
from bandhpc.sampling.trace import Trace
from bandhpc.sampling.verdict import Diagnostics, diagnose_mixing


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
        """Whether the next round's draws will be kept."""
        return self.next_round.tuned_on > 0


def exact_state(plan: Plan, log_likelihood: float) -> State:
    """With no parameters there is nothing to sample, and the likelihood is the evidence."""
    none, evidence = np.zeros(0), Estimate(log_likelihood, 0.0)
    found = Diagnostics(
        none, none, none, 1.0, False, 0, 0, evidence, evidence, np.array([0.0, 1.0]), np.zeros(1)
    )
    trace = _cold_trace(np.zeros((plan.ladders, 1, 0)), np.full((plan.ladders, 1), log_likelihood))
    return _untempered(plan, trace, found, Calls(1))


def state_of_draws(plan: Plan, z: Floats, log_likelihood: Floats, evidence: Estimate, team: Team) -> State:
    """For draws (chain, draw, d) that were made elsewhere."""
    trace, plan = _cold_trace(z, log_likelihood), replace(plan, chains=len(z))
    found = replace(diagnose_mixing(trace, len(z), team), stepping_stones=evidence, bridge=evidence)
    return _untempered(plan, trace, found, Calls())


def _cold_trace(z: Floats, log_likelihood: Floats) -> Trace:
    """A chain stands for a ladder with one walker, which also fills the prior's slot."""
    values = log_likelihood.T[:, None]
    weights = np.zeros(values.shape)
    return Trace(z.swapaxes(0, 1)[:, None], values.repeat(2, axis=1), weights, weights, len(values), 1, 0)


def _untempered(plan: Plan, trace: Trace, found: Diagnostics, calls: Calls) -> State:
    values = trace.log_likelihood[-1]
    replicas = Replicas(trace.z[-1].repeat(2, axis=0), values, np.zeros(values.shape, dtype=bool))
    settings = replace(first_settings(Target(trace.z.shape[-1], np.asarray)), betas=np.ones(1))
    return State(plan, settings, replicas, calls, Round.afresh(tuned_on=1), trace, found)
