"""The likeliest next nodes under a model of links, walks or users' histories, and the nodes most alike."""

import warnings
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from functools import cached_property
from typing import Any, Self

import numpy as np

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.model import Model
from tru_py.core.threads import THREADS, each, pieces, serial_blas
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.core.wording import first_few, plural
from tru_py.reading.request import Reading
from tru_py.storage.histories import found_beside, load_histories, load_later_links
from tru_py.storage.llama import load
from tru_py.suggesting.answers import Query, Question, Session, Suggestions, Wish
from tru_py.suggesting.graph import Graph
from tru_py.suggesting.history_questions import Visit, history_questions, nobody
from tru_py.suggesting.names import Names, UnknownNameError, advice, as_name
from tru_py.suggesting.ranking import Ranker
from tru_py.suggesting.users import Users

Filter = Iterable[object]


class Suggester:
    """Holds a model for many questions. `notes` gains a line for each kind of name that it passes over.

    A model of histories finds its users beside its file, or in the table `histories` with these `columns`.
    A loaded model has the rows `beside` the file that is named.
    """

    def __init__(
        self,
        model: Model | PathLike,
        histories: Any = None,
        columns: str | None = None,
        *,
        beside: PathLike | None = None,
    ) -> None:
        self.model = model if isinstance(model, Model) else load(model)
        self._path: PathLike | None = beside if isinstance(model, Model) else model
        if not self.model.vocabulary.is_of_nodes:
            raise TruError("this is a model of text, which has no nodes; use tru generate")
        self.of_walks, self.of_histories = (
            self.model.vocabulary.kind == kind for kind in ("walks", "histories")
        )
        if histories is not None and not self.of_histories:
            raise TruError("--histories is for a model of users and items, and this one is of a graph")
        if columns is not None and histories is None:
            raise TruError("--columns describes the table of --histories, and there is none")
        self.nodes, self.ranker = Names(self.model.vocabulary), Ranker(self.model)
        self.notes: list[str] = []
        self.passed_over: list[str] = []  # the names in those notes
        self._table, self._columns = histories, columns
        self.graph = self._graph()

    def _graph(self) -> Graph:
        stored = self._path and not self.of_histories and load_later_links(self._path, self.model.vocabulary)
        return Graph(self.nodes, stored or None, "end" in self.model.anatomy.subspaces)

    def reread(self) -> Self:
        """One with the same model, and with the rows that the file beside it holds now."""
        fresh = self.fork()
        vars(fresh).pop("users", None)
        fresh.nodes = self.nodes.fork(added=False)
        fresh.graph = fresh._graph()
        return fresh

    @property
    def names(self) -> list[str]:
        return self.nodes.own + self.nodes.added if self.nodes.added else self.nodes.own

    @property
    def has_users(self) -> bool:
        stored = self._path is not None and found_beside(self._path) is not None
        return self.of_histories and (stored or self._table is not None or "users" in vars(self))

    @cached_property
    def users(self) -> Users:
        """Each user's history, as tokens."""
        if self._table is not None:
            from tru_py.reading.inputs import listed, read_input

            found = read_input(
                listed(self._table),
                Reading("histories", columns=self._columns),
                vocabulary=self.model.vocabulary,
            ).data
            assert isinstance(found, Histories)
            if lacked := np.count_nonzero(found.items < FIRST_WORD):
                self.notes.append(f"passed over {plural(int(lacked), 'row(s) whose item the model lacks')}")
            return Users(found.select(found.items >= FIRST_WORD))
        if self._path is None:
            raise TruError("a loaded model has no users; pass its path, or a table as `histories`")
        return Users(load_histories(self._path, self.model.vocabulary))

    def __contains__(self, name: object) -> bool:
        return name in self.nodes

    def add(self, rows: Any, columns: str | None = None) -> int:
        """Take in later rows, in memory, and return how many were new.

        They are tuples (source, target, time) or (user, item, time, rating), a data frame, or a table's path.
        """
        from tru_py.reading.later_rows import read_later

        if self.of_walks:
            raise TruError("rows can be added to a model of links or of histories, and this one is of walks")
        later, _ = read_later(rows, Reading(self.model.vocabulary.kind, columns=columns), self.nodes)
        if not self.of_histories:
            return self.graph.add(later)
        if not self.has_users:
            self.users = nobody(self.model)
        count, unknown = self.users.add(later, self.nodes)
        self._pass_over(unknown, "item")
        return count

    def fork(self) -> Self:
        """One with the same model and rows. Its notes, and the rows that it takes in, are its own."""
        fork = copy(self)
        fork.notes, fork.passed_over, fork.nodes = [], [], self.nodes.fork()
        fork.graph = self.graph.fork(fork.nodes)
        if "users" in vars(self):
            fork.users = self.users.fork()
        return fork

    def _pass_over(self, names: Sequence[str], noun: str) -> None:
        if names:
            shown = first_few([repr(name[:200]) for name in dict.fromkeys(names)])
            self.notes.append(f"passed over {plural(len(names), f'unknown {noun}')}: {shown}")
            self.passed_over += dict.fromkeys(names)

    def _no_user(self, name: str) -> TruError:
        def advise() -> str:
            item = "it is an item, so use --walk or --similar"
            hint = item if name in self else advice(name, list(self.users) or [""], "user")
            visitor = (
                "For a new visitor, give their items with --walk ITEM..., or --walk alone for popular ones"
            )
            return f"{hint}{'.' * (not hint.endswith('?'))} {visitor}"

        return UnknownNameError(f"there is no user {name[:200]!r}", advise)

    def _visits(self, queries: Iterable[Query]) -> list[Visit]:
        visits, strangers, unknown = [], [], []
        for query in queries:
            session = (
                query
                if isinstance(query, Session)
                else Session(query)
                if isinstance(query, list | tuple)
                else Session(user=str(query))
            )
            if (
                user := None if session.user is None else as_name(session.user)
            ) is not None and user not in self.users:
                strangers.append(user)
                if not (session.items or session.disliked):
                    continue
            unknown += [str(name) for name in (*session.items, *session.disliked) if name not in self]
            visits.append(
                Visit(
                    user,
                    *(
                        [self.nodes.token(name) for name in names if name in self]
                        for names in (session.items, session.disliked)
                    ),
                )
            )
        if strangers and not visits:
            raise self._no_user(strangers[0])
        self._pass_over(strangers, "user")
        self._pass_over(unknown, "item")
        if any(visit.disliked for visit in visits) and nobody(self.model).table.habits.neutral is None:
            self.notes.append("the model's table had no dislikes, so disliked items are only left out")
        return visits

    def _walks(self, queries: Iterable[Query]) -> list[list[int]]:
        walks, unknown = [], list[str]()
        for query in queries:
            if isinstance(query, Session):
                raise TruError(
                    "users and dislikes are for a model of users and items, and this one is of a graph"
                )
            names = query if isinstance(query, list | tuple) else [query]
            if self.of_walks and any(name in self for name in names):
                unknown += [str(name) for name in names if name not in self]
                names = [name for name in names if name in self]
            if not names:
                raise TruError("a walk needs at least one node")
            walks.append(list(map(self.nodes.token, names)))
        self._pass_over(unknown, "node")
        if not (self.of_walks or self.graph.reads_prompts or self.model.anatomy.heads) and any(
            len(walk) > 1 for walk in walks
        ):
            self.notes.append(
                "this model reads only the last node; compile it again to ask by several neighbours"
            )
        return walks

    def questions(
        self, queries: Iterable[Query], wish: Wish
    ) -> tuple[int, Callable[[slice], list[Question]]]:
        """Check every name. Returns the number of questions, and a function that spells some of them."""
        if self.of_histories:
            visits = self._visits(queries)
            users = self.users if any(visit.user is not None for visit in visits) else nobody(self.model)
            return len(visits), lambda some: history_questions(
                self.model, self.ranker.last.longest, users, visits[some]
            )
        walks = self._walks(queries)
        if self.of_walks:
            return len(walks), lambda some: [
                Question(None, ids, ids, ids[:0], ids) for ids in map(np.array, walks[some])
            ]
        return len(walks), lambda some: [
            self.graph.question(walk, wish.new or wish.again) for walk in walks[some]
        ]

    def wish(
        self,
        k: int = 10,
        new: bool = False,
        *,
        again: bool = False,
        where: str | Sequence[str] = (),
        only: Filter | None = None,
        exclude: Filter = (),
        why: bool = False,
    ) -> Wish:
        if k < 1:
            raise TruError("-k must be at least 1")
        if new and again:
            raise TruError("choose one of --new and --again")
        if isinstance(only, str) or isinstance(exclude, str):
            raise TruError("`only` and `exclude` are collections of names, not one string")
        allowed, unknown = self.nodes.allowed([where] if isinstance(where, str) else where, only, exclude)
        self._pass_over(unknown, self.nodes.noun)
        if allowed is not None and not allowed[FIRST_WORD:].any():
            self.notes.append(f"no {self.nodes.noun} passes the filters")
        return Wish(k, new, again, allowed, why)

    def _in_batches(self, answer: Callable[[slice], list[Suggestions]], count: int) -> Iterator[Suggestions]:
        batches = pieces(count, self.ranker.last.batch)
        for some in pieces(len(batches), 4 * THREADS):
            if len(batches) == 1:
                yield from answer(batches[0])
                continue
            with serial_blas():
                found = each(answer, batches[some])
            yield from (one for batch in found for one in batch)

    def answers(
        self, queries: Iterable[Query], k: int = 10, new: bool = False, **options: Any
    ) -> Iterator[Suggestions]:
        """The options are those of `wish`. Every name is checked before the first answer."""
        wish = self.wish(k, new, **options)
        count, spelled = self.questions(queries, wish)
        return self._in_batches(
            lambda some: self.ranker.answers([(one, wish, self.graph) for one in spelled(some)]), count
        )

    def similar(self, names: Iterable[str], k: int = 10, **filters: Any) -> Iterator[Suggestions]:
        """The nodes or items that are most like each of these."""
        wish, nodes = self.wish(k, **filters), [self.nodes.token(name) for name in names]
        self.ranker.vectors  # noqa: B018  (once, before the threads ask for them)
        return self._in_batches(lambda some: self.ranker.similar(nodes[some], wish, self.graph), len(nodes))


