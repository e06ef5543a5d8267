"""What the runs on one problem say: each sampler's rate, whether it is right, and bandhpc's lead.

bandhpc's `ess` is the least over parameters, bulk or tail, so its pooled ESS is larger. A peer is timed to that
same pooled ESS.
"""

from dataclasses import dataclass

import numpy as np
from peers import EVIDENCE_ERROR
from trials import OURS, Entry, counted_ess, ess_from_seeds, mean_of, seconds_to

LEAST_SEEDS = 3  # for a spread
MOST_ERRORS = 4
HARMLESS = 0.1  # a difference in ln Z, or in a mean over its sd
EVIDENCE_PEERS = ("pocomc", "nautilus", "dynesty")


@dataclass(frozen=True)
class Time:
    seconds: float
    kind: str = "measured"  # or "extrapolated", or "bound" if it takes more

    def lead(self, ours: float) -> str:
        ratio = f"{self.seconds / ours:.{0 if self.seconds > 20 * ours else 1}f}x"
        return {"measured": ratio, "extrapolated": f"{ratio} (extrapolated)", "bound": f"over {ratio}"}[
            self.kind
        ]


def ess_of(entry: Entry) -> float:
    return (ess_from_seeds if len(entry.trials) >= LEAST_SEEDS else counted_ess)(entry.trials)


def seconds_of(entry: Entry) -> float:
    return float(mean_of(entry.trials, "seconds"))


def time_to(ess: float, entry: Entry) -> Time:
    if not entry.trials:
        return Time(entry.cap, "bound")
    reached = ess_of(entry)
    return Time(seconds_to(ess, entry.trials, reached), "measured" if ess <= reached else "extrapolated")


def evidence_error(entry: Entry) -> float:
    """Of one run: the larger of its claim and of the spread over seeds. NaN if there is neither."""
    values = [trial.log_evidence for trial in entry.trials]
    spread = np.std(values, ddof=1) if len(values) >= LEAST_SEEDS else np.nan
    return float(np.fmax(spread, mean_of(entry.trials, "error")))


def time_to_evidence(entry: Entry) -> Time:
    if not entry.trials:
        return Time(entry.cap, "bound")
    factor = np.fmax((evidence_error(entry) / EVIDENCE_ERROR) ** 2, 1)
    return Time(
        mean_of(entry.trials, "evidence_seconds") * factor, "measured" if factor == 1 else "extrapolated"
    )


class Comparison:
    def __init__(self, entries: list[Entry]) -> None:
        ours = {int(each.sampler.split()[1]): each for each in entries if each.sampler.startswith(OURS)}
        self.ours = dict(sorted(ours.items()))
        self.peers = [each for each in entries if not each.sampler.startswith(OURS)]
        self.sampling = [each for each in self.peers if each.sampler != "dynesty"]  # which is set up for ln Z

    def describe(self, entry: Entry) -> str:
        lines = [f"{entry.problem}, {entry.sampler}: {self._measured(entry)}"]
        if entry in self.peers and self.ours:
            for target, ours in self.ours.items() if entry in self.sampling else ():
                time, ess = time_to(ess_of(ours), entry), ess_of(ours)
                rate = f"{'under ' * (time.kind == 'bound')}{ess / time.seconds:.3g} a CPU second"
                lines.append(f"at ess={target}: {rate}; bandhpc leads {time.lead(seconds_of(ours))}")
            if entry.sampler.startswith(EVIDENCE_PEERS):
                time = time_to_evidence(entry)
                lines.append(
                    f"ln Z to {EVIDENCE_ERROR}: {'over ' * (time.kind == 'bound')}{time.seconds:.1f} CPU s; "
                    f"bandhpc leads {time.lead(self._evidence_seconds())}"
                )
            if entry.trials:
                lines.append(self._agreement(entry)[1])
        return "\n    ".join(lines)

    def least_leads(self) -> list[str]:
        """Over the quickest peers that are not wrong."""
        if not self.ours:
            return []
        lines, sound = [], [each for each in self.peers if not each.trials or self._agreement(each)[0]]
        surmise = [each for each in sound if each.sampler.startswith("surmise")]
        others = [each for each in sound if each in self.sampling and each not in surmise]

        def add(what: str, times: dict[str, Time], ours: float) -> None:
            if times:
                best = min(times, key=lambda name: times[name].seconds)
                lines.append(f"{what}, bandhpc leads {best} {times[best].lead(ours)}")

        for target, ours in self.ours.items():
            for group in surmise, others:
                times = {each.sampler: time_to(ess_of(ours), each) for each in group}
                add(f"at ess={target}", times, seconds_of(ours))
        times = {
            each.sampler: time_to_evidence(each) for each in sound if each.sampler.startswith(EVIDENCE_PEERS)
        }
        add(f"for ln Z to {EVIDENCE_ERROR}", times, self._evidence_seconds())
        return lines

    def _evidence_seconds(self) -> float:
        return min(time_to_evidence(each).seconds for each in self.ours.values())

    def _measured(self, entry: Entry) -> str:
        if not (trials := entry.trials):
            return f"no draws after {entry.cap:g} CPU s"
        ess, seconds = ess_of(entry), seconds_of(entry)
        source = (
            "its own count"
            if len(trials) < LEAST_SEEDS
            else f"the spread ({counted_ess(trials):.0f} counted)"
        )
        parts = [f"ESS {ess:.0f} by {source} in {seconds:.2f} CPU s: {ess / seconds:.3g} a second"]
        if entry in self.peers:
            parts.append(f"warm-up {mean_of(trials, 'warm_seconds'):.1f} s")
            parts += [trials[0].note] if trials[0].note else []
            parts.append(f"{len(trials)} of {entry.seeds} seeds had draws in time")
        else:
            parts.append(f"{sum(trial.converged for trial in trials)} of {entry.seeds} seeds converged")
        if np.isfinite(value := mean_of(trials, "log_evidence")):
            error, claimed = evidence_error(entry), mean_of(trials, "error")
            parts.append(f"ln Z {value:.3f} +- {error:.3f} a run ({claimed:.3f} claimed)")
        return "; ".join(parts)

    def _agreement(self, entry: Entry) -> tuple[bool, str]:
        """With our longest runs."""
        ours = self.ours[max(self.ours)]
        apart = np.abs(mean_of(entry.trials, "means") - mean_of(ours.trials, "means"))
        shift = (apart / mean_of(ours.trials, "sds")).max()
        error = np.sqrt(sum(1 / (ess_of(each) * len(each.trials)) for each in (ours, entry)))
        ratios = mean_of(entry.trials, "sds") / mean_of(ours.trials, "sds")
        text = f"means within {shift:.2f} sd (error {error:.2f}), sds {ratios.min():.2f} to {ratios.max():.2f} of ours"
        if entry.sampler.startswith("surmise"):
            return True, f"under its own emulator, {text}"
        right = shift <= max(HARMLESS, MOST_ERRORS * error)
        if np.isfinite(gap := mean_of(entry.trials, "log_evidence") - mean_of(ours.trials, "log_evidence")):
            error = np.sqrt(sum(evidence_error(each) ** 2 / len(each.trials) for each in (ours, entry)))
            right &= not abs(gap) > np.maximum(HARMLESS, MOST_ERRORS * error)  # an unknown error is no fault
            text += f", ln Z off by {gap:+.2f} (error {error:.2f})"
        return right, f"{'right' if right else 'WRONG'}: {text}"
