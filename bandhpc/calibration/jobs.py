"""The two kinds of calibration, one model or several, in the one form that `solve` takes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any, Protocol

import numpy as np

from bandhpc.calibration.average import Average
from bandhpc.calibration.conclude import conclude, spent, versions
from bandhpc.calibration.outlook import Outlook
from bandhpc.calibration.problem import Problem
from bandhpc.calibration.result import Result
from bandhpc.core.errors import InputError
from bandhpc.core.names import quoted
from bandhpc.parallel.team import Team
from bandhpc.sampling.averaging import Averaging, Survey
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.sampler import Sampler, run_sampler
from bandhpc.sampling.standing import MAJOR
from bandhpc.sampling.state import State
from bandhpc.sampling.target import Target


class Job[Progress: (State, Survey), Found: (Result, Average)](Protocol):
    """`start`, `run` and the `conclude` of a finished run are collective."""

    problems: Sequence[Problem]
    targets: list[Target]

    def fingerprint(self) -> dict[str, Any]: ...

    def start(self, plan: Plan) -> Progress: ...

    def run(self, progress: Progress, keep: Callable[[Progress], None]) -> Progress: ...

    def states(self, progress: Progress) -> Sequence[State]:
        """One for each target."""
        ...

    def satisfied(self, progress: Progress) -> bool: ...

    def outlook(self, progress: Progress) -> Outlook: ...

    def conclude(self, progress: Progress, *, finished: bool) -> Found: ...


class OneModel:
    def __init__(self, problem: Problem, limits: Mapping[str, int], team: Team) -> None:
        self._problem, self._limits, self._team = problem, limits, team
        self.problems: Sequence[Problem] = [problem]
        self.targets = [problem.target]

    def fingerprint(self) -> dict[str, Any]:
        return self._problem.fingerprint | {"models": None, "method": None}

    def start(self, plan: Plan) -> State:
        state = Sampler(self.targets[0], self._team, self._limits["ess"]).start(
            plan, self._limits["max_calls"]
        )
        if state.diagnostics.evidence.value == -np.inf:
            raise InputError(f'"{self._problem.name}" has no parameters, and its likelihood is zero.')
        return state

    def run(self, progress: State, keep: Callable[[State], None]) -> State:
        return run_sampler(self.targets[0], progress, self._team, keep=keep, **self._limits)

    def states(self, progress: State) -> list[State]:
        return [progress]

    def satisfied(self, progress: State) -> bool:
        return not progress.diagnostics.shortfalls(self._limits["ess"])

    def outlook(self, progress: State) -> Outlook:
        return Outlook.of([(self._problem.name, progress)], progress.calls.total, **self._limits)

    def conclude(self, progress: State, *, finished: bool) -> Result:
        shortfalls = progress.diagnostics.shortfalls(self._limits["ess"], self._problem.prior.names)
        faults = spent(shortfalls, progress.calls.total, self._limits, finished=finished)
        return conclude(self._problem, progress, self._limits, self._team, faults, finished=finished)[0]


class SeveralModels:
    def __init__(
        self, problems: Sequence[Problem], weights: Sequence[float], limits: Mapping[str, int], team: Team
    ) -> None:
        self.problems, self._weights, self._limits, self._team = problems, list(weights), limits, team
        self.targets = [replace(each.target, label=f"{each.name}: ") for each in problems]
        self._averaging = Averaging(self.targets, np.array(weights), team, **limits)

    def fingerprint(self) -> dict[str, Any]:
        own = {
            f'{key} of "{each.name}"': value
            for each in self.problems
            for key, value in each.fingerprint.items()
        }
        return {"models": [each.name for each in self.problems], "prior weights": self._weights} | own

    def start(self, plan: Plan) -> Survey:
        seeds = stream(plan.seed, Purpose.MODEL).choice(2**32, len(self.targets), replace=False).tolist()
        plans = [
            Plan.make(target, seed=seed, chains=plan.chains, tiles=plan.tiles)
            for target, seed in zip(self.targets, seeds, strict=True)
        ]
        return self._averaging.start(plan, plans)

    def run(self, progress: Survey, keep: Callable[[Survey], None]) -> Survey:
        return self._averaging.run(progress, keep)

    def states(self, progress: Survey) -> Sequence[State]:
        return progress.states

    def satisfied(self, progress: Survey) -> bool:
        return not self._shortfalls(progress) and not self._disagreements(progress)

    def outlook(self, progress: Survey) -> Outlook:
        standing = self._averaging.standing(progress)
        named = zip(self.problems, progress.states, strict=True)
        unfinished = [
            (each.name, state) for model, (each, state) in enumerate(named) if standing.shortfalls(model)
        ]
        return Outlook.of(unfinished, progress.calls, **self._limits)

    def conclude(self, progress: Survey, *, finished: bool) -> Average:
        standing, limits = self._averaging.standing(progress), self._limits
        faults = spent(self._shortfalls(progress), progress.calls, limits, finished=finished)
        faults, notes = faults + self._disagreements(progress), []
        results = {}
        for model, (problem, state) in enumerate(zip(self.problems, progress.states, strict=True)):
            major = standing.is_major(model)
            own = state.diagnostics.shortfalls(limits["ess"], problem.prior.names)
            if own and not major:
                own.insert(
                    0,
                    f"Its probability is under {MAJOR}, so it was sampled for its ln Z and not for its draws.",
                )
            results[problem.name], flaws = conclude(
                problem, state, limits, self._team, own, finished=finished, brief=not major
            )
            # An unsound emulator may be the very reason why a model looks improbable.
            faults += [f"{problem.name}: {flaw}" for flaw in flaws]
            remarks = [each for each in results[problem.name].warnings if each not in own + flaws]
            notes += [f"{problem.name}: {remark}" for remark in remarks]
        if finished and progress.jumps and (unchecked := standing.unchecked(progress.jumps)):
            notes.append(
                f"Too few jumps reached {quoted(self.problems[model].name for model in unchecked)} to check the "
                "probability, which rests on the models' own evidences."
            )
        settings = {**asdict(progress.plan), **limits, "finished": finished}
        return Average(
            results,
            self._weights,
            not faults,
            faults + notes,
            progress.jumps,
            progress.calls,
            settings,
            self.fingerprint(),
            dict(versions()),
        )

    def _shortfalls(self, survey: Survey) -> list[str]:
        standing, problems = self._averaging.standing(survey), self.problems
        return [
            f"{problem.name}: {shortfall}"
            for model, problem in enumerate(problems)
            for shortfall in standing.shortfalls(model, problem.prior.names)
        ]

    def _disagreements(self, survey: Survey) -> list[str]:
        found, problems = [], self.problems
        for model, how in self._averaging.standing(survey).disagreements(survey.jumps).items():
            best = problems[survey.jumps.best if survey.jumps else 0].name
            found.append(f'ln of the Bayes factor of "{problems[model].name}" against "{best}" is {how}.')
        return found
