"""Users and items, as each user's items in order."""

import numpy as np

from tru_py.core.histories import Histories
from tru_py.core.input import Input
from tru_py.core.vocabulary import Vocabulary
from tru_py.core.wording import left_out
from tru_py.reading.columns.rows import read_rows
from tru_py.reading.columns.times import seconds
from tru_py.reading.formats.table import Table, notes_of
from tru_py.reading.request import Reading
from tru_py.tokenizing.nodes import as_tokens, histories_input
from tru_py.tokenizing.words import FIRST_WORD, node_vocabulary


def read_histories(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """Users are sorted by name. With `vocabulary`, an item that it lacks is the unknown token."""
    frame, _ = read_rows(tables, reading, of_histories=True, whole=vocabulary is None)
    rows = len(frame)
    if "time" in frame:  # exports overlap, and a duplicate would pass for an item that came back
        frame = frame.unique(["source", "target", "time"], keep="first", maintain_order=True)
    duplicates = left_out(rows - len(frame), "duplicate(s) of a row's user, item and time")
    users, owners, _ = as_tokens(frame["source"], None)
    names, ids, notes = as_tokens(frame["target"], vocabulary)
    frame = frame.with_columns(source=owners, target=ids)
    frame = frame.sort([key for key in ("source", "time") if key in frame], maintain_order=True)
    starts = np.searchsorted(frame["source"].to_numpy(), FIRST_WORD + np.arange(len(users) + 1))
    items = frame["target"].to_numpy(writable=True)
    times = seconds(frame["time"]).to_numpy(writable=True) if "time" in frame else None
    ratings = frame["weight"].to_numpy().astype(np.float32) if "weight" in frame else None  # null is NaN
    histories = Histories(
        vocabulary or node_vocabulary(names.to_list()), users.to_list(), starts, items, times, ratings
    )
    return histories_input(histories, names, (*notes_of(tables), *duplicates, *notes))
