"""A new ladder and new moves for the next round, from the last one."""

from dataclasses import replace

import numpy as np

from bandhpc.parallel.team import Team
from bandhpc.sampling import ladder
from bandhpc.sampling.adaptation import adapt_shapes, adapt_steps, with_leapfrogs, worth_of_draws
from bandhpc.sampling.reference_fit import patched
from bandhpc.sampling.replicas import Replicas
from bandhpc.sampling.rounds import RoundRecord
from bandhpc.sampling.settings import Settings
from bandhpc.sampling.target import Target
from bandhpc.sampling.verdict import Diagnostics


def retune(
    target: Target, team: Team, settings: Settings, record: RoundRecord, diagnostics: Diagnostics
) -> tuple[Settings, Replicas]:
    """Each new rung inherits the replicas, the steps and the draws of the nearest old one."""
    rungs, slots = len(settings.betas), len(record.replicas.z)
    tally = np.add.reduceat(record.tallies.sum(axis=0), np.arange(rungs), axis=1)
    betas = ladder.respaced(diagnostics.betas, diagnostics.rejection_rates)[1:]
    donors = ladder.nearest_rungs(betas, settings.betas)
    # Swaps refresh a warm rung too, which its tally does not show.
    worth = worth_of_draws(tally) + 0.1 * (np.arange(rungs) < rungs - 1)
    scans = record.trace.scans

    stepped = adapt_steps(settings, tally)

    def fit(row: int) -> Settings:
        visited = record.visited[:, row + 1 : None if row == rungs - 1 else row + 2]
        effective = visited[0, ..., 0].size * min(1 + scans * worth[row], len(visited))
        fitted = adapt_shapes(
            stepped.take(np.array([row])), target, visited.reshape(-1, target.dimension), effective
        )
        if row < rungs - 1:
            return fitted
        z, at_z = record.visited.reshape(-1, target.dimension), record.at_visited.ravel()
        return replace(fitted, references=patched(fitted.references, z, at_z, diagnostics.evidence.value))

    # The cold rung, which has the most to fit, goes first.
    needed = sorted(set(donors.tolist()), reverse=True)
    fits = dict(zip(needed, team.map(fit, needed), strict=True))
    tuned = with_leapfrogs(replace(Settings.stacked([fits[donor] for donor in donors]), betas=betas))
    return tuned, record.replicas.take(np.concatenate([[0], donors[:-1] + 1, np.arange(rungs, slots)]))
