"""Where to climb from, so that a run starts with every mode that holds some of the posterior.

A narrow mode can hold much of it and yet weigh next to nothing at every warmer rung, so that tempering alone takes
thousands of round trips to find it. A climb needs only to start in its basin.
"""

from dataclasses import replace

import numpy as np

from bandhpc.core.arrays import Floats
from bandhpc.sampling.climbing import SETTLED_GAIN
from bandhpc.sampling.peak_search import MOST_PEAKS, distinct, find_peaks, merged, most_isolated
from bandhpc.sampling.peaks import Peaks
from bandhpc.sampling.plan import Plan, Purpose, stream
from bandhpc.sampling.relabelling import candidates, holding, symmetries
from bandhpc.sampling.settings import Doubts
from bandhpc.sampling.shared_likelihood import SharedLikelihood
from bandhpc.sampling.sweeps import sweep
from bandhpc.sampling.target import Target, height_under

DRAWS, STARTS = 512, 32  # for each unit of effort
LEAST_REPEATED_EFFORT = 4
BEST_DRAWS = 32  # at which a symmetry is tried, since a constraint may break it at only some
MOST_SEARCHES, MOST_IDLE_SEARCHES = 6, 2
MOST_SWEEPS = 3
MOST_UNRESOLVED = 0.01  # of a prior. One that reaches a period of zero always has some


