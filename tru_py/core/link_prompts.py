"""How a question about a graph is spelled as a prompt, from the links that came after its compile.

The latest links' ends come first, then the source's partners, each after its mark. Then come the source, or
for one that the model lacks its neighbours, and the end token.
"""

from collections import ChainMap
from collections.abc import Iterable, Mapping, MutableMapping, Sequence
from copy import copy
from typing import Self

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.marks import ACTIVE, FROM, TO, marks_of, spares_of
from tru_py.core.vocabulary import END, Vocabulary

ACTIVE_LINKS, PARTNERS = 64, 64  # the newest
NEIGHBOURS = 32  # that describe a new node
SPARES = 2 * ACTIVE_LINKS + PARTNERS + 1  # for every node of a prompt, and one for the new nodes outside it

Moment = tuple[float, int]  # a link's time, and its place among those of that time


class News:
    """Links in any order. A node is its token, or a number from len(vocabulary) on if the model lacks it."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._marks, self._spares, self._tokens = marks_of(vocabulary), spares_of(vocabulary), len(vocabulary)
        self._latest: list[tuple[Moment, int, int]] = []
        self._partners: MutableMapping[int, dict[tuple[str, int], Moment]] = {}
        self._count, self._own = 0, set[int]()

    def __bool__(self) -> bool:
        return bool(self._count)

    def fork(self) -> Self:
        """What is added to it leaves this one as it is."""
        fork = copy(self)
        fork._latest, fork._partners, fork._own = list(self._latest), ChainMap({}, self._partners), set()
        return fork

    def add(self, links: Iterable[tuple[int, int, float]]) -> None:
        for source, target, time in links:
            if source != target:
                moment, self._count = (time, self._count), self._count + 1
                self._latest.append((moment, source, target))
                for node, partner in ((source, (TO, target)), (target, (FROM, source))):
                    if node not in self._own:
                        self._partners[node] = dict(self._partners.get(node, {}))
                        self._own.add(node)
                    self._partners[node][partner] = max(moment, self._partners[node].get(partner, moment))
        self._latest = sorted(self._latest)[-ACTIVE_LINKS:]

    def partners(self, source: int, most: int | None = None) -> list[tuple[str, int]]:
        """Each with the mark of its direction, oldest first."""
        own = self._partners.get(source, {})
        return sorted(own, key=own.__getitem__)[-(most or 0) :]

    def is_active(self, node: int) -> bool:
        return any(node in ends for _, *ends in self._latest)

    def neighbours(self, source: int) -> list[int]:
        """The newest partners that the model knows."""
        known = dict.fromkeys(node for _, node in self.partners(source)[::-1] if node < self._tokens)
        return list(known)[:NEIGHBOURS][::-1]

    def prompt(self, source: int | None, described: Sequence[int]) -> tuple[list[int], dict[int, int]]:
        """The tokens, and the spare of each new node in them. `described` stands for the source."""
        marked = [(ACTIVE, node) for _, *ends in self._latest for node in ends if node != source]
        marked += [] if source is None else self.partners(source, PARTNERS)
        new = dict.fromkeys(node for _, node in marked[::-1] if node >= self._tokens)
        spares = dict(zip(new, self._spares[1:], strict=False))
        pairs = [(self._marks[mark], spares.get(node, node)) for mark, node in marked if self._marks]
        return [
            *(token for pair in pairs if pair[1] < self._tokens for token in pair),
            *described,
            END,
        ], spares


def tokens_of(nodes: Array, standing: Mapping[int, int], spares: range, tokens: int) -> Array:
    """Whose logit each node has. A new node outside the prompt has the first spare's, or that of no node."""
    found = np.where(nodes < tokens, nodes, spares[0] if spares else 0)
    for node, spare in standing.items():
        found[nodes == node] = spare
    return found
