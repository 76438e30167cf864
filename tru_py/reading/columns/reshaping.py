"""Tables of other shapes, as one link or one item a row."""

import re
from dataclasses import replace

import numpy as np
import polars as pl

from tru_py.reading.columns.cells import Columns, as_names
from tru_py.reading.columns.headers import ranked, words
from tru_py.reading.columns.numbers import read_numbers
from tru_py.reading.columns.times import joined_moments

_LISTED = r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|[^\s,\[\]{}][^,\[\]{}]*"""  # an item of ['a', "b", 3]


def _as_lists(column: pl.Series) -> pl.Series:
    """Cells such as "['a', 'b']", and under a name in the plural such as "a|b"."""
    first, name = column.drop_nulls().head(1000), "".join(words(column.name))
    if first.str.contains(r"(?s)^(\[.*\]|\{.*\})$").all() and first.str.contains(",").any():
        bare = pl.element().str.strip_chars().str.replace(r"""(?s)^(?:'(.*)'|"(.*)")$""", "$1$2")
        return column.str.extract_all(_LISTED).list.eval(bare.str.replace_all(r"""\\(['"\\])""", "$1"))
    marks = "|;, " if re.search("(list|seq|ids)$", name) else "|;," * name.endswith("s")
    mark = next((m for m in marks if first.str.contains(m, literal=True).sum() > len(first) / 2), None)
    return column.str.split(mark) if mark else column


def _without_size_line(columns: Columns, named: bool) -> Columns:
    """An edge list may open with its numbers of nodes and of links."""
    frame = columns.frame
    if (
        len(frame) < 4
        or str(len(frame) - 1) != frame[0, 1]
        or any(frame.row(0)[2:])
        or not str(frame[0, 0]).isdecimal()
    ):
        return columns
    nodes = pl.concat([as_names(frame[1:, 0]), as_names(frame[1:, 1])])
    if int(frame[0, 0]) < nodes.n_unique():
        return columns
    if frame.width == 2 and frame[0, 1] in nodes:
        advice = "put # before it if it is, or choose --columns source,target if it is a link"
        columns.refuse(pl.Series([not named]), f"this may be the number of nodes and of links; {advice}")
        return columns
    return columns.without(pl.int_range(len(frame), eager=True) == 0, "line(s) with the graph's size")


def reshaped(columns: Columns, named: bool) -> Columns:
    """A user's line, an adjacency matrix, lists in cells and times in parts. `named` is for `--columns`."""
    frame, table = columns.frame, columns.table
    if table.format == "walks":
        cells = pl.col("cells").list
        return replace(columns, frame=frame.select(user=cells.first(), item=cells.slice(1)))
    frame = frame.select(column for column in frame if column.count() or column.name[:7] != "column ")
    if frame.width - 1 == len(frame) and sorted(map(str, frame[:, 0])) == sorted(frame.columns[1:]):
        values = [
            read_numbers(columns, column, "weight").cast(pl.Float64).to_numpy() for column in frame[:, 1:]
        ]
        weights, nodes = np.nan_to_num(np.stack(values, axis=1)), pl.Series(frame.columns[1:])
        rows, ends = weights.nonzero()
        links = pl.DataFrame(
            {"source": frame[:, 0][rows], "target": nodes[ends], "weight": weights[rows, ends]}
        )
        return Columns(replace(table, sample=[], nodes=nodes.to_list()), links, columns.lines[rows])
    if not table.headed and frame.width > 1:
        columns = _without_size_line(columns, named)
    items = (columns.frame[label] for label in ranked("item", columns.frame.columns))
    lists = [_as_lists(column) for column in items if column.dtype == pl.String]
    return replace(columns, frame=columns.frame.with_columns(*lists, *joined_moments(columns.frame)))
