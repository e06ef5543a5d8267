"""What the command's exit status means. Batch scripts rely on these numbers."""

from enum import IntEnum


class Exit(IntEnum):
    SUCCESS = 0
    FAILURE = 1
    BAD_INPUT = 2
    NOT_CONVERGED = 3
    STOPPED = 4
