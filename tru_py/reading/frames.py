"""Tables from data frames, and from Parquet and Arrow files."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.sources import Source
from tru_py.reading.table import SAMPLE, Batch, Table, labelled

_READERS: dict[str, Any] = {
    "Parquet": pl.read_parquet,
    "Arrow": pl.read_ipc,
    "Arrow stream": pl.read_ipc_stream,
}


def text_column(values: Iterable[Any]) -> pl.Series:
    """Python values as text, so that the names 7 and "007" stay as they are. A list or object is null."""

    def text(value: Any) -> str | None:
        if value is None or isinstance(value, dict | list):
            return None
        return str(int(value) if isinstance(value, float) and value.is_integer() else value)

    return pl.Series([str(v) if type(v) in (str, int) else text(v) for v in values], dtype=pl.String)


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for columns of text."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if (values := column.to_numpy()).dtype.kind in "iufM":
        return pl.Series(values, nan_to_null=True)  # NaN is how pandas holds an empty cell
    return text_column(column.astype(object).where(column.notna(), None))


def _batch(frame: pl.DataFrame) -> Batch:
    return pl.int_range(1, len(frame) + 1, eager=True), frame


def frame_table(frame: Any, name: str = "the data frame", kind: str = "a data frame") -> Table:
    """From a data frame of Polars or pandas, or anything else that Polars takes, such as an Arrow table."""
    if hasattr(frame, "iloc"):
        if frame.index.equals(frame.columns) or (all(frame.index.names) and frame.index.name not in frame):
            frame = frame.reset_index(allow_duplicates=True)
        labels = labelled(list(map(str, frame.columns)))
        frame = {label: _from_pandas(frame.iloc[:, at]) for at, label in enumerate(labels)}
    frame = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
    # Only text tells what a table holds, and Python lacks some of Polars' other types.
    sample = frame.head(SAMPLE).with_columns(pl.selectors.temporal().to_physical()).to_dicts()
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
