"""Text on which the components give their terms."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.common.softmax import softmax_rows
from tru_py.passes.text import rope
from tru_py.passes.text.counting.stream import behind, since
from tru_py.passes.text.solving.solution import Solution

_HIDDEN = np.float32(-1e4)


@dataclass(frozen=True, eq=False)
class Prompt:
    """Each start token in `ids` opens a prompt of its own, so that many short ones share the arrays."""

    solution: Solution
    ids: Array  # (positions,)
    queries: Array  # the positions that are asked for their next token

    @cached_property
    def recent(self) -> Array:
        """(positions, depth + 1): the token at each position, and those before it."""
        earlier = behind(self.ids, self.solution.opening.start, self.solution.shape.depth)
        return np.column_stack([self.ids, earlier])

    @cached_property
    def states(self) -> Array:
        """The longest state of each query."""
        return self.solution.contexts.longest(self.solution.roles[self.recent[self.queries]])

    @cached_property
    def distances(self) -> Array:
        """(queries, positions), as RoPE's fading pair measures them."""
        length = len(self.ids)
        return rope.faded(np.arange(-length, length))[self.queries[:, None] + length - np.arange(length)]

    @cached_property
    def _likenesses(self) -> dict[tuple[int, int], Array]:
        return {}

    def likeness(self, asked: int, found: int) -> Array:
        """(queries, positions): of the ids so far back from each. It is 1 if equal, and else 0 on average."""
        if (asked, found) not in self._likenesses:
            ids = self.solution.ids
            centred = (ids[self.recent[self.queries, asked]] - 0.5) * np.float32(4 / ids.shape[1])
            self._likenesses[asked, found] = centred @ ids[self.recent[:, found]].T
        return self._likenesses[asked, found]

    @cached_property
    def _mask(self) -> Array:
        firsts = self.queries - since(self.ids, self.solution.opening.start)[self.queries]
        positions = np.arange(len(self.ids))
        return np.where((positions >= firsts[:, None]) & (positions <= self.queries[:, None]), 0, _HIDDEN)

    def attention(self, scores: Array) -> Array:
        """The causal softmax of (queries, positions) scores."""
        weights = np.add(scores, self._mask, dtype=np.float32)
        softmax_rows(weights)
        return weights
