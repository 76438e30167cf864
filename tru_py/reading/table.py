"""A table as it was found, before its columns have roles."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl

from tru_py.core.errors import TruError


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # for messages
    columns: list[pl.Series]  # an empty cell is null
    header: list[str] | None = None
    lines: pl.Series | None = None  # each row's line, in a text file
    notes: Sequence[str] = ()
    separator: str | None = None
    nodes: Sequence[str] = ()  # of a graph, which may have nodes with no link

    def label(self, column: int) -> str:
        return self.header[column] if self.header and self.header[column] else f"column {column + 1}"

    def refuse(self, faulty: pl.Series, message: str, values: pl.Series | None = None) -> None:
        """Raise for the first faulty row, if there is one. Its value takes the place of {} in `message`."""
        rows = faulty.fill_null(False).arg_true()
        if len(rows):
            place = f"row {rows[0] + 1}" if self.lines is None else f"line {self.lines[rows[0]]}"
            value = "" if values is None else repr(str(values[rows[0]])[:60])
            raise TruError(f"{self.name}, {place}: {message.replace('{}', value, 1)}")
