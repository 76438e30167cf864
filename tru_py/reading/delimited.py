"""Tables from files whose cells are separated by commas, tabs or the like."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import TYPE_CHECKING

from tru_py.core.errors import TruError
from tru_py.core.wording import left_out
from tru_py.reading.fields import is_prose
from tru_py.reading.layout import MAX_COLUMNS, SEPARATORS, Layout, csv_reader
from tru_py.reading.sources import MAX_RECORD, Source
from tru_py.reading.table import SAMPLE, Batch, Table, labelled

if TYPE_CHECKING:
    import polars as pl

_BATCH = 65_536  # rows
_KONECT = re.compile(r"%\s*(sym|asym|bip)\b")  # its first line; the columns are always the same


def _whole_lines(source: Source, start: int) -> Iterator[str]:
    """The text from the line `start` on, in chunks that end with a line."""
    rest = ""
    for chunk in source.chunks():
        text, found, rest = "".join([rest, *chunk.split("\n", start - 1)[start - 1 :]]).rpartition("\n")
        yield text + found
        start = 1  # the layout was judged within the first chunk
        if len(rest) > MAX_RECORD:
            raise TruError(f"{source.name} has a line of more than {MAX_RECORD:,} characters")
    yield rest


def _quoting(source: Source, found: Layout) -> int:
    """Most files with tabs quote nothing, so there a quotation mark that breaks the rules of CSV is text."""
    reader = csv_reader(_whole_lines(source, found.start), found.separator, strict=True)
    with suppress(csv.Error):
        list(islice(reader, _BATCH if found.separator == "\t" else 0))
        return csv.QUOTE_MINIMAL
    return csv.QUOTE_NONE


def _rows(source: Source, found: Layout, notes: list[str]) -> Iterator["pl.DataFrame"]:
    """The columns "line" and "cells", which are joined by NULs. Empty rows, comments and headers are gone."""
    import polars as pl

    chunks, cells, comments, repeats = _whole_lines(source, found.start), pl.col("cells"), 0, 0
    reader = csv_reader(chunks, found.separator, strict=True, quoting=_quoting(source, found))
    is_comment = cells.str.contains(r"^[#%]+(\s|$)" if found.separator not in " \t" else r"^[#%]+(\s|\x00|$)")
    is_comment &= not is_prose([row[0] for row in found.rows])  # where "# Title" is a heading
    is_header = cells == "\0".join(found.header or []).rstrip("\0")  # files that were joined repeat it
    while True:
        rows: list[str] = []
        first = found.start + reader.line_num
        try:
            rows.extend(map("\0".join, islice(reader, _BATCH)))
        except csv.Error as error:
            line = first + len(rows) + "".join(rows).count("\n")
            raise TruError(f"{source.name}, line {line}: a quoted cell is not closed properly") from error
        if not rows:
            break
        spans = cells.str.count_matches("\n", literal=True) + 1
        tidy = cells.str.replace_all(r"\s+\x00\s*|\x00\s+", "\0").str.strip_chars()
        tidy = tidy.str.strip_chars_start("\ufeff").str.strip_chars_end("\0")
        frame = pl.DataFrame({"cells": rows}).select(tidy, line=first + spans.cum_sum() - spans)
        frame = frame.filter(cells != "")
        comments += frame.select(is_comment.sum()).item()
        repeats += frame.select(is_header.sum()).item()
        yield frame.filter(~is_comment & ~is_header)
    notes += left_out(len(found.comments) + comments, "comment line(s)")
    notes += left_out(found.titles, "title row(s) above the table")
    notes += left_out(repeats, "repeat(s) of the header")


def _as_columns(source: Source, found: Layout, labels: list[str], notes: list[str]) -> Iterator[Batch]:
    advice = "if the rows are walks, add --format walks"
    if len(labels) > MAX_COLUMNS:
        raise TruError(f"{source.name} has more than {MAX_COLUMNS:,} columns; {advice}")
    for frame in _rows(source, found, notes):
        *columns, more = frame["cells"].str.splitn("\0", len(labels) + 1).struct.unnest()
        if len(long := frame["line"].filter(more.is_not_null())):
            raise TruError(
                f"{source.name}, line {long[0]}: more than the table's {len(labels)} cells; {advice}"
            )
        named = (column.replace("", None).alias(label) for column, label in zip(columns, labels, strict=True))
        yield frame["line"], frame.select(*named)


def _as_lists(source: Source, found: Layout, notes: list[str]) -> Iterator[Batch]:
    for frame in _rows(source, found, notes):
        yield frame["line"], frame["cells"].str.strip_chars("\0").str.split("\0").to_frame()


def delimited_table(source: Source, found: Layout, as_lists: bool) -> Table:
    kind, notes = f"separated by {SEPARATORS[found.separator]}", list[str]()
    if as_lists:
        return Table(source.name, kind, [], lambda: _as_lists(source, found, notes), notes, format="walks")
    konect = _KONECT.match("".join(found.comments))
    header = ["source", "target", "weight", "time"][: found.width] if konect else found.header or []
    labels = labelled(header + [""] * (found.width - len(header)))
    of_histories = found.separator == "::" or (konect and konect[1] == "bip")  # "::" is MovieLens's own
    return Table(
        source.name,
        kind,
        [dict(zip(labels, row + [""] * len(labels), strict=False)) for row in found.rows[:SAMPLE]],
        lambda: _as_columns(source, found, labels, notes),
        notes,
        headed=bool(header),
        separator=found.separator,
        format="histories" if of_histories else "links" if konect else None,
        undirected=any(re.match(r"(?i)\W*(sym|undirected)\b", line) for line in found.comments),
    )
