"""The one thing that a model needs: a map from a batch of theta to a Gaussian."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from bandhpc.core.arrays import Floats
from bandhpc.core.errors import ModelError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names


@runtime_checkable
class Predictor(Protocol):
    """Simulators and emulators are predictors. Without names, columns are matched by position."""

    @property
    def parameters(self) -> Names | None: ...

    @property
    def observables(self) -> Names | None: ...

    def predict(self, theta: Floats, *, x: Floats | None = None) -> Gaussian:
        """theta (B, p) -> a Gaussian with mean (B, n). A row of NaN is a failure that the user lets pass."""
        ...


def describe_point(theta: Floats, names: Sequence[str] | None = None) -> str:
    """One theta for a message, with every digit, so that the call can be repeated."""
    values = [repr(float(value)) for value in theta]
    if names is not None:
        values = [f"{name}={value}" for name, value in zip(names, values, strict=True)]
    return f"theta = [{', '.join(values)}]"


class FailedCallError(ModelError):
    """A predictor failed at one theta. It does not know the model's name, or the parameters'."""

    def __init__(self, theta: Floats, reason: str, *, hint: str = "") -> None:
        super().__init__(f"The simulator {reason} at {describe_point(theta)}.{hint}")
        self.theta, self.reason, self.hint = theta, reason, hint

    def named(self, subject: str, parameters: Sequence[str]) -> ModelError:
        """The same failure, as an error of `subject`."""
        return ModelError(f"{subject} {self.reason} at {describe_point(self.theta, parameters)}.{self.hint}")
