"""Rows that came after a compile: from files, a data frame, or tuples."""

from typing import Any, NamedTuple

import numpy as np
import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.columns.cells import as_names
from tru_py.reading.columns.roles import Known
from tru_py.reading.columns.rows import MAX_RATING, read_rows
from tru_py.reading.columns.times import moment, seconds
from tru_py.reading.formats.frames import text_column
from tru_py.reading.formats.opening import object_tables, open_table
from tru_py.reading.formats.table import notes_of
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand


class Row(NamedTuple):
    source: str  # or the user
    target: str  # or the item
    time: float | None = None
    weight: float | None = None  # or the rating


def _times(given: list[Any]) -> pl.Series:
    """Numbers, dates, or either as text."""
    times = pl.Series(
        [
            None if time is None else moment(time if isinstance(time, float | int) else str(time))
            for time in given
        ],
        dtype=pl.Float64,
    )
    if not times.is_finite().all():
        raise TruError("a row's time is not a finite number")
    return times


def _of_tuples(rows: list[Any]) -> pl.DataFrame:
    if odd := [
        row for row in rows if not isinstance(row, tuple | list | np.ndarray) or not 2 <= len(row) <= 4
    ]:
        raise TruError(
            f"a row is (source, target, time) or (user, item, time, rating), not {str(odd[0])[:200]}"
        )
    sources, targets, times, weights = map(list, zip(*(Row(*row) for row in rows), strict=True))
    cells = [text_column(names) for names in (sources, targets)]
    if any(column.dtype == pl.List for column in cells):
        raise TruError("a row has a list in place of a name")
    ends = list(map(as_names, cells))
    numbers = pl.Series(
        [None if weight is None else str(weight) for weight in weights], dtype=pl.String
    ).cast(pl.Float64, strict=False)
    if any(names.has_nulls() for names in ends):
        raise TruError("a row lacks one of its two names")
    if (
        numbers.null_count() > weights.count(None)
        or (numbers.abs() > MAX_RATING).fill_null(False).sum() > numbers.is_nan().sum()
    ):
        raise TruError("a row's rating or weight is not a usable number")
    return pl.DataFrame([*ends, _times(times), numbers], schema=Row._fields)


def _is_table(given: Any) -> bool:
    return isinstance(given, str) or hasattr(given, "__fspath__") or hasattr(given, "columns")


def read_later(given: Any, reading: Reading, known: Known) -> tuple[list[Row], list[str]]:
    """The rows in their order, and lines on how they were read."""
    parts = [given] if _is_table(given) else list(given)
    if not parts:
        return [], []
    if not _is_table(parts[0]):
        return list(map(Row._make, _of_tuples(parts).iter_rows())), []
    found = expand(parts, reading)
    tables = [
        *filter(None, found.each(lambda source: open_table(source, reading))),
        *object_tables(found, reading),
    ]
    of_histories = reading.format == "histories"
    frame, _ = read_rows(tables, reading, of_histories, whole=False, known=known)
    if of_histories and any(table.counts for table in tables):  # a quantity of 1 is no dislike
        frame = frame.drop("weight")
    frame = frame.with_columns(time=seconds(frame["time"])) if "time" in frame else frame
    columns = (name if name in frame else pl.lit(None).alias(name) for name in Row._fields)
    return list(map(Row._make, frame.select(columns).iter_rows())), notes_of(tables)
