"""How many calls each round of a refinement makes."""

from dataclasses import dataclass

from bandhpc.core.errors import InputError

SETTLED = 0.1  # posterior sds
GROWTH = 0.15  # of the calls so far, by each round
LEAST_BATCH = 4
WIDE_GROUPS = 8
LEAST_CHECK = 4


@dataclass(frozen=True)
class Schedule:
    """It decides every call."""

    seed: int
    budget: int
    initial: int
    batch: int  # the least
    check: int

    @classmethod
    def make(
        cls,
        parameters: int,
        groups: int,
        *,
        seed: int,
        budget: int,
        stored: int,
        initial: int | None = None,
        batch: int | None = None,
        check: int | None = None,
    ) -> Schedule:
        least = least_design(parameters)
        if batch is None:
            batch = max(LEAST_BATCH, min(groups, budget // 5) if groups > WIDE_GROUPS else 0)
        if check is None:
            check = max(LEAST_CHECK, min(budget // 10, max(batch, 8)))
        if initial is None:
            initial = max(least, min(budget // 4, max(10 * parameters, batch)))
        if initial < least:
            raise InputError(f"initial is {initial}, but {parameters} parameters need at least {least} runs.")
        if stored and budget < stored + check:
            raise InputError(
                f"budget is {budget}, but {stored} calls are already made, and the check takes {check}."
            )
        initial = max(initial, stored)
        if budget < initial + check:
            raise InputError(
                f"budget is {budget}, but the first design takes {initial} calls and the last check {check}. "
                "About 20 to 30 calls a parameter are usual."
            )
        return cls(seed, budget, initial, batch, check)

    def next_batch(self, made: int) -> int:
        """0 when only the check can still be afforded."""
        size = self.batch * max(1, int(GROWTH * made / self.batch))
        return max(min(size, self.budget - made - self.check), 0)


def least_design(parameters: int) -> int:
    """Enough for each fold of the cross-validation to see a slope in every parameter."""
    return max(2 * parameters + 2, 8)
