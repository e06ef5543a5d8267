"""A user's Python function as a predictor."""

import traceback
from collections.abc import Callable, Iterable
from typing import Any, Literal

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import Lazy
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.predictor import FailedCallError
from bandhpc.core.signatures import call_mismatch
from bandhpc.parallel.group import Group
from bandhpc.parallel.team import current_team
from bandhpc.simulation.base import BaseSimulator, Request
from bandhpc.simulation.fingerprint import function_fingerprint
from bandhpc.simulation.outcome import Failure, Outcome, as_outcome, only_row


class Simulator(BaseSimulator):
    """A function from theta (p,) to outputs (n,), or to a `Gaussian` if it has an error of its own.

    After theta it is given, in this order: x with `takes_x`; a communicator of `ranks` ranks, on all of which it
    is called, and of which the first returns the outputs; and a whole number to seed its noise with `takes_seed`.
    With `vectorized` it maps (B, p) to (B, n), and is given B seeds.

    A call that raises, or returns NaN or inf, ends a calibration with a `ModelError`; with `on_failure="reject"`
    that theta has zero likelihood instead, and the result says how often. `observables` names the outputs.
    Change `version` whenever the results change in a way that the function's source does not show.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        *,
        vectorized: bool = False,
        takes_x: bool = False,
        ranks: int | None = None,
        takes_seed: bool = False,
        on_failure: Literal["raise", "reject"] = "raise",
        observables: Iterable[str] | None = None,
        version: str | None = None,
    ) -> None:
        if not callable(function):
            raise InputError(f"Simulator: expected a function of theta, but found {function!r}.")
        super().__init__(ranks=ranks, on_failure=on_failure, observables=observables, version=version)
        self.function, self.vectorized = function, vectorized
        self.takes_x, self.takes_seed = takes_x, takes_seed
        _check_arguments(
            function, ["theta", *takes_x * ["x"], *bool(ranks) * ["comm"], *takes_seed * ["seed"]]
        )

    def fingerprint(self) -> dict[str, Any]:
        return super().fingerprint() | function_fingerprint(self.function, values=self.version is None)

    def _attempt(self, request: Request) -> Outcome | None:
        if not self.vectorized:
            return self._invoke(request.theta, request.x, request.seed, None)
        batch = self._invoke(request.theta[None], request.x, np.array([request.seed]), 1)
        return None if batch is None else only_row(batch)

    def _predict(self, theta: Floats, x: Floats | None, size: int | None) -> Gaussian:
        if not self.vectorized:
            return super()._predict(theta, x, size)
        seeds = np.array([self._seed_at(point) for point in theta]) if self.takes_seed else None
        batch = self._agreed(self._invoke(theta, x, seeds, len(theta)))
        if not isinstance(batch, Failure):
            return batch if isinstance(batch, Gaussian) else Gaussian.structured(batch, None)
        if batch.malformed:
            self._tolerate(theta[0], batch)
        rows = super()._predict(theta, x, size)  # one call a row finds the rows at fault
        if self.on_failure == "raise":
            raise FailedCallError(theta[0], f"{batch.reason} in a batch of {len(theta)}") from batch.error
        return rows

    def _invoke(self, theta: Floats, x: Floats | None, seed: Any, points: int | None) -> Outcome | None:
        # Copies, because user code may write into its arguments.
        arguments: list[Any] = [theta.copy()]
        leads = True
        if self.takes_x and x is not None:
            arguments.append(x.copy())
        if self.ranks:
            group = team.group if (team := current_team()) else Group(None, 1)
            arguments, leads = [*arguments, group.comm], group.leads
        if self.takes_seed:
            arguments.append(seed)
        try:
            returned = self.function(*arguments)
        except Exception as error:
            return Failure(f"raised {error!r}", traceback.format_exc(), error=error)
        if self.ranks and isinstance(returned, Gaussian) and isinstance(returned.structure, Lazy):
            return Failure(
                "has ranks=, so it must give cov as a matrix and not as a function", malformed=True
            )
        return as_outcome(returned, points) if leads else None


def _check_arguments(function: Callable[..., Any], arguments: list[str]) -> None:
    if signature := call_mismatch(function, arguments):
        raise InputError(
            f"The simulator takes {signature}, but it would be called with ({', '.join(arguments)}), where theta "
            "holds all the parameters. takes_x, ranks and takes_seed each add an argument."
        )


def as_simulator(simulator: BaseSimulator | Callable[..., Any]) -> BaseSimulator:
    return simulator if isinstance(simulator, BaseSimulator) else Simulator(simulator)
