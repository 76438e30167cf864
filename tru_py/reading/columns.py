"""A table held in memory, a column at a time."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.frames import text_column
from tru_py.reading.table import Table

MAX_NAME = 4096  # characters


@dataclass(frozen=True, eq=False)
class Columns:
    table: Table
    frame: pl.DataFrame  # an empty cell is null
    lines: pl.Series

    def refuse(self, faulty: pl.Series, message: str, values: pl.Series | None = None) -> None:
        """Raise for the first faulty row, if there is one. Its value takes the place of {} in `message`."""
        if len(rows := faulty.fill_null(False).arg_true()):
            value = "" if values is None else repr(str(values[rows[0]])[:60])
            place = f"{self.table.name}, {self.table.place} {self.lines[rows[0]]}"
            raise TruError(f"{place}: {message.replace('{}', value, 1)}")

    def names(self, label: str, role: str) -> pl.Series:
        """A column as names. An accent is the same name however Unicode composes it."""
        column = self.frame[label]
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            self.refuse(pl.Series([True]), f"the {role} is of the type {column.dtype}, not a name")
        if column.dtype.is_float():  # a frame turns whole numbers into floats when one is missing
            column = column.fill_nan(None)
            whole = column.cast(pl.Int64, strict=False)
            column = whole if whole.cast(column.dtype).equals(column) else column
        names = column.cast(pl.String).str.strip_chars().str.normalize("NFC")
        self.refuse(names.is_null() | (names == ""), f"the {role} is missing")
        self.refuse(names.str.len_chars() > MAX_NAME, f"the {role} is longer than {MAX_NAME:,} characters")
        return names

    def exploded(self, label: str) -> "Columns":
        """With a row for each item of a column of lists. A row whose list is empty is dropped."""
        lengths = self.frame[label].list.len().fill_null(0)
        lines = self.lines.to_numpy().repeat(lengths.to_numpy())
        return Columns(self.table, self.frame.filter(lengths > 0).explode(label), pl.Series(lines))


def load(table: Table, without: Collection[str] = ()) -> Columns:
    frames, numbers = [], []
    for lines, rows in table.batches():
        if isinstance(rows, list):
            fields = dict.fromkeys(field for row in rows for field in row if field not in without)
            columns = {
                field: text_column([row.get(field) for row in rows]).replace("", None) for field in fields
            }
            rows = pl.DataFrame(columns or {"": [None] * len(rows)})
        frames.append(rows.select(column for column in rows if column.name not in without))
        numbers.append(pl.Series(lines).cast(pl.UInt32))
    if not frames:
        return Columns(table, pl.DataFrame(), pl.Series(dtype=pl.UInt32))
    return Columns(table, pl.concat(frames, how="diagonal_relaxed"), pl.concat(numbers))
