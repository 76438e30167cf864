"""A table held in memory, a column at a time."""

from collections.abc import Collection
from dataclasses import dataclass

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.formats.frames import text_column
from tru_py.reading.formats.table import Batch, Table

MAX_NAME = 4096  # characters
_NOTHING = r"(?i)^(na|n/a|#n/a|<na>|nan|nat|null|none|nil|\\n|-|\?|\(not set\)|undefined)$"
_NOBODY = r"(?i)^(-1|unknown|guest|anonymous)$"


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

    def without(self, rows: pl.Series, what: str) -> "Columns":
        """The other rows. These are counted as `what`."""
        rows = rows.fill_null(False)
        self.table.left_out[what] += int(rows.sum())
        return Columns(self.table, self.frame.filter(~rows), self.lines.filter(~rows)) if rows.any() else self

    def names(self, label: str, role: str) -> pl.Series:
        column = self.frame[label]
        if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
            self.refuse(pl.Series([True]), f"the {role} is of the type {column.dtype}, not a name")
        names = as_names(column)
        self.refuse(names.is_null(), f"the {role} is missing")
        self.refuse(names.str.len_chars() > MAX_NAME, f"the {role} is longer than {MAX_NAME:,} characters")
        return names

    def exploded(self, label: str) -> "Columns":
        lines = self.lines.to_numpy().repeat(self.frame[label].list.len().fill_null(0).to_numpy())
        return Columns(self.table, exploded(self.frame, label), pl.Series(lines))


def exploded(frame: pl.DataFrame, label: str) -> pl.DataFrame:
    """With a row for each item of a column of lists, and of the lists that run beside it."""
    lengths = frame[label].list.len().fill_null(0)
    beside = [c.name for c in frame if c.dtype == pl.List and c.list.len().fill_null(0).equals(lengths)]
    return frame.filter(lengths > 0).explode(beside)


def as_names(column: pl.Series) -> pl.Series:
    """An accent is the same name however Unicode composes it. What can be no name shows as its hash."""
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary):
        column = column.hash()
    if column.dtype.is_float():  # a frame turns whole numbers into floats when one is missing
        column = column.fill_nan(None)
        whole = column.cast(pl.Int64, strict=False)
        column = whole if whole.cast(column.dtype).equals(column) else column
    if column.dtype.is_numeric():
        return column.cast(pl.String)
    names = column.cast(pl.String).str.strip_chars()
    sizes = names.str.len_bytes()
    names = names if sizes.sum() == names.str.len_chars().sum() else names.str.normalize("NFC")
    return names.replace("", None) if sizes.min() == 0 else names


def blanked(column: pl.Series) -> pl.Series:
    """A column of values, with null for NA and the like."""
    if column.dtype == pl.String:
        return column.set(column.str.contains(_NOTHING).fill_null(False), None)
    return column.fill_nan(None) if column.dtype.is_float() else column


def placeholders(names: pl.Series) -> list[str]:
    """NA or "guest" may be a real name, unless it is the commonest or all the others are numbers."""
    distinct = names.unique().drop_nulls()
    marks = distinct.str.contains(_NOTHING) | distinct.str.contains(_NOBODY)
    if not marks.any() or not distinct.filter(~marks).cast(pl.Float64, strict=False).has_nulls():
        return distinct.filter(marks).to_list()
    uses = names.drop_nulls().rename("name").value_counts()
    most = uses.filter(~pl.col("name").is_in(distinct.filter(marks).implode()))["count"].max()
    return uses.filter(pl.col("count") > most)["name"].to_list()


def of_batch(table: Table, batch: Batch, without: Collection[str] = ()) -> Columns:
    lines, rows = batch
    if isinstance(rows, list):
        fields = dict.fromkeys(field for row in rows for field in row if field not in without)
        rows = pl.DataFrame({key: text_column(row.get(key) for row in rows) for key in fields or [""]})
    return Columns(
        table, rows.select(c for c in rows if c.name not in without), pl.Series(lines).cast(pl.UInt32)
    )


def load(table: Table, without: Collection[str] = ()) -> Columns:
    if not (parts := [of_batch(table, batch, without) for batch in table.batches()]):
        return Columns(table, pl.DataFrame(), pl.Series(dtype=pl.UInt32))
    frame = pl.concat([part.frame for part in parts], how="diagonal_relaxed")
    return Columns(table, frame, pl.concat([part.lines for part in parts]))
