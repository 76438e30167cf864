"""Tables from delimited files, JSON Lines, Parquet and data frames."""

import json
import math
from dataclasses import replace
from typing import Any, NoReturn

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.layout import MAX_COLUMNS, first_lines
from tru_py.reading.records import records
from tru_py.reading.request import Reading
from tru_py.reading.rows import numbered_lines, read_rows
from tru_py.reading.sources import Source
from tru_py.reading.table import Table

MAX_NESTING = 500
_FAULTS = (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError)


def _check_width(name: str, width: int) -> None:
    if width > MAX_COLUMNS:
        raise TruError(f"{name} has more than {MAX_COLUMNS:,} columns; for walks, add --format walks")


def delimited_table(source: Source, reading: Reading) -> Table:
    rows = read_rows(source, reading)
    width, cells, lines = rows.layout.width, rows.frame["cells"], rows.frame["line"]
    _check_width(source.name, width)
    columns = [cells.list.get(at, null_on_oob=True).replace("", None) for at in range(width)]
    header = rows.layout.header
    if not header and not reading.columns:  # spreadsheets pad a table with empty columns
        columns = [column for column in columns if column.null_count() < len(column)]
    table = Table(source.name, columns, header, lines, rows.notes, rows.layout.separator)
    if (cells.list.len() > width).any():
        message = f"more than the table's {width} cells; if the rows are walks, add --format walks"
        table.refuse(cells.list.slice(width).list.join("") != "", message)
    return table


def _refuse_records(source: Source, encoding: str | None) -> NoReturn:
    """Polars names no line for a fault, so find it record by record."""
    for place, record in records(source.name, source.chunks(encoding)):
        if any(isinstance(value, float) and not math.isfinite(value) for value in record.values()):
            raise TruError(f"{place}: a number is not finite")
    raise TruError(f"{source.name} holds records whose fields are not of one kind")


def _record_lines(source: Source, encoding: str | None) -> tuple[pl.Series, pl.Series | None]:
    """Each record as one line of JSON, and the lines' numbers unless the file is one array."""
    if "".join(first_lines(source, encoding)).lstrip().startswith("["):
        found = records(source.name, source.chunks(encoding))
        return pl.Series([json.dumps(record) for _, record in found], dtype=pl.String), None
    lines = numbered_lines(source, encoding).filter(pl.col("text").str.strip_chars() != "")
    return lines["text"], lines["line"]


def record_table(source: Source, reading: Reading) -> Table:
    """Every value is read as text, so that the names 7 and "007" both stay as they are."""
    texts, lines = _record_lines(source, reading.encoding)
    table = Table(source.name, [], lines=lines, notes=[f"{source.encoding}, JSON records"])
    if texts.is_empty():
        return table
    openings = texts.str.replace_all(r'"(?:[^"\\]|\\.)*"', "").str.count_matches(r"[\[{]")
    table.refuse(openings > MAX_NESTING, f"more than {MAX_NESTING} lists and objects in one record")
    table.refuse(~texts.str.contains(r"^\s*\{"), "not a JSON object")
    text = texts.str.join("\n").item().encode()
    try:
        keys = pl.scan_ndjson(text, infer_schema_length=None).collect_schema().names()
        _check_width(source.name, len(keys))
        frame = pl.read_ndjson(text, schema=dict.fromkeys(keys, pl.String))
    except _FAULTS:
        _refuse_records(source, reading.encoding)
    if len(frame) != len(texts):
        _refuse_records(source, reading.encoding)
    return replace(
        table, columns=[column.str.strip_chars().replace("", None) for column in frame], header=keys
    )


def parquet_table(source: Source) -> Table:
    with source.open() as file:
        data = file.read()
    try:
        frame = pl.read_parquet(data)
    except _FAULTS as error:
        raise TruError(f"{source.name} is a truncated or damaged Parquet file") from error
    return Table(source.name, frame.get_columns(), frame.columns, notes=["Parquet"])


def _from_pandas(column: Any) -> pl.Series:
    """Polars' own conversion needs pyarrow for columns of text."""
    if getattr(column.dtype, "tz", None):
        column = column.dt.tz_convert(None)
    if (values := column.to_numpy()).dtype.kind in "iufM":
        return pl.Series(values, nan_to_null=True)  # NaN is how pandas holds an empty cell
    missing = column.isna().to_numpy()
    return pl.Series(
        [None if gap else str(value) for value, gap in zip(values, missing, strict=True)], dtype=pl.String
    )


def frame_table(frame: Any) -> Table:
    """From a data frame of Polars or pandas, or anything else that Polars takes, such as an Arrow table."""
    if hasattr(frame, "iloc"):
        header = list(map(str, frame.columns))
        columns = [_from_pandas(frame.iloc[:, at]) for at in range(len(header))]
    else:
        frame = frame.collect() if isinstance(frame, pl.LazyFrame) else pl.DataFrame(frame)
        header, columns = frame.columns, frame.get_columns()
    return Table("the data frame", columns, header, notes=["a data frame"])
