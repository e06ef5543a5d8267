"""What all simulators share: a guarded call, alone or in a group, and a prediction made of such calls."""

import hashlib
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import numpy as np

from bandhpc.core.arrays import Floats, whole_number
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names, as_names
from bandhpc.core.predictor import FailedCallError, describe_point
from bandhpc.parallel.team import current_team
from bandhpc.simulation.outcome import Failure, Outcome, stack

LastWords = Callable[[Failure], object]

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class Request:
    """One call."""

    theta: Floats
    x: Floats | None = None
    seed: Any = None
    size: int | None = None  # the number of outputs, where it is known
    label: str = "call"
    folder: Path | None = None  # under which the files of a failed call may be kept


class BaseSimulator(ABC):
    parameters: Names | None = None
    vectorized = False
    takes_x = False
    takes_seed = False
    last_rejection = ""  # why this rank's latest rejected call failed

    def __init__(
        self,
        *,
        ranks: int | None,
        on_failure: Literal["raise", "reject"],
        observables: Iterable[str] | None,
        version: str | None,
    ) -> None:
        if on_failure not in ("raise", "reject"):
            raise InputError(f'on_failure is {on_failure!r}, but it must be "raise" or "reject".')
        self.ranks = None if ranks is None else whole_number(ranks, "ranks", least=1)
        self.on_failure, self.version = on_failure, None if version is None else str(version)
        self.observables = None if observables is None else as_names(observables, None, "observables")

    @property
    def _has_leader(self) -> bool:
        """Whether only a group's first rank learns the outputs. If not, each makes the call for itself."""
        return self.ranks is not None

    @abstractmethod
    def _attempt(self, request: Request) -> Outcome | None:
        """This rank's part in a call. Only the group's first rank need give outputs."""

    def fingerprint(self) -> dict[str, Any]:
        """What must stay the same for stored calls to be used again, by parts that a refusal can name."""
        return {"version": self.version, "observables": self.observables and list(self.observables)}

    def call(self, request: Request, last_words: LastWords | None = None) -> Outcome:
        """The outcome, equal on all ranks of the group. `last_words` hears of a failure that aborts the job."""
        outcome = self._agreed(self._attempt(request), last_words)
        if isinstance(outcome, Failure) and (team := current_team()):
            team.safe_point(at_once=True)  # a call that was cut short by a stop has not failed
        return outcome

    def predict(self, theta: Floats, *, x: Floats | None = None, size: int | None = None) -> Gaussian:
        """theta (B, p) -> a Gaussian with mean (B, n). Rejected calls are rows of NaN."""
        self.require_ready(x)
        prediction = self._predict(theta, x, len(self.observables) if self.observables else size)
        mean = prediction.mean
        if not np.isfinite(mean).all():
            bad = ~np.isfinite(mean)
            row, column = np.argwhere(bad)[0]
            if self.on_failure == "raise" or not self.last_rejection:  # a crash says more than its row of NaN
                self._tolerate(theta[row], Failure(f"returned {mean[row, column]} as output {column}"))
            mean[bad.any(axis=1)] = np.nan
        if self.observables and mean.shape[1] != len(self.observables) and not np.isnan(mean).all():
            raise InputError(
                f"The simulator returned {mean.shape[1]} outputs, but names {len(self.observables)}."
            )
        return prediction

    def require_ready(self, x: Floats | None) -> None:
        if self.takes_x and x is None:
            raise InputError("The simulator takes x, but there is none. Give x=.")
        team = current_team()
        if self.ranks and self.ranks != (team.group.size if team else 1):
            raise InputError(
                f"The simulator needs {self.ranks} ranks for a call, so it must be used with comm=."
            )

    def _predict(self, theta: Floats, x: Floats | None, size: int | None) -> Gaussian:
        team, outcomes = current_team(), []
        for point in theta:
            if team:
                team.safe_point()
            outcome = self.call(Request(point, x, self._seed_at(point), size))
            if isinstance(outcome, Failure):
                self._tolerate(point, outcome)
            outcomes.append(outcome)
        return stack(outcomes)

    def _seed_at(self, theta: Floats) -> int | None:
        """In a chain the seed follows from theta, so that it is the same whichever rank makes the call."""
        return call_seed(theta.tobytes()) if self.takes_seed else None

    def _agreed(self, own: Outcome | None, last_words: LastWords | None = None) -> Outcome:
        team = current_team()
        if team is None or not self._has_leader:
            assert own is not None
            return own
        failure = own if isinstance(own, Failure) else None
        outcomes = team.group.share(
            own,
            failure=failure.error if failure else None,
            last_words=(lambda: last_words(failure)) if last_words and failure else None,
        )
        first = next((each for each in outcomes if isinstance(each, Failure)), outcomes[0])
        assert first is not None
        return failure if failure and failure == first else first

    def _tolerate(self, theta: Floats, failure: Failure) -> None:
        """Raise, unless the user has asked for failures to be rejected."""
        if failure.malformed:
            raise InputError(f"The simulator {failure.reason}.")
        if self.on_failure == "raise":
            hint = f" Its log ends:\n{failure.log.rstrip()}" if failure.log and not failure.error else ""
            raise FailedCallError(theta, failure.reason, hint=hint) from failure.error
        self.last_rejection = failure.reason
        logger.debug("Rejected %s: the simulator %s", describe_point(theta), failure.reason)


def call_seed(key: bytes) -> int:
    """From 1 to 2^31 - 2, which even an old Fortran generator accepts."""
    return int.from_bytes(hashlib.blake2b(key, digest_size=8).digest()) % (2**31 - 2) + 1
