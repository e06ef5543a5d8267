"""Changes of single coordinates that draw in heavy tails.

Replicas seldom enter a tail that their reference does not cover, so a short run would find too small an sd.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bandhpc.core.arrays import Floats, Integers

REACH = 4.0  # of the asinh. Beyond it the map is straight, so that no draw lands absurdly far out
STRAIGHT = 1e-100  # a strength that changes nothing
STRENGTHS = np.array([0.5, 1.0, 2.0])  # to try, over the width of the core
LEAST_GAIN, LEAST_TOTAL_GAIN = 0.03, 6.0  # nats a draw, and over all effective draws


@dataclass(frozen=True)
class Squeezes:
    """S maps w = asinh(strength (v - middle)) / strength, for points (S, L, d)."""

    middles: Floats  # (S, 1, d)
    strengths: Floats

    @classmethod
    def none(cls, count: int, dimension: int) -> Squeezes:
        return cls(np.zeros((count, 1, dimension)), np.full((count, 1, dimension), STRAIGHT))

    @classmethod
    def joined(cls, parts: Sequence[Squeezes]) -> Squeezes:
        return cls(np.concatenate([p.middles for p in parts]), np.concatenate([p.strengths for p in parts]))

    @classmethod
    def fitted(cls, v: Floats, effective: float) -> Squeezes:
        """For draws (n, d) that are worth `effective` independent ones: whatever makes each coordinate most normal."""
        low, middle, high = np.sort(v, axis=0)[[len(v) // 6, len(v) // 2, -1 - len(v) // 6]]
        strengths = STRENGTHS[:, None] / np.maximum((high - low) / 2, 0.05 * v.std(axis=0))
        scaled = (v - middle) * strengths[:, None]
        narrowing = np.log(v.std(axis=0) * strengths / np.arcsinh(scaled).std(axis=1))
        gains = narrowing - np.log1p(scaled**2).mean(axis=1) / 2
        heavy = gains.max(axis=0) > max(LEAST_GAIN, LEAST_TOTAL_GAIN / effective)
        best = np.take_along_axis(strengths, gains.argmax(axis=0)[None], axis=0)
        return cls((heavy * middle)[None, None], np.where(heavy, best, STRAIGHT)[None])

    def take(self, rows: Integers) -> Squeezes:
        return Squeezes(self.middles[rows], self.strengths[rows])

    @cached_property
    def used(self) -> bool:
        return bool((self.strengths > STRAIGHT).any())

    def forward(self, v: Floats) -> tuple[Floats, Floats | float]:
        """w, and ln of the Jacobian (S, L)."""
        if not self.used:
            return v, 0.0
        scaled = (v - self.middles) * self.strengths
        inside = scaled.clip(-np.sinh(REACH), np.sinh(REACH))
        w = (np.arcsinh(inside) + (scaled - inside) / np.cosh(REACH)) / self.strengths
        return w, np.log1p(inside**2).sum(axis=-1) / -2

    def back(self, w: Floats) -> Floats:
        if not self.used:
            return w
        scaled = w * self.strengths
        inside = scaled.clip(-REACH, REACH)
        v: Floats = self.middles + (np.sinh(inside) + (scaled - inside) * np.cosh(REACH)) / self.strengths
        return v
