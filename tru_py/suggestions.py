"""The likeliest next nodes under a model of links, walks or users' histories, and the nodes most alike."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from unicodedata import normalize

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.known_links import OF_WALKS, is_of_items, known_links
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import THREADS, each, pieces, serial_blas
from tru_py.core.wording import first_few, plural
from tru_py.metrics.histories import only_candidates
from tru_py.metrics.likeness import likeness_vectors
from tru_py.metrics.next_item import NextItem
from tru_py.storage.histories import load_histories
from tru_py.storage.llama import load
from tru_py.tokenizing.words import FIRST_WORD, is_of_nodes, near_matches, node_names

Query = str | Sequence[str]  # a node or a user; or a walk or a session so far


@dataclass(frozen=True)
class Suggestion:
    target: str
    probability: float  # among the candidates: the nodes, less those that were left out

    @property
    def value(self) -> float:
        return self.probability


@dataclass(frozen=True)
class Likeness:
    target: str
    similarity: float  # a cosine

    @property
    def value(self) -> float:
        return self.similarity


@dataclass(frozen=True)
class Suggestions:
    source: str
    walk: tuple[str, ...]  # that ends on the source
    targets: tuple[Any, ...]  # each a Suggestion, or a Likeness

    @property
    def title(self) -> str:
        return " → ".join(self.walk)


class UserSuggestions(Suggestions):
    """The source is a user, and the walk is that user's history."""

    @property
    def title(self) -> str:
        return self.source


def _name(given: object) -> str:
    return normalize("NFC", str(given))


def _advice(name: str, known: Sequence[str], noun: str) -> str:
    near = near_matches(name, known)
    return f"did you mean {', '.join(map(repr, near))}?" if near else f"one {noun} is {known[0]!r}"


def _best(scores: Array, k: int) -> Array:
    """Equal scores come in the order of the names."""
    floor = np.partition(scores, -min(k, len(scores)))[-min(k, len(scores))]
    best = np.flatnonzero(scores >= floor if floor > -np.inf else scores > floor)
    return best[np.argsort(-scores[best], kind="stable")[:k]]


