"""What a refinement did, and what that means for its result."""

from dataclasses import dataclass
from functools import cached_property

from bandhpc.core.arrays import Floats, Integers
from bandhpc.emulation.emulator import Emulator, Fit
from bandhpc.refinement.check import MOST_FAILED, Check
from bandhpc.refinement.schedule import SETTLED, Schedule
from bandhpc.refinement.stage import MOST_STRAY_EFFECT

MOST_UNFOUNDED = 0.002
NOTABLE_NEAR_FAILURES = 0.01


@dataclass(frozen=True)
class Refinement:
    schedule: Schedule
    theta: Floats  # of every call, in order
    outputs: Floats  # NaN where a call failed
    calls_by_round: Integers
    moved_by_round: Floats  # the largest change of a posterior mean or sd that the round brought, in sds
    check: Check
    doubt: float  # the emulator's error where the data could yet be fitted, in their sds
    near_failures: float  # the share of the posterior whose nearest run failed
    unsure_near_failures: float  # and where the emulator's error exceeds the data's too
    fit: Fit
    fingerprint: str  # of the simulator

    @property
    def calls(self) -> int:
        return len(self.theta)

    @cached_property
    def emulator(self) -> Emulator:
        """Fitted to all calls. It is accurate where the posterior lies, and need not be elsewhere."""
        return Emulator.of(self.fit)

    def shortfalls(self, stray_effect: float = 0.0) -> list[str]:
        """A sentence for each reason not to trust the posterior, given its `effect_of_strays`."""
        found, check = [], self.check
        if not self.moved_by_round[-1] <= SETTLED * (3 if check.noisy else 1):
            found.append(f"The last calls still moved the posterior by {self.moved_by_round[-1]:.2g} sd.")
        if len(check.theta) > 1 and not check.passed:
            noise = "" if check.noisy else " If the simulator is stochastic, say so with takes_seed."
            found.append(f"The emulator fails its check against the simulator: {check}.{noise}")
        if stray_effect > MOST_STRAY_EFFECT:
            found.append(
                f"Draws where the emulator is unsure change a mean or an sd by {stray_effect:.2g} sd."
            )
        if found:
            found.insert(0, f"The {self.calls} calls were too few. A higher budget goes on from them.")
        unfounded = self.unsure_near_failures > MOST_UNFOUNDED
        if unfounded or check.failed > MOST_FAILED * check.calls or len(check.theta) < 2:
            found.append(self._failures())
        return found

    def cautions(self) -> list[str]:
        notable = self.check.failed or self.near_failures > NOTABLE_NEAR_FAILURES
        found = [self._failures()] if notable and self._failures() not in self.shortfalls() else []
        if self.doubt > 1 and not self.check.noisy:
            found.append(
                "The budget ran out before every other region was ruled out, so a mode may have been missed."
            )
        return found

    def _failures(self) -> str:
        return (
            f"The simulator failed at {self.check.failed} of {self.check.calls} posterior draws, and "
            f"{self.near_failures:.1%} of the posterior lies nearest to a failed run, where it rests on the emulator's "
            "extrapolation. Mend the simulator there, or leave that region out of the prior."
        )

    def __str__(self) -> str:
        return (
            f"{self.calls} simulator calls in {len(self.calls_by_round) + 1} rounds; the last moved the posterior "
            f"by {self.moved_by_round[-1]:.2g} sd\nCheck with {self.check.calls} of them: {self.check}"
        )
