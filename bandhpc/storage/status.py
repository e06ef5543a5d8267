"""What a run says of itself, in a small file that anyone may read while it goes on."""

import json
import os
import socket
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from bandhpc.storage.files import replacing

WRITE_SECONDS = 2.0


@dataclass
class Status:
    phase: str = "Starting"
    progress: str = ""  # of the phase
    diagnostics: list[str] = field(default_factory=list)
    seconds_left: float | None = None  # of the whole run, as of `estimated`
    estimated: float = 0.0
    ending: str = ""  # how the run ended, if it had the chance to say
    updated: float = field(default_factory=time.time)
    host: str = field(default_factory=socket.gethostname)
    process: int = field(default_factory=os.getpid)
    slurm_job: str = field(default_factory=lambda: os.environ.get("SLURM_JOB_ID", ""))
    ranks: int = 1

    @classmethod
    def read(cls, file: Path) -> Status | None:
        try:
            return cls(**json.loads(file.read_text()))
        except OSError, ValueError:
            return None

    def write(self, file: Path, *, now: bool = False) -> None:
        """No more often than is of use, and never at the cost of the run."""
        if now or time.time() - self.updated > WRITE_SECONDS:
            self.updated = time.time()
            with suppress(OSError), replacing(file, sync=False) as scratch:
                scratch.write_text(json.dumps(asdict(self)))
