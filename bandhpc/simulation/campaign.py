"""A growing list of simulator runs, made across ranks and kept on disk as they finish."""

import logging
import time
from collections.abc import Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from bandhpc.core.arrays import Floats, Integers, digest
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names, permutation
from bandhpc.core.predictor import describe_point
from bandhpc.parallel.ledger import Spending
from bandhpc.parallel.team import Team
from bandhpc.simulation.base import BaseSimulator, Request, call_seed
from bandhpc.simulation.calls import Call, as_runs, failures_among
from bandhpc.simulation.outcome import Outcome
from bandhpc.simulation.runs import Runs
from bandhpc.simulation.store import NOTES, Header, Store
from bandhpc.storage.files import check_writable
from bandhpc.storage.journal import Journal

WORTH_A_SYNC_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Campaign:
    """Its public methods are collective. A run's number decides its seed, whichever rank makes it, and when."""

    def __init__(
        self,
        simulator: BaseSimulator,
        team: Team,
        *,
        parameters: Names | None,
        x: Floats | None,
        seed: int,
        output: Path | None,
        size: int | None = None,
    ) -> None:
        self._simulator, self._team, self._x, self._seed = simulator, team, x, seed
        self._parameters, self._columns = _match(parameters, simulator.parameters)
        self._size = len(simulator.observables) if simulator.observables else size
        self._store = None if output is None else Store(output)
        self._failures_folder = self._store.failures_folder if self._store else None
        given: Header = {
            "parameters": self._parameters and list(self._parameters),
            "x": digest(x if simulator.takes_x else None),
            "seed": seed if simulator.takes_seed else None,
        }
        team.require_same(given | {"ranks": simulator.ranks, "output": output and output.name})
        with team.in_groups(simulator.ranks):
            simulator.require_ready(x)
        self._header = given
        self.calls: dict[int, Call] = {}
        if self._store:
            self._header |= team.on_root(simulator.fingerprint)
        self.fingerprint = digest(sorted(self._header.items()))
        if self._store:
            self._header[NOTES], self.calls = team.on_root(partial(self._stored, self._store))

    @property
    def notes(self) -> dict[str, Any]:
        """Plain values that are stored with the calls, and have no bearing on whether those may be used."""
        return dict(self._header.get(NOTES, {}))

    def note(self, notes: Mapping[str, Any]) -> None:
        changed, self._header[NOTES] = notes != self.notes, dict(notes)
        if changed and self.calls and (store := self._store):
            self._team.on_root(lambda: store.gather(self._header, self.calls, always=True))

    def stored_in_place_of(self, theta: Floats, start: int) -> Floats:
        """These points for the runs from `start` on, but with the stored point wherever a run is already made."""
        return np.array(
            [self.calls[run].theta if run in self.calls else row for run, row in enumerate(theta, start)]
        )

    def run(self, theta: Floats, *, start: int = 0, retry_failed: bool = False) -> Runs:
        """Make the runs from `start` on at these points, unless they are stored. Returns all up to the last."""
        stop, store = start + len(theta), self._store
        if store:
            self._require_same_design(store, theta, start)
        again = self._failed(stop) if retry_failed else set()
        wanted = [run for run in range(start, stop) if run not in self.calls or run in again]
        if len(wanted) < len(theta):
            logger.info("%d of %d runs are already stored", len(theta) - len(wanted), len(theta))
        if wanted:
            if store:
                self._team.on_root(lambda: check_writable(store.path))
            self.calls |= zip(wanted, self._make(wanted, theta[np.array(wanted) - start]), strict=True)
        if store:
            self._team.on_root(lambda: store.gather(self._header, self.calls))
        runs = as_runs(
            [self.calls[run] for run in range(stop)], self._parameters, self._simulator.observables
        )
        if failed := [run for run in runs.failures if run >= start]:
            first = f"run {failed[0]}, where the simulator {runs.failures[failed[0]].reason}"
            logger.warning("%d of %d runs failed. The first was %s", len(failed), len(theta), first)
        return runs

    def _require_same_design(self, store: Store, theta: Floats, start: int) -> None:
        for run, point in enumerate(theta.tolist(), start):
            stored = self.calls[run].theta if run in self.calls else point
            if stored != point and not (len(stored) == len(point) and np.allclose(stored, point, 1e-12, 0)):
                raise _refusal(
                    store, f"the design, whose run {run} was at {describe_point(np.array(stored))}"
                )

    def _failed(self, stop: int) -> set[int]:
        calls = [call for run, call in sorted(self.calls.items()) if run < stop]
        return {calls[row].run for row in failures_among(calls, self._simulator.observables)}

    def _make(self, runs: list[int], theta: Floats) -> list[Call]:
        team, store = self._team, self._store
        with (
            Spending("simulator runs"),
            team.in_groups(self._simulator.ranks),
            store.journal(self._header) if store else nullcontext() as journal,
        ):
            logger.info("Making %d runs, %d at a time", len(runs), team.group.count)
            return team.farm(
                lambda task: self._call(runs[task], theta[task], journal), len(runs), label="Simulating"
            )

    def _call(self, run: int, theta: Floats, journal: Journal | None) -> Call:
        """On the ranks of one group."""
        simulator, team, began = self._simulator, self._team, time.monotonic()

        def record(outcome: Outcome, *, write: bool = True) -> Call:
            call = Call.of(run, theta, outcome, time.monotonic() - began)
            # A call that was cut short because the job is failing has not failed.
            if journal and write and not (call.reason and team.should_stop()):
                journal.append(call.as_record(), sync=call.seconds > WORTH_A_SYNC_SECONDS)
            return call

        seed = call_seed(b"%d %d" % (self._seed, run)) if simulator.takes_seed else None
        request = Request(
            theta[self._columns], self._x, seed, self._size, f"run-{run}", self._failures_folder
        )
        call = record(simulator.call(request, last_words=record), write=team.group.leads)
        logger.debug("Run %d took %.3g s %s", run, call.seconds, call.reason)
        return call

    def _stored(self, store: Store) -> tuple[dict[str, Any], dict[int, Call]]:
        try:
            header, calls = store.read()
        except InputError as error:
            raise InputError(f"{error} It is left as it is: remove it, or choose another output.") from None
        if header is None:
            return {}, {}
        if not any(len(call.outputs) for call in calls.values()) and not store.journal_folder.exists():
            store.clear()  # nothing but failures, which the user has presumably mended since
            return {}, {}
        notes = header.pop(NOTES)
        if changed := [key for key in header | self._header if header.get(key) != self._header.get(key)]:
            # New code refers to new values, which is no news.
            raise _refusal(store, "the code" if "code" in changed else "the " + ", the ".join(changed))
        return notes, calls


def _match(given: Names | None, wanted: Names | None) -> tuple[Names | None, Integers | slice]:
    """The names of the design's columns, and where the simulator's parameters stand among them."""
    if wanted is None:
        return given, slice(None)
    if given is None:
        raise InputError(
            f"The simulator takes its parameters by name, {list(wanted)}, so give parameters= too."
        )
    return given, permutation(
        wanted, given, wanted_by="the simulator's {{placeholders}}", offered_by="the design"
    )


def _refusal(store: Store, change: str) -> InputError:
    return InputError(
        f"{store.path} holds runs of another problem. What has changed: {change}. They are left as they are: "
        f"choose another output, or remove that file and any {store.journal_folder.name} beside it."
    )
