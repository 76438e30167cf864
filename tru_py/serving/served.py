"""The model that is served, which is replaced whole when its files change."""

import os
from collections.abc import Callable
from contextlib import suppress

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.scoring import Scorer
from tru_py.storage.llama import decode
from tru_py.storage.outputs import beside
from tru_py.storage.parser import read_container
from tru_py.suggesting.suggester import Suggester


class Served:
    """It has answered once, so that no request waits for a kernel or for its users."""

    def __init__(self, model: Model, path: PathLike, before: Suggester | None = None) -> None:
        self.model, self.kind, self.users = model, model.vocabulary.kind, 0
        self._scorers: dict[bool, Scorer] = {}
        if self.kind == "text":
            self.scorer(static=False).score("a " * 64)
            return
        self._suggester = suggester = before.reread() if before else Suggester(model, beside=path)
        self.users = len(suggester.users) if suggester.has_users else 0
        suggester.ranker.last.forward.expect_many_calls()
        first = [suggester.nodes.own[0]]
        list(suggester.fork().answers([first] * (1 if before else 64), why=True))

    def scorer(self, static: bool) -> Scorer:
        if self.kind != "text":
            raise TruError(f"this is a model of {self.kind}, which scores no text; use /suggest")
        if static not in self._scorers:
            self._scorers[static] = Scorer(self.model, static=static)
        return self._scorers[static]

    def suggester(self) -> Suggester:
        """A request's own."""
        if self.kind == "text":
            raise TruError("this is a model of text, which has no nodes; use /score")
        return self._suggester.fork()


def _load(path: PathLike) -> Model:
    """Into memory, since `cp` writes a new model over the very file that would be mapped."""
    return decode(read_container(path, mapped=False), path)


def _stamp(path: PathLike) -> tuple[int, ...] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_ino, status.st_size, status.st_mtime_ns
    return None


class Watched:
    def __init__(self, path: PathLike, say: Callable[[str], None]) -> None:
        self._path, self._say, self._seen = path, say, (_stamp(path), _stamp(beside(path)))
        self.served, self._loaded = Served(_load(path), path), self._seen[0]

    def look(self) -> None:
        """Files that cannot be read, or do not belong together, leave the last ones in service."""
        if (stamps := (_stamp(self._path), _stamp(beside(self._path)))) == self._seen:
            return
        self._seen, old, is_same = stamps, self.served, stamps[0] == self._loaded
        try:
            if is_same and old.kind != "text":
                fresh = Served(old.model, self._path, old.suggester())
            else:
                fresh = Served(_load(self._path), self._path)
            if fresh.kind == old.kind == "histories" and old.users and not fresh.users:
                raise TruError(f"{beside(self._path)} is missing")
        except (TruError, OSError, MemoryError) as error:
            self._say(f"still serving the last model: {error}")
            return
        self.served, self._loaded = fresh, stamps[0]
        self._say("took in the rows beside the model" if is_same else "took in a new model")
