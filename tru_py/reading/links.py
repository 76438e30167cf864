"""Links between nodes."""

import numpy as np
import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.input import Input
from tru_py.core.links import Links
from tru_py.core.vocabulary import FIRST_WORD, Vocabulary
from tru_py.core.wording import left_out, plural
from tru_py.reading.catalogue import read_items
from tru_py.reading.columns.cells import as_names
from tru_py.reading.columns.rows import read_rows
from tru_py.reading.columns.times import seconds
from tru_py.reading.formats.table import Table, notes_of, subject
from tru_py.reading.request import Reading
from tru_py.tokenizing.nodes import as_tokens, graph_vocabulary, links_input


def _order(frame: pl.DataFrame, sources: Array, targets: Array) -> Array:
    """By time, keeping the order of ties. Without times, the order of the rows must not matter."""
    if "time" in frame:
        return np.argsort(frame["time"].to_numpy(), kind="stable")
    keys = pl.DataFrame({"pair": sources.astype(np.int64) << 32 | targets, "weight": frame["weight"]})
    return keys.select(pl.arg_sort_by("pair", "weight")).to_series().to_numpy()


def read_links(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """With `vocabulary`, only links between its nodes are kept."""
    frame, nodes = read_rows(tables, reading, of_histories=False, whole=vocabulary is None)
    frame, notes = frame if "weight" in frame else frame.with_columns(weight=1.0), notes_of(tables)
    if empty := frame["weight"].null_count():
        notes.append(f"{plural(empty, 'empty weight')} read as 1")
    usable = frame.with_columns(pl.col("weight").fill_null(1)).filter(pl.col("weight") > 0)
    notes += left_out(len(frame) - len(usable), "link(s) of weight 0 or less")
    if usable.is_empty():
        raise TruError(f"{subject(tables)} holds no usable link: every weight is 0 or less")
    declared = as_names(pl.Series(nodes, dtype=pl.String))
    names, ids, on_names = as_tokens(pl.concat([usable["source"], usable["target"], declared]), vocabulary)
    starts, ends = ids[: 2 * len(usable)].reshape(2, -1)
    order = _order(usable, starts, ends)
    order = order[((starts >= FIRST_WORD) & (ends >= FIRST_WORD))[order]]
    vocabulary = vocabulary or graph_vocabulary(names, starts, ends)
    if reading.items is not None:
        listed = read_items(reading, names)
        vocabulary, on_names = listed.attached(vocabulary, names), on_names + listed.notes
    times = seconds(usable["time"]).to_numpy() if "time" in usable else None
    links = Links(vocabulary, starts, ends, usable["weight"].to_numpy(), times).select(order)
    return links_input(links, names, (*notes, *on_names))
