"""States: every token, and the longer contexts that earn a memory."""

from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import kernel
from tru_py.passes.sequence.stream import since

DISCOUNT = 0.85
LEAST_GAIN = 0.05  # nats over the whole sample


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


@dataclass(frozen=True, eq=False)
class Contexts:
    """States below `tokens` are single tokens. Each later one is its parent with one more token before it.

    No context reaches back past an end token.
    """

    tokens: int
    end: int
    keys: Array  # parent · tokens + the earlier token, sorted, which also sorts them by length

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

    def first_of(self, length: int) -> int:
        """The first state of at least this many tokens."""
        return self.levels[length - 1].start if length <= len(self.levels) else len(self)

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

    def accumulate(self, rows: Array, shares: Array | None = None) -> Array:
        """Each state's row plus its parent's total, or `shares` of that."""
        totals = rows.copy()
        for level in self.levels[1:]:
            totals[level] += totals[self.parents[level]] * (1 if shares is None else shares[level, None])
        return totals


def _estimate(
    groups: Array, sizes: Array, following: Array, tokens: int, lower: Array
) -> tuple[Array, Array]:
    """Each position's smoothed probability given its group, and each group's gain over `lower` in nats."""
    _, cells, counts = np.unique(groups * tokens + following, return_inverse=True, return_counts=True)
    seen = counts[cells].astype(np.float32)
    kinds = np.bincount(groups, 1 / seen)
    probability = (seen - DISCOUNT + DISCOUNT * kinds[groups] * lower) / sizes[groups]
    return probability, np.bincount(groups, (1 - DISCOUNT / seen) * np.log(probability / lower))


def _candidates(ids: Array, tokens: int, end: int, depth: int) -> tuple[Contexts, Array]:
    """Every context of two tokens, the longer ones that occur twice, and the gain of each."""
    reach, following = since(ids, end), ids[1:]
    positions, states = np.arange(len(following)), ids[:-1].astype(np.int64)
    unigram = np.bincount(following)[following] / len(following)
    sizes = np.bincount(states)
    probability, _ = _estimate(states, sizes, following, tokens, unigram)
    keys, gains, first, alive = [], [], tokens, sizes[states] > 1
    for back in range(1, depth + 1):
        alive &= reach[positions] >= back
        positions, states, probability = positions[alive], states[alive], probability[alive]
        found, groups, sizes = np.unique(
            states * tokens + ids[positions - back], return_inverse=True, return_counts=True
        )
        probability, gain = _estimate(groups, sizes, following[positions], tokens, probability)
        keys.append(found)
        gains.append(np.where((sizes > 1) | (back == 1), gain, 0))
        states, first, alive = first + groups, first + len(found), sizes[groups] > 1
    return Contexts(tokens, end, np.concatenate(keys)), np.concatenate([np.zeros(tokens), *gains])


def choose_contexts(ids: Array, tokens: int, end: int, depth: int, most: int) -> Contexts:
    """The `most` contexts, reaching up to `depth` tokens back, that gain most over their parents."""
    every, gains = _candidates(ids, tokens, end, depth)
    for level in every.levels[:0:-1]:  # a parent ranks with its best child, so that it is always kept too
        np.maximum.at(gains, every.parents[level], gains[level].copy())
    worthy = tokens + np.flatnonzero(gains[tokens:] > LEAST_GAIN)
    kept = np.sort(worthy[np.argsort(-gains[worthy], kind="stable")[:most]])
    renumbered = np.arange(len(every))
    renumbered[kept] = tokens + np.arange(len(kept))
    parents, earlier = np.divmod(every.keys[kept - tokens], tokens)
    return Contexts(tokens, end, renumbered[parents] * tokens + earlier)
