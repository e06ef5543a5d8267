"""The options that every calibration takes, checked."""

from dataclasses import dataclass
from typing import Any

from bandhpc.core.arrays import whole_number

DEFAULT_CHAINS = 4
DEFAULT_CALLS = 20_000_000
CALLS_AN_ESS = 2000  # raises the default limit for a high target
CALLS_A_MODEL = 500_000  # and so does this, for many models
MOST_ESS = 1_000_000
MOST_CHAINS = 4096


@dataclass(frozen=True)
class Options:
    plan: dict[str, int | None]  # None where the user left it open
    limits: dict[str, int]  # ess and max_calls

    @classmethod
    def checked(
        cls, seed: Any, ess: Any, chains: Any, max_calls: Any, tiles: Any, models: int = 1
    ) -> Options:
        def optional(value: object, what: str, least: int, most: int | None = None) -> int | None:
            return None if value is None else whole_number(value, what, least=least, most=most)

        ess = whole_number(ess, "ess", least=1, most=MOST_ESS)
        plan = {
            "seed": optional(seed, "seed", 0),
            "chains": optional(chains, "chains", 2, MOST_CHAINS),
            "tiles": optional(tiles, "tiles", 1, 2**20),
        }
        default_calls = max(DEFAULT_CALLS, CALLS_AN_ESS * ess, CALLS_A_MODEL * models)
        limits = {"ess": ess, "max_calls": optional(max_calls, "max_calls", 1) or default_calls}
        return cls(plan, limits)
