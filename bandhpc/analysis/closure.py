"""Closure tests: does the whole method find the parameters of runs that it has not seen?"""

from dataclasses import dataclass

import numpy as np

from bandhpc.calibration.options import DEFAULT_CALLS, DEFAULT_CHAINS
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.summaries import table_lines
from bandhpc.core.arrays import Booleans, Floats, Integers, digest, positive_number, whole_number
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, positions
from bandhpc.core.prior import Prior, PriorLike, as_prior
from bandhpc.emulation.fit import emulate
from bandhpc.emulation.request import GroupsLike, TransformLike
from bandhpc.emulation.screening import junk_outputs
from bandhpc.models.model import Model
from bandhpc.models.posterior import Posterior
from bandhpc.parallel.launch import Communicator
from bandhpc.parallel.log import quiet
from bandhpc.parallel.team import Team, open_team
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.sampler import run_sampler
from bandhpc.simulation.runs import Runs

DEFAULT_TESTS = 20
MOST_CALLS = DEFAULT_CALLS // 20  # of the likelihood, in one test
LEVELS = (0.5, 0.68, 0.9, 0.95)


@dataclass(frozen=True)
class Closure:
    """Arrays have a row a test, and a column a parameter."""

    parameters: Names
    runs: Integers  # the rows that were held out
    truths: Floats
    means: Floats
    sds: Floats
    ranks: Floats  # the share of the posterior below the truth: uniform, if the method is right
    converged: Booleans

    def coverage(self, level: float = 0.9) -> Floats:
        """For each parameter, the share of tests whose central interval holds the truth."""
        shares: Floats = (np.abs(2 * self.ranks - 1) < positive_number(level, "level", most=1)).mean(axis=0)
        return shares

    def summary(self) -> str:
        heading = f"{len(self.runs)} closure tests, of which {self.converged.sum()} converged."
        return "\n".join([heading, *table_lines(self.rows())])

    def rows(self) -> list[list[str]]:
        table = np.array([self.coverage(level) for level in LEVELS]).T
        rows = [
            [name, *(f"{each:.0%}" for each in row)]
            for name, row in zip((*self.parameters, "all"), [*table, table.mean(axis=0)], strict=True)
        ]
        return [["parameter", *(f"covered by {level:.0%}" for level in LEVELS)], *rows]


def closure(
    runs: Runs,
    prior: Prior | PriorLike,
    data: Data,
    *,
    tests: int = DEFAULT_TESTS,
    comm: Communicator | None = None,
    seed: int = 0,
    ess: int = 200,
    components: int | None = None,
    transform: TransformLike = None,
    groups: GroupsLike = None,
) -> Closure:
    """Hold out `tests` runs, emulate the rest, and calibrate against each with noise from W added. Collective.

    Each test goes whole to the next idle rank. Coverage is as stated only if the design follows the prior.
    `components`, `transform` and `groups` are those of `emulate`.
    """
    with open_team(comm) as team:
        if not isinstance(runs, Runs) or not isinstance(data, Data):
            raise InputError("closure: expected Runs(theta, outputs), a prior, and Data(y, sd=...).")
        seed, ess = whole_number(seed, "seed", least=0), whole_number(ess, "ess", least=1)
        prior = as_prior(prior)
        theta, measured, complete = candidates(runs, prior, data)
        tests = checked_tests(data, len(complete), tests)
        rng = stream(seed, Purpose.CLOSURE)
        held = np.sort(rng.choice(complete, tests, replace=False))
        rest = _without(runs, held)
        emulator = emulate(
            rest, data=data, components=components, transform=transform, groups=groups, comm=comm
        )
        model = Model(emulator, prior)
        truths = theta[held]
        pseudo = measured[held] + data.covariance.draw((tests, len(data)), rng)
        seeds = rng.integers(2**32, size=tests).tolist()
        team.require_same({"the tests": digest(pseudo, model.prior.fingerprint(), ess)})

        def test(index: int) -> tuple[Floats, Floats, Floats, bool]:
            posterior = Posterior(model, data.measuring(pseudo[index]))
            draws, converged = _sample(posterior, team.alone(), seed=seeds[index], ess=ess)
            return draws.mean(axis=0), draws.std(axis=0), (draws < truths[index]).mean(axis=0), converged

        with quiet("bandhpc.sampling", "bandhpc.models"):
            found = team.farm(test, tests, label="Closure")
        means, sds, ranks, converged = map(np.array, zip(*found, strict=True))
        return Closure(model.prior.names, held, truths, means, sds, ranks, converged)


def candidates(runs: Runs, prior: Prior, data: Data) -> tuple[Floats, Floats, Integers]:
    """Each run's theta and measured outputs, and the rows that may be held out."""
    sound = np.where(junk_outputs(runs), np.nan, runs.outputs)
    measured = sound[:, data.columns_in(runs.observables, runs.outputs.shape[1], "the runs")]
    theta = _in_order_of(prior, runs)
    complete = np.isfinite(measured).all(axis=1) & (prior.log_density(theta) > -np.inf)
    return theta, measured, np.flatnonzero(complete)


def checked_tests(data: Data, complete: int, tests: int = DEFAULT_TESTS) -> int:
    """Their number, if they can be made on these data and so many `complete` runs."""
    if data.counts:
        raise InputError("closure draws Gaussian noise, but the data are counts.")
    if data.varies:
        raise InputError("closure needs a W that does not depend on the parameters, to draw its noise from.")
    what = f"of {complete} complete runs within the prior, half may be held out: tests"
    return whole_number(tests, what, least=1, most=complete // 2)


def _sample(posterior: Posterior, team: Team, *, seed: int, ess: int) -> tuple[Floats, bool]:
    """Draws (N, p), and whether they converged."""
    problem, prior = Problem.of_posterior(posterior, team), posterior.prior
    plan = Plan.make(problem.target, seed=seed, chains=DEFAULT_CHAINS, tiles=1)
    state = run_sampler(problem.target, plan, team, ess=ess, max_calls=MOST_CALLS, keep=lambda _: None)
    draws = prior.theta(problem.scores(state.trace.z.reshape(-1, len(prior))))
    return draws, not state.diagnostics.shortfalls(ess)


def _in_order_of(prior: Prior, runs: Runs) -> Floats:
    names = runs.parameters or prior.names
    if runs.theta.shape[1] != len(prior):
        raise InputError(f"The prior has {len(prior)} parameters, but the runs have {runs.theta.shape[1]}.")
    return runs.theta[:, positions(prior.names, names, wanted_by="the prior", offered_by="the runs")]


def _without(runs: Runs, held: Integers) -> Runs:
    kept = np.setdiff1d(np.arange(len(runs)), held)
    sd = None if runs.sd is None else runs.sd[kept]
    return Runs(
        runs.theta[kept], runs.outputs[kept], parameters=runs.parameters, observables=runs.observables, sd=sd
    )


def without_runs(model: Model) -> InputError:
    return InputError(f"They hold out some of a model's runs, but {model.label} has none.")
