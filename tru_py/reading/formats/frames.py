"""Tables from data frames, and from Parquet and Arrow files."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.formats.table import SAMPLE, Batch, Table, labelled
from tru_py.reading.sources.source import Source

_READERS: dict[str, Any] = {
    "Parquet": pl.read_parquet,
    "Arrow": pl.read_ipc,
    "Arrow stream": pl.read_ipc_stream,
}
_UUID = r"^(.{8})(.{4})(.{4})(.{4})(.{12})$"

os.environ.setdefault("POLARS_IGNORE_TIMEZONE_PARSE_ERROR", "1")  # or it panics at a zone such as +05:30


def text_column(values: Iterable[Any]) -> pl.Series:
    """Python values as text, so that the names 7 and "007" stay apart. Lists stay; an object is null."""

    def text(value: Any) -> Any:
        if isinstance(value, float) and value.is_integer():
            return str(int(value))
        return None if value is None or value == "" or isinstance(value, dict) else str(value)

    cells = [value.tolist() if hasattr(value, "tolist") else value for value in values]
    if any(isinstance(cell, list) for cell in cells):
        lists = (cell if isinstance(cell, list) else [cell] for cell in cells)
        return pl.Series([list(map(text, own)) for own in lists], dtype=pl.List(pl.String))
    return pl.Series([str(cell) if type(cell) is int else text(cell) for cell in cells], dtype=pl.String)


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for columns of text."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if (values := column.to_numpy()).dtype.kind in "iufM":
        return pl.Series(values, nan_to_null=True)  # NaN is how pandas holds an empty cell
    return text_column(column.astype(object).where(column.notna(), None))


def _as_in_csv(column: pl.Series) -> pl.Series:
    """Categories, UUIDs and bytes as text, and times in UTC."""
    if column.dtype == pl.Datetime:
        return column.to_physical().cast(pl.Datetime(column.dtype.time_unit))  # type: ignore[attr-defined]
    if column.dtype in (pl.Binary, pl.Categorical, pl.Enum):
        with suppress(pl.exceptions.PolarsError):
            if not ((text := column.cast(pl.String)).str.contains("\0").any() and column.dtype == pl.Binary):
                return text
        if (column.bin.size() == 16).all():
            return column.bin.encode("hex").str.replace(_UUID, "$1-$2-$3-$4-$5")
    return column


def _batch(frame: pl.DataFrame) -> Batch:
    return pl.int_range(1, len(frame) + 1, eager=True), pl.DataFrame(list(map(_as_in_csv, frame)))


def frame_table(frame: Any, name: str = "the data frame", kind: str = "a data frame") -> Table:
    """From a data frame of Polars or pandas, or anything else that Polars takes, such as an Arrow table."""
    if hasattr(frame, "iloc"):
        if frame.index.equals(frame.columns) or (all(frame.index.names) and frame.index.name not in frame):
            frame = frame.reset_index(allow_duplicates=True)
        labels = labelled(list(map(str, frame.columns)))
        frame = {label: _from_pandas(frame.iloc[:, at]) for at, label in enumerate(labels)}
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    # Only text tells what a table holds, and Python lacks some of Polars' other types.
    sample = _batch(frame.head(SAMPLE))[1].with_columns(pl.selectors.temporal().to_physical()).to_dicts()
    return Table(name, kind, sample, lambda: [_batch(frame)], place="row")


def columnar_table(source: Source, kind: str) -> Table:
    def load(rows: int | None = None) -> pl.DataFrame:
        with source.open() as file:
            data = file.read()
        try:
            return _READERS[kind](data, n_rows=rows)
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
            raise TruError(f"{source.name} is a truncated or damaged {kind} file") from error

    return replace(frame_table(load(SAMPLE), source.name, kind), batches=lambda: [_batch(load())])
