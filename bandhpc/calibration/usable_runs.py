"""Where a simulator's runs fail: a classifier for the prior, and a warning where there is none."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from bandhpc.calibration.logistic import SparseLogistic
from bandhpc.core.arrays import Floats, evenly_spaced
from bandhpc.core.conditions import users_answer
from bandhpc.core.errors import InputError
from bandhpc.core.names import Names
from bandhpc.core.prior import Prior
from bandhpc.emulation.screening import junk_outputs
from bandhpc.simulation.runs import Runs

NOTABLE_FAILURES = 0.1  # as the chance that a run at a posterior draw fails
DRAWS_TO_JUDGE = 2000


@dataclass(frozen=True)
class RunClassifier:
    """In scikit-learn's terms, with True for a usable run."""

    fitted: Any
    feature_names_in_: Names | None

    @property
    def classes_(self) -> Any:
        return getattr(self.fitted, "classes_", (False, True))

    def predict_proba(self, theta: Floats) -> Any:
        return self.fitted.predict_proba(theta)


def classify_runs(runs: Runs, *, failed: ArrayLike | None = None, classifier: Any = None) -> RunClassifier:
    """The chance that a run is usable, as a function of theta, for `Prior(..., usable=)`.

    A run has failed if it has no output but NaN and junk, or if `failed` (m,) is True for it. A copy of
    `classifier`, which has scikit-learn's `fit` and `predict_proba`, takes the place of the sparse logistic regression.
    """
    if not isinstance(runs, Runs):
        raise InputError(f"classify_runs: expected Runs(theta, outputs), but found {type(runs).__name__}.")
    marked = np.zeros(len(runs), dtype=bool) if failed is None else np.asarray(failed)
    if marked.dtype != bool or marked.shape != (len(runs),):
        raise InputError(
            f"failed: expected True or False for each of {len(runs)} runs, but found {marked.dtype} of shape "
            f"{marked.shape}."
        )
    usable = ~marked & ~(np.isnan(runs.outputs) | junk_outputs(runs)).all(axis=1)
    if not usable.any():
        raise InputError(f"classify_runs: all {len(runs)} runs failed.")
    if classifier is None or usable.all():  # scikit-learn refuses a single class
        return RunClassifier(SparseLogistic(runs.theta, usable), runs.parameters)
    own = deepcopy(classifier)
    users_answer(lambda theta: own.fit(theta, usable), runs.theta.copy(), "The fit of the classifier")
    return RunClassifier(own, runs.parameters)


def classifier_warnings(prior: Prior, draws: Floats) -> list[str]:
    if (chance := prior.usable_share(evenly_spaced(draws, DRAWS_TO_JUDGE))) > 1 - NOTABLE_FAILURES:
        return []
    return [
        f"A run in the posterior is usable with a chance of only {chance:.0%}. So the result depends on where the "
        "classifier puts the edge of the failures, which its errors leave out. If you know the edge, give a constraint."
    ]


def failure_warnings(usable: Floats, failed: Floats, draws: Floats) -> list[str]:
    """For posterior draws among runs at these points, all in the same coordinates."""
    if not len(failed):
        return []
    points = np.vstack([usable, failed])
    fitted = SparseLogistic(points, np.arange(len(points)) < len(usable))
    chances = fitted.predict_proba(evenly_spaced(draws, DRAWS_TO_JUDGE))[:, 0]
    # Failures that are spread evenly leave no holes, and a classifier would change nothing.
    if not fitted.terms or (share := chances.mean()) < NOTABLE_FAILURES:
        return []
    return [
        f"About {share:.0%} of the posterior lies where runs fail, and rests on the emulator's extrapolation. Mend the "
        "simulator there, or leave that region out of the prior: by a constraint, or with a classifier of usable runs."
    ]
