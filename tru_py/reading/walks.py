"""Walks, one a line, as a corpus whose words are nodes."""

from typing import Any

import numpy as np
import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.known_links import OF_WALKS
from tru_py.core.vocabulary import Vocabulary
from tru_py.reading.formats import container_of
from tru_py.reading.links import graph_vocabulary
from tru_py.reading.nodes import checked_names, content_digest, look_alikes, token_ids
from tru_py.reading.request import Input, Reading
from tru_py.reading.rows import left_out, read_rows
from tru_py.reading.sources import Source
from tru_py.reading.table import Table
from tru_py.tokenizing.words import END, FIRST_WORD, UNKNOWN, node_names


def _steps(source: Any, reading: Reading) -> tuple[pl.Series, Array, list[str]]:
    """Every node of every walk in one file, the walks' lengths, and notes."""
    if not isinstance(source, Source) or container_of(source, reading.encoding) != "rows":
        raise TruError(
            f"cannot read walks from {getattr(source, 'name', 'an object')}; write one a line, as in a,b,c"
        )
    rows = read_rows(source, reading, tabular=False)
    # A spreadsheet pads short walks with empty cells. A gap inside a walk is a fault.
    cells = pl.col("cells").list.join("\0").str.strip_chars("\0").str.split("\0")
    walks = rows.frame.with_columns(cells).filter(pl.col("cells").list.len() > 1)
    lone = left_out(len(rows.frame) - len(walks), "row(s) of one cell, which take no step")
    lengths = walks["cells"].list.len().to_numpy()
    table = Table(source.name, [], lines=pl.Series(np.repeat(walks["line"].to_numpy(), lengths)))
    nodes = walks["cells"].explode() if len(walks) else pl.Series(dtype=pl.String)
    return checked_names(table, nodes, "name of a node"), lengths, rows.notes + lone


def walks_input(
    ids: Array, names: pl.Series, vocabulary: Vocabulary | None = None, notes: tuple[str, ...] = ()
) -> Input:
    """`ids` has the end token after each walk."""
    steps = np.flatnonzero((ids[:-1] >= FIRST_WORD) & (ids[1:] >= FIRST_WORD))
    if vocabulary is None:
        vocabulary = Vocabulary(
            {**graph_vocabulary(names, ids[steps], ids[steps + 1]).entries, OF_WALKS: True}
        )
    counts = {"nodes": len(names), "walks": int(np.count_nonzero(ids == END)), "steps": len(steps)}
    return Input("walks", Corpus(vocabulary, ids), content_digest(names, ids), counts, notes)


def read_walks(sources: list[Any], reading: Reading, vocabulary: Vocabulary | None = None) -> Input:
    """Read files (each a Source). With `vocabulary`, a node that it lacks is the unknown token."""
    parts = [_steps(source, reading) for source in sources]
    if not any(len(lengths) for _, lengths, _ in parts):
        raise TruError(
            f"{sources[0].name if len(sources) == 1 else 'the input'} holds no walk of two nodes or more"
        )
    mentions = pl.concat([nodes for nodes, _, _ in parts])
    names = (
        mentions.unique().sort() if vocabulary is None else pl.Series(node_names(vocabulary), dtype=pl.String)
    )
    ends = np.cumsum(np.concatenate([lengths for _, lengths, _ in parts]), dtype=np.int64)
    ids = np.insert(token_ids(mentions, names), ends, END)
    notes = list(dict.fromkeys(note for _, _, how in parts for note in how)) + look_alikes(names)
    if unknown := np.count_nonzero(ids == UNKNOWN):
        notes.append(f"visits to nodes that the model lacks: {unknown:,}")
    return walks_input(ids, names, vocabulary, tuple(notes))
