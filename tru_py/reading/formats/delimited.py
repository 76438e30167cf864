"""Tables from files whose cells are separated by commas, tabs or the like."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import Any

from tru_py.core.errors import TruError
from tru_py.reading.formats.fields import is_prose
from tru_py.reading.formats.layout import MAX_COLUMNS, SEPARATORS, Layout, csv_reader
from tru_py.reading.formats.table import SAMPLE, Batch, Table, labelled
from tru_py.reading.sources.source import Source

_BATCH = 65_536  # rows
_KONECT = re.compile(r"%\s*(sym|asym|bip)\b")  # its first line; the columns are always the same
_QUOTING: tuple[dict[str, Any], ...] = ({}, {"escapechar": "\\"})
_UNQUOTED = {"quoting": csv.QUOTE_NONE}
_FEW_LINES = 8  # so many may be equally wide by chance
_IF_WALKS = "if the rows are walks, add --format walks"


def _body(source: Source, found: Layout) -> Iterator[str]:
    """The layout was judged within the first chunk, so the rows begin there."""
    chunks = source.whole_lines()
    yield "".join(next(chunks, "").split("\n", found.start - 1)[found.start - 1 :])
    yield from chunks


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Whether a record of several lines reads as well as a row a line, between two stray quotation marks."""
    lines = separator.join(cells).split("\n")
    whole = all(line.count(separator) == len(cells) - 1 > 0 for line in lines)
    return whole and len(lines) > (1 if separator == "\t" else 2)


def _dialect(source: Source, found: Layout) -> dict[str, Any]:
    """How the file quotes: by the rules of CSV, with backslashes, or not at all, as most with tabs do."""
    if not any('"' in chunk for chunk in _body(source, found)):
        return {}
    for dialect in _QUOTING:
        with suppress(csv.Error):
            reader = csv_reader(_body(source, found), found.separator, **dialect)
            strays = {_swallows_rows(cells, found.separator) for cells in reader if "\n" in "".join(cells)}
            return _UNQUOTED if strays == {True} and reader.line_num > _FEW_LINES else dialect
    return _UNQUOTED if found.separator == "\t" else {}


def _rows(source: Source, found: Layout, table: Table) -> Iterator[Any]:
    """Frames of "line" and of "cells", joined by NULs. Empty rows, comments and headers are gone."""
    import polars as pl

    reader = csv_reader(_body(source, found), found.separator, **_dialect(source, found))
    cells = pl.col("cells")
    is_comment = cells.str.contains(r"^[#%]+(\s|$)" if found.separator not in " \t" else r"^[#%]+(\s|\x00|$)")
    is_comment &= not is_prose([row[0] for row in found.rows])  # where "# Title" is a heading
    is_comment |= cells.str.contains(r"^```\w*$") & (found.width > 1)  # a table that was copied from Markdown
    filled = cells.str.strip_chars_end("\0")
    is_header = filled == "\0".join(found.header or []).rstrip("\0")  # files that were joined repeat it
    table.left_out.update(
        {"comment line(s)": len(found.comments), "title row(s) above the table": found.titles}
    )
    while True:
        rows: list[str] = []
        first = found.start + reader.line_num
        try:
            rows.extend(map("\0".join, islice(reader, _BATCH)))
        except csv.Error as error:
            line = first + len(rows) + "".join(rows).count("\n")
            raise TruError(f"{source.name}, line {line}: a quoted cell is not closed properly") from error
        if not rows:
            return
        spans = cells.str.count_matches("\n", literal=True) + 1
        tidy = (
            cells.str.replace_all(r"\s+\x00\s*|\x00\s+", "\0")
            .str.strip_chars()
            .str.strip_chars_start("\ufeff")
        )
        frame = (
            pl.DataFrame({"cells": rows})
            .select(tidy, line=first + spans.cum_sum() - spans)
            .filter(filled != "")
        )
        table.left_out["comment line(s)"] += frame.select(is_comment.sum()).item()
        table.left_out["repeat(s) of the header"] += frame.select(is_header.sum()).item()
        yield frame.filter(~is_comment & ~is_header)


def _as_columns(source: Source, found: Layout, labels: list[str], table: Table) -> Iterator[Batch]:
    if len(labels) > MAX_COLUMNS:
        raise TruError(f"{source.name} has more than {MAX_COLUMNS:,} columns; {_IF_WALKS}")
    for frame in _rows(source, found, table):
        *columns, more = frame["cells"].str.splitn("\0", len(labels) + 1).struct.unnest()
        if len(long := frame["line"].filter(more.str.contains("[^\0]"))):
            raise TruError(
                f"{source.name}, line {long[0]}: more than the table's {len(labels)} cells; {_IF_WALKS}"
            )
        named = dict(zip(labels, columns, strict=True))
        for label in (label for label in labels if named[label].has_nulls()):
            table.cut_short.setdefault(label, frame["line"].filter(named[label].is_null())[0])
        yield (
            frame["line"],
            frame.select(column.replace("", None).alias(label) for label, column in named.items()),
        )


def _as_lists(source: Source, found: Layout, table: Table) -> Iterator[Batch]:
    for frame in _rows(source, found, table):
        yield frame["line"], frame["cells"].str.strip_chars("\0").str.split("\0").to_frame()


def delimited_table(source: Source, found: Layout, as_lists: bool) -> Table:
    konect = _KONECT.match("".join(found.comments))
    header = ["source", "target", "weight", "time"][: found.width] if konect else found.header or []
    labels = labelled(header + [""] * (found.width - len(header)))
    of_histories = found.separator == "::" or (konect and konect[1] == "bip")  # "::" is MovieLens's own
    table: Table = Table(
        source.name,
        f"separated by {SEPARATORS[found.separator]}",
        []
        if as_lists
        else [dict(zip(labels, row + [""] * len(labels), strict=False)) for row in found.rows[:SAMPLE]],
        lambda: _as_lists(source, found, table) if as_lists else _as_columns(source, found, labels, table),
        headed=bool(header) or as_lists,
        separator=found.separator,
        format="walks" if as_lists else "histories" if of_histories else "links" if konect else None,
        undirected=any(re.match(r"(?i)\W*(sym|undirected)\b", line) for line in found.comments),
    )
    return table
