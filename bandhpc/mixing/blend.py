"""The mixed mean, with the models' errors carried through the same linear map."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from bandhpc.core.arrays import Floats, Integers, digest
from bandhpc.core.covariance import Covariance, Dense, Diagonal
from bandhpc.core.data import Data
from bandhpc.core.errors import InputError
from bandhpc.core.gaussian import Gaussian
from bandhpc.core.names import Names
from bandhpc.core.terms import Parts, Points, Term, fixed
from bandhpc.mixing.member import Gains, Member, Values, Weigher
from bandhpc.models.discrepancy import Discrepancy
from bandhpc.models.observer import Observer
from bandhpc.models.span import Span

MOST_ENTRIES = 12_000  # models times points, where their joint covariance is a full matrix


class Blend:
    """A predictor of the data's observables, in their order."""

    observables = None

    def __init__(self, members: Sequence[Member], weigher: Weigher, parameters: Names, data: Data) -> None:
        self.members, self.weigher, self.parameters, self.data = members, weigher, parameters, data
        self._latest: dict[bytes | None, tuple[bytes, Gains]] = {}

    def predict(self, theta: Floats, *, x: Floats | None = None) -> Gaussian:
        x = None if x is self.data.x else x
        gains, predictions = self.gains(theta, x), self.predictions(theta, x)
        mean = gains.of_means(np.stack([each.mean for each in predictions], axis=1))
        return Gaussian.structured(mean, _own_errors(gains, predictions))

    def span(self, middle: Floats) -> Span | None:
        """Constant gains of emulators and tables leave a prediction that is linear in all their components.

        Gains that vary are taken at the middle of their prior.
        """
        spans = [span for each in self.members if (span := each.model.span(self.data))]
        if len(spans) < len(self.members):
            return None
        gains = self.gains(middle, None)
        exact = self.weigher.constant and all(span.exact for span in spans)
        basis, dropped = (
            np.hstack([gains.of_columns(model, getattr(span, name)) for model, span in enumerate(spans)])
            for name in ("basis", "dropped")
        )
        sources = tuple(
            (emulator, self.columns_of(member)[columns])
            for member, span in zip(self.members, spans, strict=True)
            for emulator, columns in span.sources
        )
        offset = gains.of_means(np.array([[span.offset for span in spans]]))[0]
        loose = (gains.shares[0] ** 2 * [span.loose for span in spans]).sum(axis=0)
        return Span(offset, basis, dropped, loose, sources, exact)

    def predictions(self, theta: Floats, x: Floats | None) -> list[Gaussian]:
        return [each.observer.predict(theta[:, self.columns_of(each)], x) for each in self.members]

    def columns_of(self, member: Member) -> Integers:
        return np.array([self.parameters.index(name) for name in member.model.prior.names], dtype=np.int64)

    def values(self, theta: Floats) -> Values:
        return dict(zip(self.parameters, theta.T, strict=True))

    def gains(self, theta: Floats, x: Floats | None) -> Gains:
        """The mean and the discrepancy ask for the same ones in turn, so the latest are kept."""
        place, key = None if x is None else x.tobytes(), b"" if self.weigher.constant else theta.tobytes()
        if place not in self._latest or self._latest[place][0] != key:
            self._latest[place] = key, self.weigher.gains(self.values(theta), len(theta), x)
        return self._latest[place][1]