def _warned(suggester: Suggester, answers: Iterable[Suggestions]) -> list[Suggestions]:
    found = list(answers)
    for note in suggester.notes:
        warnings.warn(note, stacklevel=3)
    return found


def suggest(
    model: Model | PathLike,
    *queries: Query,
    k: int = 10,
    new: bool = False,
    histories: Any = None,
    columns: str | None = None,
    **options: Any,
) -> list[Suggestions]:
    """The `k` likeliest targets for each query: a node's or a user's name, a list of names, or a `Session`.

    `new` leaves out a source's own links, or what a walk or a history holds, and `again` keeps to those.
    `where`, `only` and `exclude` limit the candidates, and `why` adds reasons. With no query, every node or
    user is asked. Names that are passed over are counted in a warning.
    """
    suggester = Suggester(model, histories, columns)
    everyone = () if queries else suggester.users if suggester.of_histories else suggester.names
    return _warned(suggester, suggester.answers(queries or everyone, k, new, **options))


def similar(model: Model | PathLike, *names: str, k: int = 10, **filters: Any) -> list[Suggestions]:
    """The `k` nodes or items that are most like each one named. With no name, every one is asked."""
    suggester = Suggester(model)
    return _warned(suggester, suggester.similar(names or suggester.nodes.own, k, **filters))
