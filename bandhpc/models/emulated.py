"""The likelihood under emulators, in the space of their k components."""

import numpy as np

from bandhpc.core.arrays import Booleans, Floats, evenly_spaced
from bandhpc.core.covariance import Dense, Diagonal
from bandhpc.core.data import Data
from bandhpc.core.names import quoted
from bandhpc.core.prior import Prior
from bandhpc.core.terms import Parts, nominal
from bandhpc.emulation.emulator import Emulator
from bandhpc.emulation.latent import Matched
from bandhpc.models.force import CorrelatedForce, EmulatorForce
from bandhpc.models.likelihood import takes_first_order
from bandhpc.models.observer import Observer
from bandhpc.models.span import Span
from bandhpc.sampling.target import Stackable, Target
from bandhpc.solvers.projected import ProjectedSolver
from bandhpc.solvers.structured import Solver

NOTABLE_OUTSIDE = 0.05
MOSTLY_OUTSIDE = 0.5
CHECKED_DRAWS = 16
NOTABLE_SHORTCUT = 0.3


class EmulatedLikelihood:
    """(..., B, p) -> (..., B), at a cost that does not depend on the number of observables.

    The likelihood is low wherever the emulator is unsure, through its determinant. A `caution` below 1 takes
    that share of the determinant, and so keeps in view what is not yet ruled out. `errors` take the place of W.
    """

    def __init__(
        self,
        prior: Prior,
        span: Span,
        data: Data,
        *,
        errors: Diagonal | Dense | None = None,
        caution: float = 1.0,
    ) -> None:
        self._prior, self._span, self.caution = prior, span, caution
        constant = errors or data.covariance
        if span.loose.any():
            constant = (Parts.of(constant) + Parts(span.loose)).whole(len(data))
        self._solver = ProjectedSolver(data.y - span.offset, constant, span.basis, span.dropped, span.root)
        self.force = (EmulatorForce if span.root is None else CorrelatedForce)(
            prior, span, self._solver, caution
        )

    def __call__(self, theta: Floats) -> Floats:
        means, variances = self._span.scores(theta)
        values = self._solver.log_density(means, variances)
        if self.caution < 1:
            values -= (1 - self.caution) * self._solver.log_shrinkage(variances)
        return values

    def target(self) -> Target:
        prior = self._prior
        log_likelihood = Stackable(lambda z: self(prior.theta(z.reshape(-1, len(prior))).reshape(z.shape)))
        return Target(len(prior), log_likelihood, self.force, self._span.runs_in_z(prior))

    def unsure(self, theta: Floats) -> Booleans:
        """At which of these posterior draws the emulator's error exceeds both the data's and what is usual for it."""
        variances = self._span.scores(theta)[1]
        worst = (variances * self.precisions()).max(axis=1)
        unsure: Booleans = worst > max(1.0, 4 * np.median(worst))
        return unsure

    def precisions(self) -> Floats:
        """The precision (k,) to which the data measure each component."""
        return np.diagonal(self._solver.quadratic(np.zeros(self._span.basis.shape[1])))


def review(observer: Observer, emulator: Emulator, theta: Floats) -> tuple[list[str], bool]:
    """Warnings about a posterior with draws theta (n, p), and whether the emulator can bear it."""
    model, warnings = observer.model, list(emulator.warnings)
    outside = emulator.share_outside(theta[:, model.columns])[np.argsort(model.columns)]
    if outside.max() > NOTABLE_OUTSIDE:
        names = quoted(np.array(model.prior.names)[outside > NOTABLE_OUTSIDE])
        warnings.append(
            f"Up to {outside.max():.0%} of the posterior lies outside the design in {names}, where the "
            "emulator extrapolates. Add runs there, or narrow the prior."
        )
    some = evenly_spaced(theta, 100)
    errors = observer.predict(some).sd
    ratios = np.median(errors, axis=0) / observer.data.sd
    if rivals := int((ratios > 1).sum()):
        warnings.append(
            f"Within the posterior, for {rivals} of {len(ratios)} observables the emulator's error exceeds the data's, "
            f"by up to {ratios.max():.2g} times. More runs, or less noisy ones, would narrow the posterior."
        )
    # A gap between runs does no harm where the emulator bridges it to within the data's errors.
    remote = emulator.share_remote(some[:, model.columns]) if rivals else 0.0
    if remote > MOSTLY_OUTSIDE >= outside.max():
        warnings.append(
            f"{remote:.0%} of the posterior lies far from every run, where the emulator is too unsure to rule it "
            "out. Add runs there, or narrow the prior."
        )
    if (error := _first_order_error(observer, evenly_spaced(theta, CHECKED_DRAWS))) > NOTABLE_SHORTCUT:
        warnings.append(
            "The errors of the transformed outputs are too large beside the data's for their correlations to be "
            f"taken to first order: over the posterior, ln L is off by {error:.2g} (sd). Add runs, or drop the "
            "transform."
        )
    return warnings, emulator.validation.passed and bool(max(outside.max(), remote) <= MOSTLY_OUTSIDE)


def _first_order_error(observer: Observer, theta: Floats) -> float:
    """The spread of what the shortcut for transformed outputs changes in ln L, under the data's own errors."""
    data = observer.data
    if not takes_first_order(observer, data.terms):
        return 0.0
    prediction, errors, solver = observer.predict(theta), nominal(data.terms, data.y), Solver(len(data))
    structure = prediction.structure
    assert isinstance(structure, Matched)
    quick, exact = (
        solver.log_density(data.y - prediction.mean, errors + each, theta)
        for each in (structure.latent.first_order(), Parts.of(structure))
    )
    return float(np.std(quick - exact))
