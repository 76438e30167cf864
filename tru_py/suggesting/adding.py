"""`tru add`: recording later rows in the file beside a model."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.wording import first_few, plural
from tru_py.reading.inputs import listed
from tru_py.reading.later_rows import read_later
from tru_py.reading.request import Reading
from tru_py.storage.histories import load_histories, load_later_links, write_histories, write_later_links
from tru_py.storage.llama import stored_vocabulary
from tru_py.storage.outputs import HISTORIES, beside, check_output, replacing, writing_beside
from tru_py.storage.parser import read_container
from tru_py.suggesting.graph import Graph
from tru_py.suggesting.names import Names
from tru_py.suggesting.users import Users


@dataclass(frozen=True)
class Added:
    file: str
    rows: int  # that were read
    new: int  # of those; the others were known, or passed over
    notes: tuple[str, ...]


def _names(model: PathLike) -> Names:
    vocabulary = stored_vocabulary(read_container(model))
    if vocabulary.kind not in ("links", "histories"):
        raise TruError(
            f"rows can be added to a model of links or of histories, and {model} is of {vocabulary.kind}"
        )
    return Names(vocabulary)


def add(
    model: PathLike,
    rows: Any,
    *,
    columns: str | None = None,
    encoding: str | None = None,
    where: str | Sequence[str] = (),
) -> Added:
    """Record links, or rows of users and items. They are a table's path, a data frame, or tuples."""
    kind, path = (names := _names(model)).vocabulary.kind, beside(model)
    check_output(path, HISTORIES)
    reading = Reading(kind, columns=columns, encoding=encoding, where=tuple(listed(where)))
    later, notes = read_later(rows, reading, names)
    with writing_beside(model, always=True):
        if (vocabulary := (names := _names(model)).vocabulary).kind != kind:
            raise TruError(f"{model} was replaced by another kind of model meanwhile")
        if kind == "links":
            graph = Graph(names, load_later_links(model, vocabulary))
            known, count = len(names.added), graph.add(later)
            notes += [plural(len(names.added) - known, "new node")] * (len(names.added) > known)
        else:
            count, unknown = (users := Users(load_histories(model, vocabulary))).add(later, names)
            shown = first_few([repr(name[:200]) for name in dict.fromkeys(unknown)])
            notes += [
                f"passed over {plural(len(unknown), 'row(s) whose item the model lacks')}: {shown}"
            ] * bool(unknown)
        if count:
            with replacing(path, HISTORIES) as scratch:
                if kind == "links":
                    write_later_links(graph.later(), vocabulary, scratch)
                else:
                    write_histories(users.everyone(), scratch)
    return Added(path, len(later), count, tuple(notes))
