"""Likelihoods that do not change when their components trade places, as a sum of peaks or of decays does not.

Each mode of k components then has k! copies. A search finds few of them, and each that it misses is lost from ln Z.
"""

from collections.abc import Callable, Sequence
from itertools import product

import numpy as np

from bandhpc.core.arrays import Floats

LEAST_DIFFERENCE = 0.3  # in sds, between means that must be equal
MOST_ERRORS = 8.0  # of one mean

Order = tuple[int, ...]  # z[..., order] is z relabelled


def symmetries(
    log_likelihood: Callable[[Floats], Floats], kinds: Sequence[int], z: Floats, at_z: Floats
) -> tuple[Order, ...]:
    """The relabellings that leave ln L as it is at the points z (n, d). Parameters of one kind have one prior."""
    hopeful = holding(log_likelihood, candidates(kinds), z[:1], at_z[:1])
    return holding(log_likelihood, hopeful, z, at_z)


def holding(
    log_likelihood: Callable[[Floats], Floats], orders: Sequence[Order], z: Floats, at_z: Floats
) -> tuple[Order, ...]:
    """Those of these that do."""
    if not orders:
        return ()
    same = np.isclose(log_likelihood(z[:, orders]), at_z[:, None], rtol=1e-10, atol=1e-8).all(axis=0)
    return tuple(order for order, holds in zip(orders, same, strict=True) if holds)


def lopsided(orders: Sequence[Order], z: Floats, ess: float) -> list[int]:
    """The parameters whose draws z (n, d) tell them from others that they can trade places with."""
    means, sds = z.mean(axis=0), z.std(axis=0)
    allowed = max(LEAST_DIFFERENCE, MOST_ERRORS / np.sqrt(max(ess, 1.0)))
    unequal = np.zeros(len(means), dtype=bool)
    for order in map(list, orders):
        unequal |= np.abs(means - means[order]) > allowed * np.maximum(sds, sds[order])
    return np.flatnonzero(unequal).tolist()


def candidates(kinds: Sequence[int]) -> list[Order]:
    """For each way to read the parameters as k components: a swap and a rotation, which give every other order.

    Those of one kind are listed by component or by role. A few at either end may belong to no component.
    """
    classes = [np.flatnonzero(np.equal(kinds, kind)) for kind in np.unique(kinds)]
    counts = {k for each in classes for k in range(2, len(each) + 1) if len(each) % k <= 1}
    found: set[Order] = set()
    for count, by_role, at_end in product(counts, (False, True), (False, True)):
        for labels in ([1, 0, *range(2, count)], [*range(1, count), 0]):
            order = np.arange(len(kinds))
            for members in classes:
                spare = len(members) % count
                used = members[spare:] if at_end else members[: len(members) - spare]
                table = used.reshape(-1, count).T if by_role else used.reshape(count, -1)
                order[table] = table[labels]
            found.add(tuple(order.tolist()))
    return sorted(found)
