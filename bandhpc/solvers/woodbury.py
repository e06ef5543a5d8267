"""From A to C = A + U'U, where U has few rows."""

import numpy as np

from bandhpc.core.arrays import Floats

# Of U A^-1 U'. The identity takes a difference of numbers this large, and so loses half of the digits.
LARGEST_RATIO = 1e8


def with_low_rank(left: Floats, right: Floats, count: int) -> tuple[Floats, Floats]:
    """R C^-1 R' (B, count, count), and ln det C - ln det A (B,).

    `left` and `right` (B, count + k, n) are halves of the rows S = [R; U], so that left right' = S A^-1 S'.
    """
    products = left @ right.mT
    rank = products.shape[1] - count
    inner, across = products[:, count:, count:] + np.eye(rank), products[:, count:, :count]
    steep = np.flatnonzero(np.diagonal(inner, axis1=1, axis2=2).max(axis=1, initial=0.0) > LARGEST_RATIO)
    inner[steep] = np.eye(rank)  # theirs may have been rounded to a singular matrix
    products = products[:, :count, :count] - across.mT @ np.linalg.solve(inner, across)
    logs = np.linalg.slogdet(inner)[1]
    if len(steep):
        products[steep], logs[steep] = _by_projection(left[steep], right[steep], count)
    return products, logs


def _by_projection(left: Floats, right: Floats, count: int) -> tuple[Floats, Floats]:
    """The same by modified Gram-Schmidt on [R 0; U I], which subtracts rows and not their squares."""
    batch, rows = left.shape[:2]
    border = np.broadcast_to(np.eye(rows, rows - count, -count), (batch, rows, rows - count))
    left, right = (np.concatenate([half, border], axis=2) for half in (left, right))
    logs = np.zeros(batch)
    for row in reversed(range(count, rows)):
        overlaps = left[:, : row + 1] @ right[:, row, :, None]
        shares = overlaps[:, :row] / overlaps[:, row:]
        for half in (left, right):
            half[:, :row] -= shares * half[:, row, None]
        logs += np.log(overlaps[:, row, 0])
    return left[:, :count] @ right[:, :count].mT, logs
