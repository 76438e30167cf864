"""Walks, one a line, as a corpus whose words are nodes."""

import numpy as np
import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.input import Input
from tru_py.core.vocabulary import END, Vocabulary
from tru_py.reading.columns.cells import load
from tru_py.reading.formats.table import Table, notes_of, subject
from tru_py.reading.request import Reading
from tru_py.tokenizing.nodes import as_tokens, walks_input


def _visits(table: Table) -> tuple[pl.Series, Array]:
    """Every node of every walk in one file, and the walks' lengths."""
    if table.format != "walks":
        raise TruError(f"cannot read walks from {table.name}; write one a line, as in a,b,c")
    if not len((columns := load(table)).frame):
        return pl.Series(dtype=pl.String), np.zeros(0, int)
    walks = columns.without(columns.frame["cells"].list.len() < 2, "row(s) of one cell, which take no step")
    table.notes.insert(0, table.kind)
    return walks.exploded("cells").names("cells", "name of a node"), walks.frame[
        "cells"
    ].list.len().to_numpy()


def read_walks(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """With `vocabulary`, a node that it lacks is the unknown token."""
    parts = [_visits(table) for table in tables]
    if not any(len(lengths) for _, lengths in parts):
        raise TruError(f"{subject(tables)} holds no walk of two nodes or more")
    names, ids, notes = as_tokens(pl.concat([nodes for nodes, _ in parts]), vocabulary)
    ends = np.cumsum(np.concatenate([lengths for _, lengths in parts]), dtype=np.int64)
    return walks_input(np.insert(ids, ends, END), names, vocabulary, (*notes_of(tables), *notes))
