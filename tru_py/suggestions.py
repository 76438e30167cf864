"""The likeliest next nodes under a graph's model."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, islice
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.known_links import OF_WALKS, known_links
from tru_py.core.model import Model
from tru_py.reference.forward import Forward
from tru_py.storage.llama import load
from tru_py.tokenizing.words import FIRST_WORD, is_of_nodes, near_matches, node_names

Query = str | Sequence[str]  # a node, or a walk so far


@dataclass(frozen=True)
class Suggestion:
    target: str
    probability: float  # among the candidates: the nodes, less those that were left out


@dataclass(frozen=True)
class Suggestions:
    source: str
    walk: tuple[str, ...]  # that ends on the source
    targets: tuple[Suggestion, ...]


class Suggester:
    """Holds a model for many questions."""

    def __init__(self, model: Model | PathLike) -> None:
        self.model = model if isinstance(model, Model) else load(model)
        if not is_of_nodes(self.model.vocabulary):
            raise TruError("this is a model of text, which has no nodes; use tru generate")
        self.names = node_names(self.model.vocabulary)
        self.of_walks = OF_WALKS in self.model.vocabulary.entries
        self._tokens = dict(zip(self.names, range(FIRST_WORD, FIRST_WORD + len(self.names)), strict=True))
        self._forward = Forward(self.model, np.float32)

    @cached_property
    def _linked(self) -> csr_array:
        return known_links(self.model.vocabulary).summed()

    def __contains__(self, name: str) -> bool:
        return normalize("NFC", name) in self._tokens

    def tokens(self, query: Query) -> list[int]:
        names = [str(name) for name in query] if isinstance(query, list | tuple) else [str(query)]
        names = [normalize("NFC", name) for name in names]
        for name in names:
            if name not in self:
                near = near_matches(name, self.names)
                advice = (
                    f"did you mean {', '.join(map(repr, near))}?"
                    if near
                    else f"one node is {self.names[0]!r}"
                )
                raise TruError(f"the model has no node {name[:200]!r}; {advice}")
        if not names:
            raise TruError("a walk needs at least one node")
        return [self._tokens[name] for name in names]

    def _logits(self, walks: Array, new: bool) -> Array:
        vocabulary, sources = self.model.vocabulary, walks[:, -1]
        prompts = vocabulary.opened(walks[:, 1 - self.model.context_length :])
        logits = self._forward.read_out(self._forward.residual(prompts)[:, -1])
        logits[:, :FIRST_WORD] = -np.inf
        if new or not self.of_walks:  # a walk may stay where it is, but a link goes elsewhere
            logits[np.arange(len(sources)), sources] = -np.inf
        if new:
            logits[self._linked[sources].nonzero()] = -np.inf
        return logits

    def _best(self, logits: Array, k: int) -> tuple[Suggestion, ...]:
        """Equal scores come in the order of the names."""
        if (peak := logits.max()) == -np.inf:
            return ()
        floor = np.partition(logits, -min(k, len(logits)))[-min(k, len(logits))]
        best = np.flatnonzero((logits >= floor) & (logits > -np.inf))
        best = best[np.argsort(-logits[best], kind="stable")[:k]]
        probabilities = np.exp(logits[best].astype(float) - peak) / np.exp(logits - peak).sum(dtype=float)
        return tuple(
            Suggestion(self.names[token - FIRST_WORD], p)
            for token, p in zip(best, probabilities.tolist(), strict=True)
        )

    def answers(self, queries: Iterable[Query], k: int = 10, new: bool = False) -> Iterator[Suggestions]:
        """Every name is checked before the first answer."""
        if k < 1:
            raise TruError("-k must be at least 1")
        for length, same in groupby([self.tokens(query) for query in queries], len):
            while walks := list(islice(same, max(1, min(512 // length, 2**24 // len(self.names))))):
                for walk, logits in zip(walks, self._logits(np.array(walks), new), strict=True):
                    names = tuple(self.names[token - FIRST_WORD] for token in walk)
                    yield Suggestions(names[-1], names, self._best(logits, k))


def suggest(model: Model | PathLike, *queries: Query, k: int = 10, new: bool = False) -> list[Suggestions]:
    """The `k` likeliest targets for each query: a node's name, or a list of names for a walk so far.

    `new` leaves out the targets that the source already links to. With no query, every node is asked.
    """
    suggester = Suggester(model)
    return list(suggester.answers(queries or suggester.names, k, new))
