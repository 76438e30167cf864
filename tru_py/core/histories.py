"""A table of users and items, as each user's items in order."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.habits import Habits
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import Vocabulary

TABLE = "tokenizer.tru.table"  # the digest of the rows, which ties a file of histories to its model
_SAMPLED_ROWS = 2_000_000  # that show a table's habits


@dataclass(frozen=True, eq=False)
class Histories:
    """The items are the tokens. The users are not, and nothing about them is in `vocabulary`."""

    vocabulary: Vocabulary
    users: Sequence[str]  # distinct
    starts: Array  # (users + 1,): user i has the rows starts[i] to starts[i + 1]
    items: Array  # (rows,) int32 token ids, each user's oldest first
    times: Array | None = None  # (rows,) f64: seconds since 1970, or else the table's own numbers
    ratings: Array | None = None  # (rows,) f32, as the table gives them; NaN where a cell is empty
    habits: Habits = field(default_factory=Habits)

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

    @cached_property
    def gaps(self) -> Array:
        """The time from each row to the next of its history; infinite for the last."""
        times = np.zeros(len(self.items)) if self.times is None else self.times
        return np.where(self.ages > 0, np.diff(times, append=0), np.inf)

    @cached_property
    def liking(self) -> Array:
        """Each rating less the neutral one, or NaN."""
        if self.ratings is None or self.habits.neutral is None:
            return np.full(len(self.items), np.nan, np.float32)
        return self.ratings - np.float32(self.habits.neutral)

    def later_visits(self) -> tuple[Array, Array]:
        """The first row and the stop of each visit but a user's first."""
        gap = self.habits.visit_gap
        stops = 1 + np.flatnonzero(self.gaps > (np.inf if gap is None else gap))
        later = self.ages[stops[:-1] - 1] > 0
        return stops[:-1][later], stops[1:][later]

    def with_ties_shuffled(self) -> "Histories":
        """Rows of one user and time, in an order that looks random and depends on nothing but those rows."""
        tied = np.append(False, self.gaps[:-1] == 0)
        if not tied.any():
            return self
        seeds = np.array([zlib.crc32(user.encode()) for user in self.users], np.uint64)[
            self.owners
        ] << np.uint64(32)
        keys = seeds + self.items.astype(np.uint64) ^ (
            np.uint64(0) if self.times is None else self.times.view(np.uint64)
        )
        for multiplier in (0xFF51AFD7ED558CCD, 0xC4CEB9FE1A85EC53):  # MurmurHash3's mixer
            keys = (keys ^ keys >> np.uint64(33)) * np.uint64(multiplier)
        order = np.argsort(np.cumsum(~tied, dtype=np.uint64) << np.uint64(36) | keys >> np.uint64(28))
        return replace(
            self, items=self.items[order], ratings=None if self.ratings is None else self.ratings[order]
        )

    def sample(self) -> "Histories":
        """The rows of evenly spaced users, or all of a small table."""
        stride = -(-len(self.items) // _SAMPLED_ROWS)
        return self.select(self.owners % stride == 0) if stride > 1 else self

    def select(self, kept: Array) -> "Histories":
        """The rows under a mask. Users keep their places, so a history may be empty."""
        starts = np.append(0, np.cumsum(kept))[self.starts]
        times, ratings = (None if column is None else column[kept] for column in (self.times, self.ratings))
        return replace(self, starts=starts, items=self.items[kept], times=times, ratings=ratings)

    @property
    def whole(self) -> Prefixes:
        return Prefixes(self.items, self.starts[:-1], self.starts[1:])

    def before(self, rows: Array) -> Prefixes:
        """Each row's history, up to that row."""
        return Prefixes(self.items, self.starts[self.owners[rows]], rows)
