"""Where this rank's time has gone since the outermost call began."""

import time
from collections import defaultdict

OTHER = "other"

_seconds: defaultdict[str, float] = defaultdict(float)
_activities, _since = [OTHER], [time.monotonic()]


class Spending:
    """The time in its block counts for this activity, but for that in an inner block."""

    def __init__(self, activity: str) -> None:
        self._activity = activity

    def __enter__(self) -> None:
        _book()
        _activities.append(self._activity)

    def __exit__(self, *exception: object) -> None:
        _book()
        _activities.pop()


def open_ledger() -> None:
    _book()
    _seconds.clear()


def seconds_spent() -> dict[str, float]:
    _book()
    return dict(_seconds)


def _book() -> None:
    now = time.monotonic()
    _seconds[_activities[-1]] += now - _since[0]
    _since[0] = now