class BlendedDiscrepancy(Discrepancy):
    """A' V A. At new points the models are mixed among those points alone, which leaves the fit as it was."""

    def __init__(self, blend: Blend) -> None:
        self._blend = blend

    def term(self, observer: Observer, x: Floats | None = None) -> Term:
        blend = self._blend
        terms = [each.term for each in blend.members if each.term]
        fingerprint = digest([each.term and each.term.fingerprint for each in blend.members])
        if blend.weigher.constant and all(term.constant for term in terms):
            parts = self._parts(x, Points(np.zeros((1, len(blend.parameters))), {}, np.zeros((1, 0))))
            parts = Parts.of(parts.whole(len(blend.data if x is None else x)))
            return Term(partial(fixed, parts), fingerprint, dense=bool(parts.blocks))
        dense = blend.weigher.correlated or any(term.dense for term in terms)
        return Term(partial(self._parts, x), fingerprint, uses_theta=True, dense=dense)

    def _parts(self, x: Floats | None, points: Points) -> Parts:
        blend, theta = self._blend, points.theta
        batch, size = len(theta), len(blend.data if x is None else x)
        gains = self._gains(theta, x, size)
        errors = [each.errors(blend.values(theta), batch, x) for each in blend.members]
        if gains.matrices is None:
            return _weighted(errors, gains.shares)
        across = blend.weigher.across(np.sqrt(error_variances(errors, batch, size)), x)
        joint = stacked_errors(errors, across, batch, size, None if x is None else blend.data.coinciding(x))
        stacked = gains.matrices.reshape(len(gains.matrices), -1, size)
        return Parts.of(Dense(stacked.mT @ joint @ stacked))

    def _gains(self, theta: Floats, x: Floats | None, size: int) -> Gains:
        """Where x starts with the data's points, those and the new ones are each mixed by themselves."""
        blend, known = self._blend, len(self._blend.data)
        if x is None or blend.data.x is None or not np.array_equal(x[:known], blend.data.x):
            sets = [(slice(size), blend.gains(theta, x))]
        else:
            sets = [(slice(known), blend.gains(theta, None))]
            sets += [(slice(known, size), blend.gains(theta, x[known:]))] if size > known else []
        first = sets[0][1]
        shares = np.empty((*first.shares.shape[:2], size))
        matrices = None if first.matrices is None else np.zeros((*shares.shape, size))
        for points, each in sets:
            shares[..., points] = each.shares
            if matrices is not None:
                matrices[..., points, points] = each.matrices
        return Gains(shares, matrices)


def error_variances(errors: Sequence[Parts], batch: int, size: int) -> Floats:
    """(B, K, n)."""
    variances = np.empty((batch, len(errors), size))
    for model, each in enumerate(errors):
        variances[:, model] = each.diagonal(batch, size) if each.blocks or each.columns else each.variances
    return variances


def stacked_errors(
    errors: Sequence[Parts],
    across: dict[tuple[int, int], Floats],
    batch: int,
    size: int,
    coinciding: Floats | None = None,
) -> Floats:
    """The joint covariance (B, K n, K n), with zeros for what is infinite."""
    models, every = len(errors), np.arange(batch)
    if models * size > MOST_ENTRIES:
        raise InputError(
            f"Mixing correlated errors by precision takes models x points up to {MOST_ENTRIES}, but there are "
            f"{models} x {size}."
        )
    joint = np.zeros((batch, models, size, models, size))
    for model, each in enumerate(errors):
        independent = np.where(np.isinf(each.variances), 0.0, each.variances)[..., None]
        joint[:, model, :, model] = each.without_columns().entries(every, slice(0, size), slice(0, size))
        joint[:, model, :, model] += independent * (np.eye(size) if coinciding is None else coinciding)
    for (first, second), block in across.items():
        joint[:, first, :, second], joint[:, second, :, first] = block, block.mT
    return joint.reshape(batch, models * size, -1)


def _weighted(errors: Sequence[Parts], shares: Floats) -> Parts:
    return sum((each.weighted(shares[:, model]) for model, each in enumerate(errors)), Parts())


def _own_errors(gains: Gains, predictions: Sequence[Gaussian]) -> Covariance | None:
    """A' Sigma A: the errors of emulators, which pass through the weights but do not set them."""
    if all(each.structure is None for each in predictions):
        return None
    batch, size = predictions[0].mean.shape
    if gains.matrices is not None:
        pairs = zip(gains.matrices.swapaxes(0, 1), predictions, strict=True)
        return Dense(np.sum([gain.mT @ each.cov @ gain for gain, each in pairs if each.structure], axis=0))
    parts = _weighted([Parts.of(each.structure) for each in predictions], gains.shares)
    if parts.blocks or parts.columns:
        return Dense(parts.dense(np.arange(batch), size))
    return Diagonal(np.broadcast_to(parts.variances, (batch, size)))
