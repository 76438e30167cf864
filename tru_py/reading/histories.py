"""Users and items, as each user's items in order."""

import numpy as np
import polars as pl

from tru_py.core.histories import Histories
from tru_py.core.vocabulary import Vocabulary
from tru_py.reading.nodes import as_tokens, content_digest
from tru_py.reading.request import Input, Reading
from tru_py.reading.rows import read_rows
from tru_py.reading.table import Table, notes_of
from tru_py.reading.times import seconds
from tru_py.tokenizing.words import FIRST_WORD, node_vocabulary


def histories_input(histories: Histories, names: pl.Series, notes: tuple[str, ...] = ()) -> Input:
    """`names` are the items'."""
    given = [array for array in (histories.times, histories.ratings) if array is not None]
    arrays = (histories.starts, histories.items, *given, np.array([histories.times is None]))
    digest = content_digest(pl.concat([names, pl.Series(histories.users, dtype=pl.String)]), *arrays)
    counts = {"users": len(histories.users), "items": len(names), "rows": len(histories.items)}
    return Input("histories", histories, digest, counts, notes)


def read_histories(tables: list[Table], reading: Reading, vocabulary: Vocabulary | None) -> Input:
    """Users are sorted by name. With `vocabulary`, an item that it lacks is the unknown token."""
    frame, _ = read_rows(tables, reading, of_histories=True)
    users, owners, _ = as_tokens(frame["source"], None)
    names, ids, notes = as_tokens(frame["target"], vocabulary)
    frame = frame.with_columns(source=owners, target=ids)
    frame = frame.sort([key for key in ("source", "time") if key in frame], maintain_order=True)
    starts = np.searchsorted(frame["source"].to_numpy(), FIRST_WORD + np.arange(len(users) + 1))
    items = frame["target"].to_numpy(writable=True)
    times = seconds(frame["time"]).to_numpy(writable=True) if "time" in frame else None
    ratings = frame["weight"].to_numpy().astype(np.float32) if "weight" in frame else None  # null is NaN
    vocabulary = vocabulary or node_vocabulary(names.to_list())
    histories = Histories(vocabulary, users.to_list(), starts, items, times, ratings)
    return histories_input(histories, names, (*notes_of(tables), *notes))
