"""How long each round is, and when the settings are tuned again. None of it depends on the user's `ess`."""

from dataclasses import dataclass, replace
from math import ceil

from bandhpc.sampling.target import Target
from bandhpc.sampling.verdict import DEFAULT_ESS, Diagnostics

FIRST_SCANS = 12
GROWTH = 0.3  # of a frozen run, by each round that extends it
LEAST_GROWTH = 1.1  # of the ESS, while a frozen run doubles
LONGEST = 4096  # scans of a round, since a run is saved only between rounds
# A mixture for an irregular posterior reaches a light, far part only if its tuning has had time to visit that.
FEW_COMPONENTS, FAR_TAIL, SCANS_FOR_A_FAR_TAIL = 3, 100.0, 96  # the second is a kurtosis
STALE = 16  # times the run that it was tuned on: a run this long that falls short is tuned again


@dataclass(frozen=True)
class Round:
    """Scans are counted from the end of the warm-up that follows new settings. Negative ones are not recorded."""

    number: int
    start: int
    stop: int
    tuned_on: int  # the scans that the settings were learnt from, or 0 while they are provisional
    marked_scans: int = 0  # an earlier length of this frozen run, and the least ESS that it had then
    marked_ess: float = 0.0

    @classmethod
    def afresh(cls, number: int = 1, scans: int = FIRST_SCANS, tuned_on: int = 0) -> Round:
        return cls(number, -max(scans // 8, 4), scans, tuned_on)

    @property
    def scans(self) -> range:
        return range(self.start, self.stop)

    @property
    def extends(self) -> bool:
        """Whether it adds to the last round's trace, under the same settings."""
        return self.start > 0

    def following(self, found: Diagnostics, target: Target, components: int) -> Round:
        """`components` are those of the posterior's reference."""
        # A reference has d^2 / 2 numbers to learn. A force makes up for a rough one.
        needed = max(100, 4 * target.dimension) if target.force else max(300, target.dimension**2)
        sizes = sorted(found.bulk_ess)
        mixed = sizes[len(sizes) // 2] >= needed and sizes[0] >= max(
            needed / 4, (1.5 if target.force else 2) * found.walkers
        )
        if components > FEW_COMPONENTS and max(found.kurtosis) > FAR_TAIL:
            mixed = mixed and max(self.stop, self.tuned_on) >= SCANS_FOR_A_FAR_TAIL
        if found.spreading and self.tuned_on and not found.descending:
            return Round.afresh(self.number + 1, max(self.stop, SCANS_FOR_A_FAR_TAIL), tuned_on=self.stop)
        if found.descending:  # it is tuning, and not time, that takes the chains down a funnel
            short = min(2 * self.stop, max(self.stop // 2, FIRST_SCANS * max(self.number // 3, 4)), LONGEST)
            return Round.afresh(self.number + 1, short, tuned_on=self.stop)
        if (not mixed or (found.drifting and not self.tuned_on)) and 2 * self.stop <= LONGEST:
            return Round.afresh(self.number + 1, 2 * self.stop)
        if not self.tuned_on:
            # Long enough that, with the gain from this tuning, it is likely to do.
            scans = self.stop * min(max(0.7 * DEFAULT_ESS / max(found.least_ess, 1.0), 1), 3)
            return Round.afresh(
                self.number + 1, min(max(ceil(scans), 2 * FIRST_SCANS), LONGEST), tuned_on=self.stop
            )
        if found.shifted or found.new_mode:
            return Round.afresh(self.number + 1, min(ceil(1.5 * self.stop), LONGEST), tuned_on=self.stop)
        doubled = self.stop >= 2 * self.marked_scans
        # Walkers that are still finding new ground gain no effective draws, until the references cover it.
        stalled = doubled and found.least_ess < min(LEAST_GROWTH * self.marked_ess, DEFAULT_ESS / 2)
        if stalled or (self.stop >= STALE * self.tuned_on and found.shortfalls(DEFAULT_ESS)):
            return Round.afresh(self.number + 1, min(self.stop // 2, LONGEST), tuned_on=self.stop)
        more = min(max(ceil(GROWTH * self.stop), FIRST_SCANS), LONGEST)
        mark = (self.stop, found.least_ess) if doubled else (self.marked_scans, self.marked_ess)
        return Round(self.number + 1, self.stop, self.stop + more, self.tuned_on, *mark)

    def within(self, scans: int, recorded: int) -> Round | None:
        """Cut to this many scans; or None, if it would then give little more than the `recorded` ones."""
        stop = min(self.stop, self.start + scans)
        return replace(self, stop=stop) if stop == self.stop or stop >= 1.1 * recorded else None
