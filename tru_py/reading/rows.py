"""A delimited file as rows of cells that remember their lines."""

import csv
import re
from dataclasses import dataclass

import polars as pl

from tru_py.core.errors import TruError
from tru_py.core.wording import plural
from tru_py.reading.layout import COMMENT, SEPARATORS, Layout, first_lines, layout, quoted_rows
from tru_py.reading.request import Reading
from tru_py.reading.sources import Source

MAX_CHARACTERS = 2_000_000_000  # in one file, which is held in memory
MAX_LINE = 1_000_000
_BATCH = 65_536  # rows that are Python lists at one time
# What networkx's write_edgelist puts after a link by default.
_ATTRIBUTES = r"\s\{(?:'weight': ([^,{}]+))?\}$"


@dataclass(frozen=True, eq=False)
class Rows:
    frame: pl.DataFrame  # "line", and "cells": a list of strings
    layout: Layout
    notes: list[str]


def numbered_lines(source: Source, encoding: str | None) -> pl.DataFrame:
    """The columns "line" and "text"."""
    parts, rest, total = [], "", 0
    for chunk in source.chunks(encoding):
        if (total := total + len(chunk)) > MAX_CHARACTERS:
            raise TruError(f"{source.name} is longer than {MAX_CHARACTERS:,} characters; split it")
        whole, found, rest = (rest + chunk).rpartition("\n")
        if found:
            parts.append(pl.Series([whole]).str.split("\n")[0])
        if len(rest) > MAX_LINE:
            break
    lines = pl.concat([*parts, pl.Series([rest])]).to_frame("text").with_row_index("line", 1)
    if len(long := lines.filter(pl.col("text").str.len_chars() > MAX_LINE)):
        raise TruError(f"{source.name}, line {long['line'][0]}: longer than {MAX_LINE:,} characters")
    return lines


def _unquoted(texts: pl.Series, separator: str, name: str) -> pl.DataFrame:
    """Polars reports no line for a broken quote, so files with quoted cells take this slower way."""
    frames, batch = [], []
    try:
        for line, cells in quoted_rows(texts, separator, strict=True):
            batch.append((line, "\0".join(cells)))
            if len(batch) == _BATCH:
                frames.append(pl.DataFrame(batch, {"line": pl.UInt32, "cells": pl.String}, orient="row"))
                batch = []
    except csv.Error as error:
        raise TruError(f"{name}, line {error}: a quoted cell is not closed properly") from error
    frames.append(pl.DataFrame(batch, {"line": pl.UInt32, "cells": pl.String}, orient="row"))
    return pl.concat(frames).with_columns(pl.col("cells").str.split("\0"))


def _cells(lines: pl.DataFrame, separator: str, name: str) -> pl.DataFrame:
    text = pl.col("text")
    if separator == " ":
        lines = lines.with_columns(text.str.replace(_ATTRIBUTES, " $1"))
    if lines["text"].str.contains(rf'(^|{re.escape(separator)}|\s)"').any():
        return _unquoted(lines["text"], separator, name)
    cells = text.str.extract_all(r"[^ \t]+") if separator == " " else text.str.split(separator)
    return lines.select("line", cells.list.eval(pl.element().str.strip_chars()).alias("cells"))


def left_out(count: int, what: str) -> list[str]:
    """A line for the summary, unless there is nothing to count."""
    return [f"left out: {plural(count, what)}"] if count else []


def read_rows(source: Source, reading: Reading, tabular: bool = True) -> Rows:
    """The rows of data, without the header, the titles above it, comments and empty rows."""
    lines = numbered_lines(source, reading.encoding)
    encoding = source.encoding
    found = layout(first_lines(source, reading.encoding), reading.columns, tabular)
    start = found.rows[0][0] if found.rows else len(lines) + 1
    comment = pl.col("text").str.contains(COMMENT)
    above = pl.col("line") < start
    comments = lines.select((comment | (above & pl.col("text").str.starts_with("#"))).sum()).item()
    lines = lines.with_columns(text=pl.when(comment | above).then(pl.lit("")).otherwise("text"))
    frame = _cells(lines, found.separator, source.name).filter(pl.col("cells").list.join("") != "")
    count = len(frame)
    if found.header:  # files that were joined repeat it
        frame = frame.filter(pl.col("cells").list.join("\0") != "\0".join(found.header))
    notes = [f"{encoding}, separated by {SEPARATORS[found.separator]}"]
    notes += left_out(comments, "comment line(s)") + left_out(found.titles, "title row(s) above the table")
    return Rows(frame, found, notes + left_out(count - len(frame), "repeat(s) of the header"))
