"""Data in JETSCAPE's and HEPData's formats, which have a table for each group and label their errors."""

from collections.abc import Sequence
from pathlib import Path

from bandhpc.cli.files.matrices import Matrix, assembled, read_matrix
from bandhpc.cli.keys.section import Section
from bandhpc.core.names import positions
from bandhpc.storage.tables import hepdata, hepdata_matrices, jetscape
from bandhpc.storage.tables.groups import DataGroup, MatrixBlock, joined, one_name


class PublishedFiles:
    def __init__(self, keys: Section, file_format: str) -> None:
        self._keys, self.is_hepdata = keys, file_format == "hepdata"
        self._binned: list[hepdata.BinnedGroup] = []
        self._groups: Sequence[DataGroup]
        if self.is_hepdata:
            for name, address in keys.named_paths("file"):
                self._binned += hepdata.read_groups(address, name)
            self._groups = self._binned
        elif isinstance(keys.value("file"), dict):
            raise keys.refusal(
                "file", "a name or a list, since JETSCAPE's files know their groups by file name"
            )
        else:
            self._groups = [jetscape.read_group(path) for path in keys.paths("file")]
        self.grouped = joined(self._groups)
        self._names = self.grouped.table.labels or ()

    def matrix(self, key: str) -> Matrix:
        files = self._keys.named_paths(key)
        blocks = [self._block(path, group, self._keys.place(key)) for group, path in files]
        path = one_name([path for _, path in files])
        return assembled(path, blocks, self._names, may_add=key == "covariance")

    def _block(self, path: Path, group: str | None, place: str) -> MatrixBlock:
        if self.is_hepdata:
            names = [each.name for each in self._binned]
            chosen = positions(
                [group] if group else names, names, wanted_by=place, offered_by="the data's groups"
            )
            return hepdata_matrices.read_block(path, [self._binned[index] for index in chosen])
        if block := jetscape.read_block(path, {each.name: len(each.mean) for each in self._groups}):
            return block
        whole = read_matrix(path, self._names, len(self._names), self.grouped.table.path)
        return MatrixBlock(path, self._names, self._names, whole)
