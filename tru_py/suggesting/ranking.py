"""From questions to lists: the model's logits, less what is no candidate, and the best of them by name."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.link_prompts import tokens_of
from tru_py.core.marks import spares_of
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.rows import best_columns
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.metrics.likeness import likeness_vectors
from tru_py.reference.last_position import LastPosition
from tru_py.suggesting.answers import (
    Likeness,
    Question,
    Reason,
    Suggestion,
    Suggestions,
    UserSuggestions,
    Wish,
)
from tru_py.suggesting.graph import Graph
from tru_py.suggesting.reasons import by_evidence, by_shares

Asked = tuple[Question, Wish, Graph]


def _best(scores: Array, wish: Wish) -> Array:
    """Equal scores come in the order of the names."""
    if wish.allowed is not None:
        scores[: len(wish.allowed)][~wish.allowed[: len(scores)]] = -np.inf
    best = best_columns(scores[None], wish.k)[0]
    return best[best >= 0]


class Ranker:
    def __init__(self, model: Model) -> None:
        self.model, self.last, self._spares = model, LastPosition(model), spares_of(model.vocabulary)
        self._words = [token.removeprefix("▁") for token in model.vocabulary.tokens]

    @cached_property
    def vectors(self) -> Array:
        return likeness_vectors(self.model)

    def _candidates(self, logits: Array, question: Question, wish: Wish, graph: Graph) -> Array:
        nodes = self.model.vocabulary.nodes
        logits[: nodes.start], tokens = -np.inf, len(logits)
        if graph.names.added:
            new = tokens_of(np.arange(tokens, len(graph.names)), question.spares, self._spares, tokens)
            logits = np.append(logits, logits[new])
        logits[nodes.stop : tokens] = -np.inf
        if wish.again:
            own, logits[:] = logits[question.had], -np.inf
            logits[question.had] = own
        # What a history holds is barred where items do not repeat, unless that is just what was asked for.
        if not (
            wish.again
            and len(question.barred) >= len(question.had)
            and self.model.vocabulary.kind == "histories"
        ):
            logits[question.barred] = -np.inf
        if wish.new:
            logits[question.had] = -np.inf
        return logits

    def _reasons(self, question: Question, graph: Graph, targets: Array) -> list[Reason | None]:
        if (kind := self.model.vocabulary.kind) == "histories":
            return by_shares(self.last, graph.names, question, targets)
        return by_evidence(graph, question, targets, kind == "walks")

    def _answer(self, logits: Array, question: Question, wish: Wish, graph: Graph) -> Suggestions:
        best, names = _best(logits := self._candidates(logits, question, wish, graph), wish), graph.names
        peak = logits[best[0]] if len(best) else 0
        chances = np.exp(logits[best].astype(float) - peak) / max(np.exp(logits - peak).sum(dtype=float), 1)
        reasons = self._reasons(question, graph, best) if wish.why else [None] * len(best)
        targets = tuple(
            map(Suggestion, names.named(best), chances.tolist(), map(names.title, best.tolist()), reasons)
        )
        walk, prompt = (
            names.named(question.walk),
            " ".join(map(self._words.__getitem__, question.prompt[-self.last.longest :].tolist())),
        )
        if question.user is None:
            return Suggestions("".join(walk[-1:]), walk, targets, prompt)
        return UserSuggestions(question.user, walk, targets, prompt)

    def answers(self, asked: Sequence[Asked]) -> list[Suggestions]:
        logits = self.last.logits(Prefixes.of([question.prompt for question, _, _ in asked]))
        return [self._answer(row, *one) for row, one in zip(logits, asked, strict=True)]

    def _vector(self, node: int, graph: Graph) -> Array:
        """A new node has the mean of its neighbours'."""
        nodes = [node] if node < len(self.model.vocabulary) else graph.news.neighbours(node)
        if not nodes:
            raise TruError(f"the model knows no neighbour of the new node {graph.names.name(node)!r}")
        total = self.vectors[np.array(nodes) - FIRST_WORD].sum(axis=0)
        return total / max(np.linalg.norm(total), 1e-30)

    def similar(self, nodes: Sequence[int], wish: Wish, graph: Graph) -> list[Suggestions]:
        found, names = [], graph.names
        for node, cosines in zip(
            nodes, np.stack([self._vector(node, graph) for node in nodes]) @ self.vectors.T, strict=True
        ):
            scores = np.pad(cosines, (FIRST_WORD, 0), constant_values=-np.inf)
            scores[node : node + 1] = -np.inf
            best = _best(scores, wish)
            targets = tuple(
                map(Likeness, names.named(best), scores[best].tolist(), map(names.title, best.tolist()))
            )
            found.append(Suggestions(names.name(node), (names.name(node),), targets))
        return found
