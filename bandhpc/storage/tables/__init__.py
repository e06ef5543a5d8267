"""Users' tables, read as they save them or refused with the place."""

from bandhpc.storage.tables.reading import read_names, read_table
from bandhpc.storage.tables.table import Table
from bandhpc.storage.tables.text import read_text

__all__ = ["Table", "read_names", "read_table", "read_text"]
