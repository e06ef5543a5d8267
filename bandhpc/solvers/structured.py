"""ln N(r; 0, C) for any sum of parts, with no more factoring than its structure demands.

C = A + U'U, where A holds the variances and the blocks. A diagonal A needs no factor, a dense one is factored
once for all points that share it, one of a process on a line is factored in O(n), and U enters by Woodbury's identity.
"""

from collections import OrderedDict
from contextlib import suppress

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.core.covariance import rounding_share
from bandhpc.core.errors import InputError
from bandhpc.core.terms import Parts
from bandhpc.parallel.group import Group
from bandhpc.parallel.team import current_team
from bandhpc.solvers.batched import batched_log_density
from bandhpc.solvers.constant import LOG_TWO_PI
from bandhpc.solvers.dense import MATRIX, Factor, LocalFactor
from bandhpc.solvers.distributed import DistributedFactor
from bandhpc.solvers.markov import Markov
from bandhpc.solvers.woodbury import LARGEST_RATIO, with_low_rank

LARGEST_BATCHED = 64  # up to this size one call that factors a whole batch beats a call a matrix
HELD_BYTES = 300_000_000  # of factors that are kept for later points


class BadCovarianceError(ArithmeticError):
    """The covariance cannot be factored at one point of a batch."""

    def __init__(self, point: int, reason: str) -> None:
        super().__init__(reason)
        self.point = point


class Solver:
    """Points whose `keys` (B, d) are equal must have the same A. The last `held` factors are kept, by key."""

    def __init__(self, size: int) -> None:
        self._size, self.held, self.distributed = size, 1, False
        self.factorisations = 0
        self._factors: OrderedDict[bytes | None, Factor] = OrderedDict()
        self._group: Group | None = None  # that holds the factors

    def log_density(self, residuals: Floats, parts: Parts, keys: Floats) -> Floats:
        """(B, n) -> (B,)."""
        batch, size = residuals.shape
        if not parts.blocks and not parts.columns:
            self._require_positive(parts.variances, batch)
            logs = np.log(parts.variances).sum(axis=-1) + size * LOG_TWO_PI
            densities: Floats = -(np.vecdot(residuals / parts.variances, residuals) + logs) / 2
            return densities
        if parts.blocks and keys.size and size <= LARGEST_BATCHED and not self.distributed:
            # Columns that dwarf the rest would round it away in the sum.
            least_share = 1 / LARGEST_RATIO if parts.columns else rounding_share(size)
            try:
                matrices = parts.dense(np.arange(batch), size)
                densities = batched_log_density(residuals, matrices, least_share=least_share)
                if not np.isnan(densities).any():
                    return densities
            except np.linalg.LinAlgError, InputError:
                pass  # taking them one at a time finds the point and the reason
        products, log_determinants = self.products(residuals[:, None], parts, keys)
        result: Floats = -(products[:, 0, 0] + log_determinants + size * LOG_TWO_PI) / 2
        return result

    def products(self, rows: Floats, parts: Parts, keys: Floats) -> tuple[Floats, Floats]:
        """For rows R (B, m, n): R C^-1 R' (B, m, m), and ln det C (B,)."""
        batch, count = rows.shape[:2]
        if parts.columns:
            rows = np.concatenate([rows, parts.low_rank(batch)], axis=1)
        if parts.blocks:
            left, right, log_determinants = self._through_factors(rows, parts, keys)
        else:
            self._require_positive(parts.variances, batch)
            left, right = rows / parts.variances[..., None, :], rows
            log_determinants = np.log(parts.variances).sum(axis=-1) + np.zeros(batch)
        if not parts.columns:
            return left @ right.mT, log_determinants
        products, growth = with_low_rank(left, right, count)
        return products, log_determinants + growth

    def _through_factors(self, rows: Floats, parts: Parts, keys: Floats) -> tuple[Floats, Floats, Floats]:
        """The rows' halves under each point's A, and ln det A."""
        batch, count, size = rows.shape
        block, *others = parts.blocks
        if isinstance(block, Markov) and not others and not self.distributed:
            with suppress(np.linalg.LinAlgError):  # a dense factor finds the point and the reason
                white, log_determinants = block.whitened(rows, parts.variances)
                return white, white, log_determinants
        left, right, log_determinants = np.zeros(rows.shape), np.zeros(rows.shape), np.full(batch, np.inf)
        sharing: dict[bytes, list[int]] = {}
        for point, key in enumerate(keys):
            sharing.setdefault(key.tobytes(), []).append(point)
        for key, points in sharing.items():
            if np.isposinf(parts.variances_at(points[0], size)).any():
                continue  # the density is zero
            factor = self._factor(key, parts, points[0])
            left[points], right[points] = (
                each.reshape(-1, count, size) for each in factor.halves(rows[points].reshape(-1, size))
            )
            log_determinants[points] = factor.log_determinant
        return left, right, log_determinants

    def _factor(self, key: bytes, parts: Parts, point: int) -> Factor:
        team = current_team()
        group = team.group if team and self.distributed else None
        if group is not self._group:
            self._group, self._factors = group, OrderedDict()
        if key in self._factors:
            self._factors.move_to_end(key)
            return self._factors[key]
        if team:
            team.safe_point()
        factor: Factor
        if len(self._factors) >= (1 if group else self.held):
            factor = self._factors.popitem(last=False)[1]
        else:
            factor = DistributedFactor(self._size, group) if group else LocalFactor(self._size)
        self.factorisations += 1
        try:
            factor.factor(parts, point)
        except InputError as error:
            self._factors[None] = factor  # for its memory
            raise BadCovarianceError(point, str(error)) from error.__cause__
        self._factors[key] = factor
        return factor

    def _require_positive(self, variances: Floats, batch: int) -> None:
        if (variances > 0).all():
            return
        point, row = np.argwhere(~(np.broadcast_to(variances, (batch, self._size)) > 0))[0]
        raise BadCovarianceError(
            int(point),
            f"{MATRIX} is not positive definite: row {row} has no independent error. Give it a statistical one.",
        )
