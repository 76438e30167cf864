"""A table of users and items, as each user's items in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import Vocabulary

TABLE = "tokenizer.tru.table"  # the digest of the rows, which ties a file of histories to its model
REPEATING = 0.02  # items repeat where at least this share of the rows brings back an item of its history
_SAMPLED_ROWS = 2_000_000  # that show whether they do


@dataclass(frozen=True, eq=False)
class Histories:
    """The items are the tokens. The users are not, and nothing about them is in `vocabulary`.

    Rows of equal time, and all rows of a table without times, keep the table's order.
    """

    vocabulary: Vocabulary
    users: Sequence[str]  # distinct
    starts: Array  # (users + 1,): user i has the rows starts[i] to starts[i + 1]
    items: Array  # (rows,) int32 token ids, each user's oldest first
    times: Array | None = None  # (rows,) f64: seconds since 1970 for dates, else the table's own numbers
    ratings: Array | None = None  # (rows,) f32, as the table gives them; NaN where a cell is empty

    def corpus(self) -> Corpus:
        """Each history as a walk."""
        return Corpus(self.vocabulary, np.insert(self.items, self.starts[1:], self.vocabulary.end))

    @cached_property
    def lengths(self) -> Array:
        return np.diff(self.starts)

    @cached_property
    def owners(self) -> Array:
        """The user of each row."""
        return np.repeat(np.arange(len(self.users), dtype=np.int32), self.lengths)

    @cached_property
    def ages(self) -> Array:
        """How many rows of its history come after each row."""
        return (self.starts[1:][self.owners] - 1 - np.arange(len(self.items))).astype(np.int32)

    @cached_property
    def uses(self) -> Array:
        """The rows of each token."""
        return np.bincount(self.items, minlength=len(self.vocabulary))

    @cached_property
    def returns(self) -> Array:
        """Whether each row's item came earlier in its history."""
        again = np.ones(len(self.items), bool)
        again[np.unique(self.owners.astype(np.int64) << 32 | self.items, return_index=True)[1]] = False
        return again

    @property
    def repeats(self) -> bool:
        """Whether items repeat, as groceries do and films do not."""
        return bool(self.sample().returns.mean() >= REPEATING)

    def sample(self) -> "Histories":
        """The rows of evenly spaced users, or all of a small table."""
        stride = -(-len(self.items) // _SAMPLED_ROWS)
        return self.select(self.owners % stride == 0) if stride > 1 else self

    def select(self, kept: Array) -> "Histories":
        """The rows under a mask. Users keep their places, so a history may be empty."""
        starts = np.append(0, np.cumsum(kept))[self.starts]
        times, ratings = (None if column is None else column[kept] for column in (self.times, self.ratings))
        return replace(self, starts=starts, items=self.items[kept], times=times, ratings=ratings)

    def before(self, rows: Array) -> Prefixes:
        """Each row's history, up to that row."""
        return Prefixes(self.items, self.starts[self.owners[rows]], rows)
