"""Users and items, as each user's items in order."""

from dataclasses import replace

import numpy as np
import polars as pl

from tru_py.core.habits import KEY as HABITS
from tru_py.core.habits import habits_of
from tru_py.core.histories import Histories
from tru_py.core.input import Input
from tru_py.core.vocabulary import FIRST_WORD, Vocabulary
from tru_py.core.wording import left_out
from tru_py.reading.catalogue import read_items
from tru_py.reading.columns.rows import read_rows
from tru_py.reading.columns.times import seconds, unix_unit
from tru_py.reading.formats.table import Table, notes_of
from tru_py.reading.habits import find_habits, findings
from tru_py.reading.request import Reading
from tru_py.tokenizing.nodes import as_tokens, histories_input
from tru_py.tokenizing.words import node_vocabulary


def read_histories(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """Users are sorted by name. With `vocabulary`, an item that it lacks is the unknown token."""
    frame, _ = read_rows(tables, reading, of_histories=True, whole=vocabulary is None)
    rows = len(frame)
    if "time" in frame:  # exports overlap, and a duplicate would pass for an item that came back
        frame = frame.unique(["source", "target", "time"], keep="first", maintain_order=True)
    duplicates = left_out(rows - len(frame), "duplicate(s) of a row's user, item and time")
    users, owners, _ = as_tokens(frame["source"], None)
    listed = None if reading.items is None else read_items(reading, frame["target"])
    cold = [listed.cold(frame["target"])] if listed else []
    names, ids, notes = as_tokens(pl.concat([frame["target"], *cold]), vocabulary)
    frame, own = (
        frame.with_columns(source=owners, target=ids[: len(frame)]),
        vocabulary or node_vocabulary(names.to_list(), "histories"),
    )
    frame = frame.sort([key for key in ("source", "time") if key in frame], maintain_order=True)
    starts = np.searchsorted(frame["source"].to_numpy(), FIRST_WORD + np.arange(len(users) + 1))
    items = frame["target"].to_numpy(writable=True)
    times = seconds(frame["time"]).to_numpy(writable=True) if "time" in frame else None
    ratings = frame["weight"].to_numpy().astype(np.float32) if "weight" in frame else None  # null is NaN
    histories = Histories(
        listed.attached(own, names) if listed else own,
        users.to_list(),
        starts,
        items,
        times,
        ratings,
    )
    if vocabulary and HABITS in vocabulary.entries:
        habits = habits_of(vocabulary)
    else:
        in_seconds = times is not None and (
            frame["time"].dtype == pl.Datetime or unix_unit(frame["time"]) is not None
        )
        habits = find_habits(histories, in_seconds, rated=not any(table.counts for table in tables))
    histories = replace(histories if habits.ordered_ties else histories.with_ties_shuffled(), habits=habits)
    return histories_input(
        histories,
        names,
        (*notes_of(tables), *duplicates, *notes, *(listed.notes if listed else ()), *findings(histories)),
    )
