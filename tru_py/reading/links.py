"""Links between nodes."""

import numpy as np
import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.known_links import with_known_links
from tru_py.core.links import Links
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wording import left_out, plural
from tru_py.reading.nodes import as_tokens, content_digest
from tru_py.reading.request import Input, Reading
from tru_py.reading.rows import read_rows
from tru_py.reading.table import Table, notes_of, subject
from tru_py.tokenizing.words import FIRST_WORD, node_vocabulary


def _order(frame: pl.DataFrame, sources: Array, targets: Array) -> Array:
    """By time, keeping the order of ties. Without times, the order of the rows must not matter."""
    if "time" in frame:
        return np.argsort(frame["time"].to_numpy(), kind="stable")
    keys = pl.DataFrame({"pair": sources.astype(np.int64) << 32 | targets, "weight": frame["weight"]})
    return keys.select(pl.arg_sort_by("pair", "weight")).to_series().to_numpy()


def links_input(links: Links, names: pl.Series, notes: tuple[str, ...] = ()) -> Input:
    counts = {"nodes": len(names), "links": len(links)}
    if loops := int(np.count_nonzero(links.sources == links.targets)):
        counts["self_loops"] = loops
    digest = content_digest(names, links.sources, links.targets, links.weights, np.array([links.timed]))
    return Input("links", links, digest, counts, notes)


def graph_vocabulary(names: pl.Series, sources: Array, targets: Array) -> Vocabulary:
    return with_known_links(node_vocabulary(names.to_list()), sources, targets)


def read_links(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """With `vocabulary`, only links between its nodes are kept."""
    frame, nodes = read_rows(tables, reading, of_histories=False)
    frame, notes = frame if "weight" in frame else frame.with_columns(weight=1.0), notes_of(tables)
    if empty := frame["weight"].null_count():
        notes.append(f"{plural(empty, 'empty weight')} read as 1")
    usable = frame.with_columns(pl.col("weight").fill_null(1)).filter(pl.col("weight") > 0)
    notes += left_out(len(frame) - len(usable), "link(s) of weight 0 or less")
    if usable.is_empty():
        raise TruError(f"{subject(tables)} holds no usable link: every weight is 0 or less")
    declared = pl.Series(nodes, dtype=pl.String).str.strip_chars().str.normalize("NFC")
    names, ids, on_names = as_tokens(pl.concat([usable["source"], usable["target"], declared]), vocabulary)
    starts, ends = ids[: 2 * len(usable)].reshape(2, -1)
    order = _order(usable, starts, ends)
    order = order[((starts >= FIRST_WORD) & (ends >= FIRST_WORD))[order]]
    vocabulary = vocabulary or graph_vocabulary(names, starts, ends)
    links = Links(vocabulary, starts, ends, usable["weight"].to_numpy(), "time" in usable).select(order)
    return links_input(links, names, (*notes, *on_names))
