"""The states of an n-gram model, as a trie: every token, and some longer contexts."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from typing import Self

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import kernel


@kernel
def _deepest(ids: Array, end: int, tokens: int, keys: Array, slots: Array, states: Array) -> None:
    """`slots` is an empty hash table for `keys`, whose size is a power of two."""
    mask = len(slots) - 1
    for index in range(len(keys)):
        slot = (keys[index] * 0x2545F4914F6CDD1D >> 32) & mask
        while slots[slot] >= 0:
            slot = (slot + 1) & mask
        slots[slot] = index
    for position in range(len(ids)):
        state, at = np.int64(ids[position]), position
        while at > 0 and ids[at] != end:
            at -= 1
            key = state * tokens + ids[at]
            slot = (key * 0x2545F4914F6CDD1D >> 32) & mask
            while slots[slot] >= 0 and keys[slots[slot]] != key:
                slot = (slot + 1) & mask
            if slots[slot] < 0:
                break
            state = tokens + slots[slot]
        states[position] = state


@kernel
def _add_parents(totals: Array, parents: Array, first: int) -> None:
    for state in range(first, len(totals)):
        own, parent = totals[state], totals[parents[state]]
        for at in range(len(own)):
            own[at] += parent[at]


@dataclass(frozen=True, eq=False)
class Contexts:
    """States below `tokens` are single tokens. Each later one is its parent with one more token before it.

    No context reaches back past an end token.
    """

    tokens: int
    end: int
    keys: Array  # parent · tokens + the earlier token, sorted, which also sorts them by length

    @classmethod
    def of(cls, tokens: int, end: int, spellings: Array) -> Self:
        """From rows of tokens, the latest first and padded with -1. Each row's parents are added."""
        keys, states, first = [np.empty(0, np.int64)], spellings[:, 0].astype(np.int64), tokens
        for back in range(1, spellings.shape[1]):
            longer = spellings[:, back] >= 0
            spellings = spellings[longer]
            found, places = np.unique(states[longer] * tokens + spellings[:, back], return_inverse=True)
            keys.append(found)
            states, first = first + places, first + len(found)
        return cls(tokens, end, np.concatenate(keys))

    def __len__(self) -> int:
        return self.tokens + len(self.keys)

    @cached_property
    def parents(self) -> Array:
        """Each state's parent; a single token is its own."""
        return np.concatenate([np.arange(self.tokens), self.keys // self.tokens])

    @cached_property
    def levels(self) -> list[slice]:
        """The states of one token, of two, and so on."""
        edges = [0, self.tokens]
        while edges[-1] < len(self):
            edges.append(int(np.searchsorted(self.parents[self.tokens :], edges[-1])) + self.tokens)
        return [slice(start, stop) for start, stop in pairwise(edges)]

    def spellings(self) -> list[Array]:
        """For each level, (states, length): the tokens of its states, the latest first."""
        found = [np.arange(self.tokens)[:, None]]
        for above, level in pairwise(self.levels):
            earlier = self.keys[level.start - self.tokens : level.stop - self.tokens] % self.tokens
            found.append(np.column_stack([found[-1][self.parents[level] - above.start], earlier]))
        return found

    def match(self, ids: Array) -> Array:
        """The longest state that ends at each position."""
        states = np.empty(len(ids), np.int32)
        slots = np.full(4 << len(self.keys).bit_length(), -1, np.int32)
        _deepest(np.array(ids, np.int32), self.end, self.tokens, np.array(self.keys), slots, states)
        return states

    def longest(self, recent: Array) -> Array:
        """The longest state that each row of tokens, the latest first, ends with."""
        padded = np.column_stack([np.full(len(recent), self.end), recent[:, ::-1]])
        states = self.match(padded.ravel())[padded.shape[1] - 1 :: padded.shape[1]]
        too_long = states >= self.levels[min(recent.shape[1], len(self.levels)) - 1].stop
        return np.where(too_long, self.parents[states], states)

    def nearest(self, other: "Contexts") -> Array:
        """For each state of `other`, the longest of these states that it ends with."""
        return np.concatenate([self.longest(spellings) for spellings in other.spellings()])

    def accumulate(self, rows: Array) -> Array:
        """Each state's row plus its parent's total."""
        totals = rows.copy()
        _add_parents(totals.reshape(len(totals), -1), self.parents, self.tokens)
        return totals
