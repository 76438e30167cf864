"""The one way to open records: by what a file declares, or by the type of an object."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from scipy.sparse import issparse

from tru_py.core.errors import TruError
from tru_py.reading.columns.headers import named_ends, named_roles
from tru_py.reading.columns.requests import spellings
from tru_py.reading.formats.delimited import delimited_table
from tru_py.reading.formats.fields import are_sentences, text_fields
from tru_py.reading.formats.layout import Layout, layout
from tru_py.reading.formats.records import JSON_LINES, json_table, opens_with_record
from tru_py.reading.formats.strings import Text, strings_table
from tru_py.reading.formats.table import JSON, Batch, Table
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import Found
from tru_py.reading.sources.source import Source, Unusable

_DELIMITED = (".csv", ".tsv", ".tab", ".edges", ".edgelist", ".el", ".walks")
_LARGE = (*_DELIMITED, *JSON_LINES, ".json", ".parquet", ".arrow")  # what data sets keep in Git LFS
_COLUMNAR = {b"PAR1": "Parquet", b"ARRO": "Arrow", b"\xff\xff\xff\xff": "Arrow stream"}
_SPREADSHEETS = (".xlsx", ".xls", ".ods", ".numbers")
_GRAPHS = {
    "GraphML": r"\s*(<[?!][\s\S]*?)?<graphml",
    "GEXF": r"\s*(<[?!][\s\S]*?)?<gexf",
    "GML": r"((Creator|Version|#).*\n|[ \t]*\n)*[ \t]*graph\s*\[",
    "Pajek": r"(?i)((%|\*network).*\n|\n)*\*vertices\s+\d",
    "Matrix Market": r"\s*%+MatrixMarket",
    "networkx edge list": r"(#.*\n)*[^\s,;]+(?P<mark>[ \t,;])[^\s,;]+(?P=mark)\{('.*)?\} *(\n|$)",
}


def _binary_table(source: Source, error: TruError) -> Table:
    with source.open() as file:
        kind = _COLUMNAR.get(file.read(4))
    if kind:
        from tru_py.reading.formats.frames import (
            columnar_table,  # it loads Polars, which plain text does without
        )

        return columnar_table(source, kind)
    if source.suffix in _SPREADSHEETS:
        raise Unusable(f"{source.name} is a spreadsheet; save its sheet as CSV")
    raise error


def _is_table(source: Source, found: Layout) -> bool:
    """Without a table's extension, it takes a header of the usual names or rows of two to four numbers."""
    header, spaced = found.header or [], found.separator == " "
    if source.suffix in _DELIMITED:
        sentences = are_sentences([" ".join(row) for row in found.rows])
        return bool(header) or not sentences or (found.is_even() and not spaced)
    if spaced:  # "From here to there" is no header
        named = len(named_roles(header)) == found.width
    else:
        named = bool(named_ends(header)) or "text" in map(str.lower, header)
    return found.is_even() and (named or (found.width <= 4 and found.is_numeric()))


def _has_lists(source: Source, found: Layout, asked: str | None) -> bool:
    """Whether each row is a walk, or a user and all of its items."""
    if asked == "histories":
        each_once = len({row[0] for row in found.rows}) == len(found.rows)
        return found.is_ragged() or (found.width > 4 and each_once and not found.header)
    return asked == "walks" or (asked is None and (source.suffix == ".walks" or found.is_ragged()))


def _stored_table(source: Source, reading: Reading) -> Table | None:
    try:
        head = next(source.chunks())
    except TruError as error:
        return _binary_table(source, error)
    if head.startswith("version https://git-lfs") and source.suffix in _LARGE:
        raise TruError(f"{source.name} only points to its content; fetch that with git lfs pull")
    named_json = source.suffix in JSON_LINES or (source.suffix == ".json" and not source.in_folder)
    if named_json or opens_with_record(head):
        return json_table(source)
    if reading.format == "text" and source.in_folder and source.suffix not in _DELIMITED:
        return None
    for kind, signature in _GRAPHS.items():
        if reading.format != "text" and (match := re.match(signature, head[:4096])):
            from tru_py.reading.formats.graph_files import graph_file_table

            return graph_file_table(source, kind, match.groupdict().get("mark"))
    found = layout(head, reading)
    asked = reading.format not in (None, "text") or (reading.text_field and found.header)
    if asked or _is_table(source, found):
        return delimited_table(source, found, _has_lists(source, found, reading.format))
    return None


def _partitioned(table: Table, partition: dict[str, str]) -> Table:
    """With the columns that Hive and Spark keep in the names of folders."""
    import polars as pl

    more = {key: value for key, value in partition.items() if key not in table.header}

    def batches() -> Iterator[Batch]:
        for lines, rows in table.batches():
            cells = (pl.lit(value).alias(key) for key, value in more.items())
            yield lines, [row | more for row in rows] if isinstance(rows, list) else rows.with_columns(cells)

    return replace(table, sample=[row | more for row in table.sample], batches=batches)


def _narrow(table: Table, reading: Reading) -> Table:
    if not reading.where:
        return table
    from tru_py.reading.columns.conditions import narrowed

    return narrowed(table, reading.where, spellings(reading.columns).get("time"))


def open_table(source: Source, reading: Reading) -> Table | None:
    """A file's records, or None for plain text. With a format other than text, any file is a table."""
    if table := _stored_table(source, reading):
        return _narrow(
            _partitioned(table, source.partition) if source.partition and table.headed else table, reading
        )
    return None


def text_table(source: Source, reading: Reading) -> Table | None:
    """The records that hold a file's text, or None if it is read as it stands."""
    table = open_table(source, replace(reading, format="text"))
    # Without fields of text, a delimited file is text like any other, and so is a folder's file of settings.
    settings = table and table.kind == JSON and source.in_folder and source.suffix not in JSON_LINES
    if table and (table.separator or settings) and not reading.text_field and not text_fields(table, None):
        table = None
    if reading.where and not table:
        raise Unusable(f"--where needs a table, and {source.name} is read as plain text", "plain text file")
    return table


def require_field(tables: list[Table], reading: Reading) -> None:
    if reading.text_field is not None and not tables:
        raise TruError(f"no input holds records with the field {reading.text_field!r}")


def object_tables(found: Found, reading: Reading) -> list[Table]:
    return [_narrow(_object_table(value), reading) for value in found.objects]


def _object_table(value: Any) -> Table:
    if isinstance(value, Text):
        return strings_table(value)
    from tru_py.reading.formats.frames import frame_table
    from tru_py.reading.formats.graphs import graph_table, matrix_table

    if issparse(value):
        return matrix_table(value)
    if hasattr(value, "is_directed"):
        return graph_table(value)
    if hasattr(type(value), "columns") or hasattr(value, "columns"):
        return frame_table(value)
    wanted = "a path, a networkx graph, a sparse matrix or a frame, or strings in a tru_py.Text"
    raise TruError(f"cannot read a {type(value).__name__}; give {wanted}")
