"""Walks, one a line, as a corpus whose words are nodes."""

from dataclasses import replace

import numpy as np
import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.known_links import OF_WALKS
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wording import left_out
from tru_py.reading.columns import load
from tru_py.reading.links import graph_vocabulary
from tru_py.reading.nodes import as_tokens, content_digest
from tru_py.reading.request import Input, Reading
from tru_py.reading.table import Table, notes_of, subject
from tru_py.tokenizing.words import END, FIRST_WORD


def _visits(table: Table) -> tuple[pl.Series, Array]:
    """Every node of every walk in one file, and the walks' lengths."""
    if table.format != "walks":
        raise TruError(f"cannot read walks from {table.name}; write one a line, as in a,b,c")
    columns = load(table)
    if not len(columns.frame):
        return pl.Series(dtype=pl.String), np.zeros(0, int)
    lengths = columns.frame["cells"].list.len()
    walks = replace(columns, frame=columns.frame.filter(lengths > 1), lines=columns.lines.filter(lengths > 1))
    table.notes.insert(0, table.kind)
    table.notes.extend(left_out(len(lengths) - len(walks.frame), "row(s) of one cell, which take no step"))
    return walks.exploded("cells").names("cells", "name of a node"), lengths.filter(lengths > 1).to_numpy()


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


def read_walks(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """With `vocabulary`, a node that it lacks is the unknown token."""
    parts = [_visits(table) for table in tables]
    if not any(len(lengths) for _, lengths in parts):
        raise TruError(f"{subject(tables)} holds no walk of two nodes or more")
    names, ids, notes = as_tokens(pl.concat([nodes for nodes, _ in parts]), vocabulary)
    ends = np.cumsum(np.concatenate([lengths for _, lengths in parts]), dtype=np.int64)
    return walks_input(np.insert(ids, ends, END), names, vocabulary, (*notes_of(tables), *notes))
