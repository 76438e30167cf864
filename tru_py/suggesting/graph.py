"""A graph as it is now: the links of its model, and those that came later. And the questions about it."""

from collections.abc import Sequence
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.known_links import known_links, last_time
from tru_py.core.link_prompts import NEIGHBOURS, News
from tru_py.core.marks import FROM, TO, marks_of
from tru_py.core.vocabulary import Vocabulary
from tru_py.storage.histories import LaterLinks
from tru_py.suggesting.answers import Question
from tru_py.suggesting.names import Names

if TYPE_CHECKING:
    from tru_py.reading.later_rows import Row

Link = tuple[int, int, float]


class Known:
    """The links of the compile, which are unpacked when first asked for."""

    def __init__(self, vocabulary: Vocabulary) -> None:
        self._vocabulary = vocabulary

    @cached_property
    def _sent(self) -> csr_array:
        return known_links(self._vocabulary).summed()

    @cached_property
    def _received(self) -> csr_array:
        return csr_array(self._sent.T)

    def linked(self, node: int, mark: str) -> Array:
        """Its targets for the mark TO, and else its sources."""
        links = self._sent if mark == TO else self._received
        return (
            links.indices[slice(*links.indptr[node : node + 2])]
            if node < links.shape[0]
            else np.zeros(0, np.int32)
        )


class Graph:
    def __init__(self, names: Names, later: LaterLinks | None, reads_prompts: bool = False) -> None:
        """`reads_prompts` if the model has heads that answer after the end token."""
        self.names, self.reads_prompts, vocabulary = names, reads_prompts, names.vocabulary
        self.known, self.news = Known(vocabulary), News(vocabulary)
        self._tokens, self._last_time = len(vocabulary), last_time(vocabulary)
        self._is_live, self._links, self._inherited = (
            bool(marks_of(vocabulary)),
            dict[Link, None](),
            dict[Link, None](),
        )
        if later is not None:
            for name in later.nodes:
                names.number(name)
            self._record(
                list(zip(later.sources.tolist(), later.targets.tolist(), later.times.tolist(), strict=True))
            )

    def fork(self, names: Names) -> Self:
        """What is added to it leaves this one as it is."""
        fork = copy(self)
        fork.names, fork.news, fork._links, fork._inherited = names, self.news.fork(), {}, self._links
        return fork

    def _record(self, links: list[Link]) -> None:
        self._links.update(dict.fromkeys(links))
        self.news.add(links)

    def _was_compiled(self, source: int, target: int, time: float) -> bool:
        return (self._last_time is None or time <= self._last_time) and target in self.known.linked(
            source, TO
        )

    def add(self, rows: Sequence["Row"]) -> int:
        """The number of links that were new. A link is known by its ends and its time."""
        if self._last_time is not None and any(row.time is None for row in rows):
            raise TruError("the model's links have times, so each link needs one")
        usable = (
            row
            for row in rows
            if row.source != row.target and not (row.weight is not None and row.weight <= 0)
        )
        given = (
            (self.names.number(source), self.names.number(target), np.inf if time is None else time)
            for source, target, time, _ in usable
        )
        links = [
            link
            for link in dict.fromkeys(given)
            if not (link in self._links or link in self._inherited or self._was_compiled(*link))
        ]
        self._record(links)
        return len(links)

    def later(self) -> LaterLinks:
        columns = np.array(list(self._links), float).reshape(-1, 3).T
        return LaterLinks(self.names.added, *columns)

    def linked(self, node: int, mark: str = TO) -> Array:
        later = [partner for own, partner in self.news.partners(node) if own == mark]
        return np.append(self.known.linked(node, mark), np.array(later, np.int32))

    def neighbours(self, node: int) -> Array:
        return np.union1d(self.linked(node, TO), self.linked(node, FROM))

    def _described(self, node: int) -> list[int]:
        """The nodes whose rows stand for it. Without times, its own counts once for each link that it had."""
        if node < self._tokens and self._is_live:
            return [node]
        if not self.reads_prompts:
            raise TruError(
                f"this model cannot be asked about the new node {self.names.name(node)!r}; compile it again"
            )
        own = (
            [node] * int(np.clip(len(self.known.linked(node, TO)), 1, NEIGHBOURS))
            if node < self._tokens
            else []
        )
        return self.news.neighbours(node) + own

    def question(self, nodes: list[int], with_links: bool) -> Question:
        """One node is a source. Several are a new one's neighbours. `with_links` fills in what it had."""
        walk, source, spares = np.array(nodes), nodes[-1], dict[int, int]()
        if len(nodes) > 1 and self.reads_prompts:
            described = [
                own
                for node in nodes
                for own in ([node] if node < self._tokens else self.news.neighbours(node))
            ]
            prompt, spares = self.news.prompt(None, described)
            return Question(None, walk, np.array(prompt), walk, walk, spares)
        has_news = (
            bool(self.news) if self._is_live else self.reads_prompts and bool(self.news.neighbours(source))
        )
        if has_news or source >= self._tokens:
            prompt, spares = self.news.prompt(source, self._described(source))
        else:
            prompt = [node for node in nodes if node < self._tokens]
        return Question(
            None, walk, np.array(prompt), walk[-1:], self.linked(source) if with_links else walk[:0], spares
        )