class Suggester:
    """Holds a model for many questions. `notes` gains a line for each kind of name that it passes over.

    A model of histories finds its users beside its file, or in the table `histories` with these `columns`.
    """

    def __init__(self, model: Model | PathLike, histories: Any = None, columns: str | None = None) -> None:
        self.model = model if isinstance(model, Model) else load(model)
        self._path: PathLike | None = None if isinstance(model, Model) else model
        if not is_of_nodes(self.model.vocabulary):
            raise TruError("this is a model of text, which has no nodes; use tru generate")
        self.names = node_names(self.model.vocabulary)
        self.of_walks = OF_WALKS in self.model.vocabulary.entries
        self.of_histories = is_of_items(self.model.vocabulary)
        self.noun = "item" if self.of_histories else "node"
        if histories is not None and not self.of_histories:
            raise TruError("--histories is for a model of users and items, and this one is of a graph")
        if columns is not None and histories is None:
            raise TruError("--columns describes the table of --histories, and there is none")
        self.notes: list[str] = []
        self._table, self._columns = histories, columns
        self._tokens = dict(zip(self.names, range(FIRST_WORD, FIRST_WORD + len(self.names)), strict=True))
        self._next = NextItem(self.model)

    @cached_property
    def _linked(self) -> csr_array:
        return known_links(self.model.vocabulary).summed()

    @cached_property
    def _vectors(self) -> Array:
        return likeness_vectors(self.model)

    @cached_property
    def _histories(self) -> Histories:
        if self._table is not None:
            from tru_py.reading.inputs import listed, read_input
            from tru_py.reading.request import Reading

            reading = Reading("histories", columns=self._columns)
            found = read_input(listed(self._table), reading, vocabulary=self.model.vocabulary).data
            assert isinstance(found, Histories)
        elif self._path is not None:
            found = load_histories(self._path, self.model.vocabulary)
        else:
            raise TruError("a loaded model has no users; pass its path, or a table as `histories`")
        if lacked := np.count_nonzero(found.items < FIRST_WORD):
            self.notes.append(f"passed over {plural(int(lacked), 'row(s) whose item the model lacks')}")
        return found.select(found.items >= FIRST_WORD)

    @cached_property
    def users(self) -> Mapping[str, Array]:
        """Each user's history, as tokens."""
        histories = self._histories
        return dict(zip(histories.users, np.split(histories.items, histories.starts[1:-1]), strict=True))

    def __contains__(self, name: str) -> bool:
        return _name(name) in self._tokens

    def tokens(self, query: Query) -> list[int]:
        names = list(map(_name, query if isinstance(query, list | tuple) else [query]))
        for name in names:
            if name not in self:
                advice = _advice(name, self.names, self.noun)
                raise TruError(f"the model has no {self.noun} {name[:200]!r}; {advice}")
        if not names:
            raise TruError("a walk needs at least one node")
        return [self._tokens[name] for name in names]

    def _pass_over(self, names: Sequence[str], noun: str) -> None:
        if names:
            shown = first_few([repr(name[:200]) for name in dict.fromkeys(names)])
            self.notes.append(f"passed over {plural(len(names), f'unknown {noun}')}: {shown}")

    def _no_user(self, name: str) -> TruError:
        advice = (
            "it is an item, so use --walk or --similar"
            if name in self
            else _advice(name, list(self.users), "user")
        )
        return TruError(f"there is no user {name[:200]!r}; {advice}")

    def _prompts(self, queries: Iterable[Query]) -> list[tuple[str | None, Any]]:
        """Each query's user, if it is one, and its tokens."""
        prompts: list[tuple[str | None, Any]] = []
        strangers: list[str] = []
        unknown: list[str] = []
        for query in queries:
            if not isinstance(query, list | tuple):
                if not self.of_histories:
                    prompts.append((None, self.tokens(query)))
                elif (user := _name(query)) in self.users:
                    prompts.append((user, self.users[user]))
                else:
                    strangers.append(user)
            elif self.of_histories or (self.of_walks and any(name in self for name in query)):
                unknown += [str(name) for name in query if name not in self]
                prompts.append((None, [self._tokens[_name(name)] for name in query if name in self]))
            else:
                prompts.append((None, self.tokens(query)))
        if strangers and not prompts:
            raise self._no_user(strangers[0])
        self._pass_over(strangers, "user")
        self._pass_over(unknown, self.noun)
        return prompts

    def _logits(self, prompts: Prefixes, new: bool) -> Array:
        logits = self._next.logits(prompts)
        if self.of_histories or self.of_walks:
            # The file of a model whose items do not repeat tells llama.cpp's sampler the same.
            once = self.of_histories and "repeat_penalty" in self.model.sampling
            return only_candidates(logits, prompts, repeating=not (new or once))
        sources = prompts.items[prompts.stops - 1]
        logits[:, :FIRST_WORD] = logits[np.arange(len(sources)), sources] = -np.inf  # a link goes elsewhere
        if new:
            logits[self._linked[sources].nonzero()] = -np.inf
        return logits

    def _likeliest(self, logits: Array, k: int) -> tuple[Suggestion, ...]:
        if not len(best := _best(logits, k)):
            return ()
        peak = logits[best[0]]
        probabilities = np.exp(logits[best].astype(float) - peak) / np.exp(logits - peak).sum(dtype=float)
        return tuple(map(Suggestion, self._named(best), probabilities.tolist()))

    def _named(self, tokens: Any) -> tuple[str, ...]:
        return tuple(self.names[token - FIRST_WORD] for token in np.asarray(tokens).tolist())

    def _in_batches(
        self, answer: Callable[[slice], list[Suggestions]], count: int, k: int
    ) -> Iterator[Suggestions]:
        if k < 1:
            raise TruError("-k must be at least 1")
        batches = pieces(count, self._next.batch)
        for some in pieces(len(batches), 4 * THREADS):
            with serial_blas():
                found = each(answer, batches[some])
            yield from (one for batch in found for one in batch)

    def answers(self, queries: Iterable[Query], k: int = 10, new: bool = False) -> Iterator[Suggestions]:
        """Every name is checked before the first answer."""
        prompts = self._prompts(queries)

        def answer(batch: slice) -> list[Suggestions]:
            logits, found = self._logits(Prefixes.of([tokens for _, tokens in prompts[batch]]), new), []
            for (user, tokens), row in zip(prompts[batch], logits, strict=True):
                walk, targets = self._named(tokens), self._likeliest(row, k)
                found.append(
                    Suggestions("".join(walk[-1:]), walk, targets)
                    if user is None
                    else UserSuggestions(user, walk, targets)
                )
            return found

        return self._in_batches(answer, len(prompts), k)

    def similar(self, names: Iterable[str], k: int = 10) -> Iterator[Suggestions]:
        """The nodes or items that are most like each of these."""
        nodes, vectors = (
            np.array([self.tokens(str(name))[0] for name in names], int) - FIRST_WORD,
            self._vectors,
        )

        def answer(batch: slice) -> list[Suggestions]:
            found = []
            for node, row in zip(nodes[batch], vectors[nodes[batch]] @ vectors.T, strict=True):
                row[node] = -np.inf
                best = _best(row, k)
                targets = tuple(map(Likeness, self._named(best + FIRST_WORD), row[best].tolist()))
                found.append(Suggestions(self.names[node], (self.names[node],), targets))
            return found

        return self._in_batches(answer, len(nodes), k)


def suggest(
    model: Model | PathLike,
    *queries: Query,
    k: int = 10,
    new: bool = False,
    histories: Any = None,
    columns: str | None = None,
) -> list[Suggestions]:
    """The `k` likeliest targets for each query: a node's or a user's name, or a list for a walk or a session.

    `new` leaves out a source's own links, or what a walk or a history holds. With no query, every node or
    user is asked. Names that are passed over are counted in a warning.
    """
    suggester = Suggester(model, histories, columns)
    found = list(
        suggester.answers(queries or (suggester.users if suggester.of_histories else suggester.names), k, new)
    )
    for note in suggester.notes:
        warnings.warn(note, stacklevel=2)
    return found


def similar(model: Model | PathLike, *names: str, k: int = 10) -> list[Suggestions]:
    """The `k` nodes or items that are most like each one named. With no name, every one is asked."""
    suggester = Suggester(model)
    return list(suggester.similar(names or suggester.names, k))