class Search:
    """`doubts` say where it had reason to go on, and could not."""

    def __init__(self, likelihood: SharedLikelihood, target: Target, plan: Plan, max_calls: int) -> None:
        self._likelihood, self._target, self._seed, self._max_calls = likelihood, target, plan.seed, max_calls
        # An emulator is smooth on the scale of its design, so its modes have wide basins or lie among its runs.
        self._effort = 1 if target.force else 2 if target.dimension == 1 or target.dear else 8
        self.doubts = Doubts()

    @property
    def draws(self) -> int:
        """From the prior, for one search."""
        return min(DRAWS * self._effort, self._max_calls // 8)

    def from_draws(self, z: Floats, at_z: Floats) -> tuple[Peaks, bool]:
        """The modes, and whether tempering alone might miss one. It starts from prior draws z (n, d) and their ln L."""
        best = np.argsort(-at_z)[:BEST_DRAWS]
        peaks, worth_covering = self._climb(z, at_z, least_peaks=2)
        peaks = self._with_copies(self._swept(peaks), at_z[best[-1]])
        if (more := self._repeated(peaks)) is not peaks:
            peaks = self._with_copies(more, at_z[best[-1]])
        exact = symmetries(self._likelihood, self._target.kinds, z[best], at_z[best])
        exact = holding(self._likelihood, exact, peaks.z, peaks.log_likelihood)
        return replace(peaks, symmetries=exact), worth_covering

    @property
    def _starts(self) -> int:
        return min(STARTS * self._effort, self._max_calls // (16 * (self._target.dimension + 7)) + 1)

    @property
    def _spare_calls(self) -> int:
        return self._max_calls // 2 - self._likelihood.calls.total

    def _climb(self, z: Floats, at_z: Floats, *, least_peaks: int) -> tuple[Peaks, bool]:
        """The modes that climbs from these prior draws reach, and whether they were climbed to their tops."""
        target, best_drawn = self._target, at_z.max()
        if target.landmarks is not None:
            z, at_z = np.vstack([z, target.landmarks]), np.append(at_z, self._likelihood(target.landmarks))
        # Even a lone peak may be missed, if it towers over every draw from the prior.
        least = 1 if at_z.max() > best_drawn + target.dimension else least_peaks
        rows = most_isolated(z, at_z, self._starts)
        peaks = find_peaks(
            self._likelihood,
            z[rows],
            at_z[rows],
            most_steps=target.climbing_steps,
            least_peaks=least,
            halving=True,
        )
        return peaks, len(peaks.z) >= least

    def _swept(self, peaks: Peaks) -> Peaks:
        """And the modes along any parameter in which the likelihood oscillates, as it does in a period."""
        swept: list[float] = []
        # One line can pass a mode by, so there is one through each of the heaviest.
        for _ in range(0 if self._target.force else MOST_SWEEPS):
            fresh = peaks.take((np.abs(peaks.heights[:, None] - swept) > SETTLED_GAIN).all(axis=1))
            if not len(fresh.z):
                break
            best = fresh.log_masses.argmax()
            z, at_z = self._crests(fresh.z[best])
            if not len(z):
                break
            found = find_peaks(self._likelihood, z, at_z, most_steps=self._target.climbing_steps)
            peaks, swept = merged(self._likelihood, [peaks, found]), [*swept, fresh.heights[best]]
        return peaks

    def _crests(self, centre: Floats) -> tuple[Floats, Floats]:
        """The highest (n, d) on the lines through this point, and ln L at them."""
        lines = [sweep(self._likelihood, centre, each, self._spare_calls) for each in range(len(centre))]
        rough = {
            each for each, line in enumerate(lines) if line.unresolved > MOST_UNRESOLVED and not line.cut
        }
        cut = self.doubts.cut or any(line.cut for line in lines)
        self.doubts = Doubts(cut, tuple(sorted({*self.doubts.unresolved, *rough})))
        coordinates = np.arange(len(lines)).repeat([len(line.crests) for line in lines])
        at_crests = np.concatenate([line.at_crests for line in lines])
        highest = np.argsort(-at_crests, kind="stable")[: self._starts // 4 + 1]
        z = np.tile(centre, (len(highest), 1))
        z[np.arange(len(z)), coordinates[highest]] = np.concatenate([line.crests for line in lines])[highest]
        return z, at_crests[highest]

    def _repeated(self, peaks: Peaks) -> Peaks:
        """Where several modes were found, others were likely missed. So it goes on until searches stop adding any."""
        # Where calls cost more, a light bump beside the main mode is no reason.
        if (self._target.force or self._target.dear) and not peaks.rivalled:
            return peaks
        idle, self._effort = 0, max(self._effort, LEAST_REPEATED_EFFORT)
        for search in range(MOST_SEARCHES - 1):
            count = len(peaks.z)
            if count >= MOST_PEAKS or idle >= min(count - 1, MOST_IDLE_SEARCHES):
                break
            if self._spare_calls <= 0:
                self.doubts = replace(self.doubts, cut=self.doubts.cut or (peaks.rivalled and not idle))
                break
            z = stream(self._seed, Purpose.START, 2, search).standard_normal(
                (self.draws, self._target.dimension)
            )
            at_z = self._likelihood(z)
            if (allowed := at_z > -np.inf).any():
                found, _ = self._climb(z[allowed], at_z[allowed], least_peaks=1)
                peaks = merged(self._likelihood, [peaks, found])
                idle = 0 if len(peaks.z) > count else idle + 1
        return peaks

    def _with_copies(self, peaks: Peaks, least: float) -> Peaks:
        """And the modes that lie where components have traded places, if ln L is over `least` there.

        They are climbed, since an emulator or unequal priors leave a copy only near its mode.
        """
        likelihood, kinds, count = self._likelihood, self._target.kinds, 0
        if not (orders := sorted({*candidates(kinds), *candidates([0] * len(kinds))})):
            return peaks
        at_images = likelihood(peaks.z[peaks.log_masses.argmax()][np.array(orders)])
        orders = [order for order, value in zip(orders, at_images, strict=True) if value > least]
        while orders and len(peaks.z) > count:
            count, images = len(peaks.z), Peaks.joined([peaks.relabelled(order) for order in orders])
            at_images = likelihood(images.z)
            images = replace(images, log_likelihood=at_images).take(at_images > least)
            # An image that falls on a known mode must give way to it.
            z, heights = np.vstack([peaks.z, images.z]), np.append(peaks.heights, images.heights - 1e-6)
            rows = distinct(z, heights, height_under(likelihood), len(z))
            if len((new := images.take(rows[rows >= count] - count)).z):
                steps = self._target.climbing_steps
                found = find_peaks(
                    likelihood, new.z, new.log_likelihood, most_steps=steps, covariances=new.covariances
                )
                peaks = merged(likelihood, [peaks, found])
        return peaks
