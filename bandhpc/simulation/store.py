"""Runs on disk: an HDF5 file of those gathered so far, and beside it a journal of the calls finished since."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bandhpc.core.errors import InputError
from bandhpc.core.paths import PathLike
from bandhpc.simulation.calls import Call, as_arrays, as_runs, from_arrays
from bandhpc.simulation.runs import Runs
from bandhpc.storage import netcdf
from bandhpc.storage.journal import Journal, read_journal, remove_journal

Header = dict[str, Any]
NOTES = "notes"


@dataclass(frozen=True)
class Store:
    path: Path

    @property
    def journal_folder(self) -> Path:
        return self.path.with_name(f"{self.path.name}.journal")

    @property
    def failures_folder(self) -> Path:
        return self.path.with_name(f"{self.path.name}.failed")

    def read(self) -> tuple[Header | None, dict[int, Call]]:
        """What the stored calls are calls of, and the calls by run."""
        headers, calls = [], {}
        if self.path.exists():
            values, groups = netcdf.read(self.path, "table of runs")
            headers.append(values["header"])
            calls = {call.run: call for call in from_arrays(values, groups["runs"])}
        for header, records in read_journal(self.journal_folder):
            headers.append(header)
            for call in map(Call.from_record, records):
                # A second try may have mended a failure, or a wrong number of outputs.
                if call.run not in calls or calls[call.run].reason or not call.reason:
                    calls[call.run] = call
        if any(header | {NOTES: None} != headers[0] | {NOTES: None} for header in headers):
            raise InputError(
                f"{self.journal_folder} holds calls of different simulators. Did two jobs share it?"
            )
        return (headers[0] if headers else None), calls

    def notes(self) -> dict[str, Any]:
        header = self.read()[0]
        return dict(header[NOTES]) if header else {}

    def journal(self, header: Header) -> Journal:
        return Journal(self.journal_folder, header)

    def gather(self, header: Header, calls: dict[int, Call], *, always: bool = False) -> None:
        """Write all calls to the file, and only then drop the journal. Without one, nothing is new."""
        if not (always or self.journal_folder.exists()):
            return
        values, arrays = as_arrays([calls[run] for run in sorted(calls)])
        netcdf.write(self.path, "table of runs", values | {"header": header}, {"runs": netcdf.Group(arrays)})
        remove_journal(self.journal_folder)

    def clear(self) -> None:
        remove_journal(self.journal_folder)
        self.path.unlink(missing_ok=True)


def runs_beside(result: Path) -> Path:
    """Where the calls behind a result are kept."""
    return result.with_suffix(".runs.h5")


def load_runs(path: PathLike) -> Runs:
    """The runs that `simulate` has stored, in the design's order. From an unfinished job, those that are done."""
    header, calls = Store(Path(path)).read()
    if header is None or not calls:
        raise InputError(f"{path}: expected runs from bandhpc's simulate, but there is no such file.")
    parameters, observables = (header[key] and tuple(header[key]) for key in ("parameters", "observables"))
    return as_runs([calls[run] for run in sorted(calls)], parameters, observables)
