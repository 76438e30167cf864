"""Links from tables, graph files and objects in memory."""

from collections import Counter
from typing import Any

import numpy as np
import polars as pl
from scipy.sparse import issparse

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.known_links import with_known_links
from tru_py.core.links import Links
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wording import plural
from tru_py.reading.formats import container_of
from tru_py.reading.graphs import graph_file_table, graph_table, matrix_table
from tru_py.reading.headers import ROLES
from tru_py.reading.nodes import checked_names, content_digest, look_alikes, token_ids
from tru_py.reading.numbers import read_numbers
from tru_py.reading.request import Input, Reading
from tru_py.reading.roles import roles_of
from tru_py.reading.rows import left_out
from tru_py.reading.sources import Source
from tru_py.reading.table import Table
from tru_py.reading.tables import delimited_table, frame_table, parquet_table, record_table
from tru_py.reading.times import read_times
from tru_py.tokenizing.words import FIRST_WORD, node_names, node_vocabulary

MAX_WEIGHT = 1e100  # so that no sum or square of weights overflows


def _table(source: Any, reading: Reading) -> Table:
    if isinstance(source, Source):
        container = container_of(source, reading.encoding)
        if container in ("graphml", "gexf"):
            return graph_file_table(source, container, reading.encoding)
        if container == "parquet":
            return parquet_table(source)
        return (record_table if container == "records" else delimited_table)(source, reading)
    if issparse(source):
        return matrix_table(source)
    if hasattr(source, "is_directed"):
        return graph_table(source)
    if isinstance(source, pl.LazyFrame) or hasattr(source, "columns"):
        return frame_table(source)
    raise TruError(
        f"cannot read a {type(source).__name__}; give a path, a networkx graph, a sparse matrix or a frame"
    )


def _links_of(table: Table, columns: str | None) -> tuple[pl.DataFrame, list[str]]:
    """The table with its columns named for their roles, and how it was read."""
    roles = roles_of(table, columns)
    given = {role: table.columns[column] for role, column in roles.columns.items()}
    read = {role: checked_names(table, given[role], role) for role in ("source", "target")}
    read["weight"] = pl.repeat(1.0, len(given["source"]), eager=True)
    if "weight" in given:
        read["weight"] = read_numbers(table, given["weight"], "weight", roles.spellings.get("weight")).cast(
            pl.Float64
        )
        table.refuse(read["weight"] > MAX_WEIGHT, f"the weight {{}} is above {MAX_WEIGHT:g}", given["weight"])
    if "time" in given:
        read["time"] = read_times(table, given["time"], roles.spellings.get("time"))
    used = ", ".join(f"{role} = {table.label(roles.columns[role])}" for role in ROLES if role in given)
    notes = [f"{table.notes[0]}{'' if table.header else ', no header'}; {used}", *table.notes[1:]]
    if unused := [table.label(at) for at in range(len(table.columns)) if at not in roles.columns.values()]:
        notes.append(
            f"unused: {', '.join(unused[:8])}{', …' * (len(unused) > 8)} (--columns can give them a role)"
        )
    return pl.DataFrame(read), notes


def _gathered(sources: list[Any], reading: Reading) -> tuple[pl.DataFrame, list[str], list[str]]:
    """The links of all the sources, the nodes that they declare, and notes."""
    frames: dict[bool, list[pl.DataFrame]] = {}
    nodes: list[str] = []
    names, notes = {}, []
    for source in sources:
        table = _table(source, reading)
        nodes += table.nodes
        if table.columns and len(table.columns[0]):
            frame, how = _links_of(table, reading.columns)
            frames.setdefault("time" in frame, []).append(frame)
            names["time" in frame] = table.name
            notes += how
    if len(frames) > 1:
        raise TruError(f"{names[True]} has times but {names[False]} has none; leave them out with --columns")
    if not frames:
        raise TruError(f"{_subject(sources)} holds no link")
    notes = [note + f" (in {count} files)" * (count > 1) for note, count in Counter(notes).items()]
    return pl.concat(next(iter(frames.values())), how="vertical_relaxed"), nodes, notes


def _subject(sources: list[Any]) -> str:
    return sources[0].name if len(sources) == 1 and isinstance(sources[0], Source) else "the input"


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


def read_links(sources: list[Any], reading: Reading, vocabulary: Vocabulary | None = None) -> Input:
    """Read files (each a Source) or objects. With `vocabulary`, only links between its nodes are kept."""
    frame, nodes, notes = _gathered(sources, reading)
    if empty := frame["weight"].null_count():
        notes.append(f"{plural(empty, 'empty weight')} read as 1")
    usable = frame.with_columns(pl.col("weight").fill_null(1)).filter(pl.col("weight") > 0)
    notes += left_out(len(frame) - len(usable), "link(s) of weight 0 or less")
    if usable.is_empty():
        raise TruError(f"{_subject(sources)} holds no usable link: every weight is 0 or less")
    mentions = pl.concat([usable["source"], usable["target"]])
    if vocabulary is None:
        names = pl.concat([mentions, pl.Series(nodes, dtype=pl.String).str.normalize("NFC")]).unique().sort()
        notes += look_alikes(names)
    else:
        names = pl.Series(node_names(vocabulary), dtype=pl.String)
    starts, ends = token_ids(mentions, names).reshape(2, -1)
    order = _order(usable, starts, ends)
    order = order[((starts >= FIRST_WORD) & (ends >= FIRST_WORD))[order]]
    notes += left_out(len(usable) - len(order), "link(s) with a node that the model lacks")
    vocabulary = vocabulary or graph_vocabulary(names, starts, ends)
    links = Links(vocabulary, starts, ends, usable["weight"].to_numpy(), "time" in usable).select(order)
    return links_input(links, names, tuple(notes))
