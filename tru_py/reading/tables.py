"""Tables from delimited files, JSON Lines, Parquet and data frames."""

import json
from typing import Any

import polars as pl

from tru_py.errors import TruError
from tru_py.reading.layout import MAX_COLUMNS
from tru_py.reading.request import Reading
from tru_py.reading.rows import numbered_lines, read_rows
from tru_py.reading.sources import Source
from tru_py.reading.table import Table

MAX_NESTING = 64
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


def _first_bad_record(lines: pl.DataFrame) -> str:
    for line, text in lines.iter_rows():
        try:
            if not isinstance(json.loads(text), dict):
                return f", line {line}: not a JSON object"
        except ValueError as error:
            return f", line {line}: not valid JSON ({getattr(error, 'msg', 'a number is too long')})"
    return ": its records are not of one kind"


def record_table(source: Source, reading: Reading) -> Table:
    """Every value is read as text, so that the names 7 and "007" both stay as they are."""
    lines = numbered_lines(source, reading.encoding).filter(pl.col("text").str.strip_chars() != "")
    notes = [f"{source.encoding}, JSON Lines"]
    table = Table(source.name, [], lines=lines["line"], notes=notes)
    if lines.is_empty():
        return table
    openings = lines["text"].str.replace_all(r'"(?:[^"\\]|\\.)*"', "").str.count_matches(r"[\[{]")
    table.refuse(openings > MAX_NESTING, f"more than {MAX_NESTING} lists and objects in one record")
    table.refuse(~lines["text"].str.contains(r"^\s*\{"), "not a JSON object")
    text = lines["text"].str.join("\n").item().encode()
    try:
        keys = pl.scan_ndjson(text, infer_schema_length=None).collect_schema().names()
        _check_width(source.name, len(keys))
        frame = pl.read_ndjson(text, schema=dict.fromkeys(keys, pl.String))
    except _FAULTS as error:
        raise TruError(source.name + _first_bad_record(lines)) from error
    if len(frame) != len(lines):
        raise TruError(source.name + _first_bad_record(lines))
    return Table(source.name, [column.replace("", None) for column in frame], keys, lines["line"], notes)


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
        return pl.Series(values)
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
