"""The contexts that a model must know to quote a text: each as short as will settle its next token."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from tru_py.core.aliases import Array

LONGEST = 32  # tokens; each takes a head, and an id's width in every memory
UNSETTLED = 0.002  # the share of the positions that may still be guessed wrong where contexts stop growing


@dataclass(frozen=True, eq=False)
class Quotes:
    """Contexts, the shortest first. Each is followed by its answer more often than not."""

    ids: Array
    lasts: Array  # the position in `ids` where each first ends
    lengths: Array
    answers: Array
    replaced: Array  # the answer of its longest ending that is a context too, or -1

    def first(self, count: int) -> "Quotes":
        return replace(self, **{name: values[:count] for name, values in vars(self).items() if name != "ids"})

    def levels(self) -> Iterator[tuple[Array, Array, Array]]:
        """By length: the contexts' tokens, the latest first, their answers, and those that they replace."""
        for length in np.unique(self.lengths):
            own = self.lengths == length
            yield self.ids[self.lasts[own, None] - np.arange(length)], self.answers[own], self.replaced[own]


def quotes_of(ids: Array, end: int) -> Quotes:
    """`ids` begins with the opening token. No context reaches back past it, or past an end token."""
    tokens, found = np.int64(ids.max()) + 1, []
    positions = np.arange(len(ids) - 1)
    groups, guesses = np.zeros(len(positions), np.int64), np.full(len(positions), -1)
    for length in range(1, LONGEST + 1):
        _, firsts, groups = np.unique(
            groups * tokens + ids[positions + 1 - length], return_index=True, return_inverse=True
        )
        cells, counts = np.unique(groups * tokens + ids[positions + 1], return_counts=True)
        owners, answers = np.divmod(cells[2 * counts > np.bincount(groups)[cells // tokens]], tokens)
        changed = answers != guesses[firsts[owners]]
        owners, answers = owners[changed], answers[changed]
        found.append(
            (positions[firsts[owners]], np.full(len(owners), length), answers, guesses[firsts[owners]])
        )
        by_group = guesses[firsts]
        by_group[owners] = answers
        guesses = by_group[groups]
        wrong = guesses != ids[positions + 1]
        # A context grows while it guesses any of its followers wrong.
        grows = (
            (np.bincount(groups, wrong) > 0)[groups]
            & (positions >= length)
            & (ids[positions + 1 - length] != end)
        )
        if np.count_nonzero(wrong & grows) <= UNSETTLED * len(ids):
            break
        positions, groups, guesses = positions[grows], groups[grows], guesses[grows]
    return Quotes(ids, *map(np.concatenate, zip(*found, strict=True)))
