"""The one thing that a model needs: a map from a batch of theta to a Gaussian."""

from collections.abc import Sequence
from typing import Protocol, runtime_checkable

from bandhpc.core.arrays import Floats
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
