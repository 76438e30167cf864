"""The file beside a model: its users and their histories, or the links that came after its compile.

It is a line that names the version, a line of JSON, and then little-endian columns with a cell for each row.
"""

import hashlib
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt, ValidationError

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.habits import habits_of
from tru_py.core.histories import TABLE, Histories
from tru_py.core.known_links import KEY as KNOWN_LINKS
from tru_py.core.vocabulary import Vocabulary
from tru_py.storage.outputs import HISTORIES, beside

VERSION = 2
_TYPES = {"sources": "<i4", "items": "<i4", "times": "<f8", "ratings": "<f4"}


class _Header(BaseModel):
    tokens: str  # the digest of the model's tokens and input
    users: list[str] = []
    lengths: list[NonNegativeInt] = []
    nodes: list[str] = []  # that the model lacks, numbered on from its last token
    columns: list[str] = ["items"]


@dataclass(frozen=True, eq=False)
class LaterLinks:
    nodes: Sequence[str]  # that the model lacks, numbered on from its last token
    sources: Array
    targets: Array
    times: Array  # infinite where a link has none


def _digest(vocabulary: Vocabulary) -> str:
    """Models of format version 1 do not name their table."""
    inputs = [str(vocabulary.entries[key]) for key in (TABLE, KNOWN_LINKS) if key in vocabulary.entries]
    return hashlib.sha256(
        "\0".join([*vocabulary.tokens[: vocabulary.nodes.stop], *inputs]).encode()
    ).hexdigest()


def _write(path: Path, header: _Header, **columns: Array | None) -> None:
    given = {name: column for name, column in columns.items() if column is not None}
    header.columns = list(given)
    with path.open("wb") as file:
        file.write(f"tru histories {VERSION}\n{header.model_dump_json()}\n".encode())
        file.writelines(column.astype(_TYPES[name]).tobytes() for name, column in given.items())


def write_histories(histories: Histories, path: Path) -> None:
    header = _Header(
        tokens=_digest(histories.vocabulary), users=list(histories.users), lengths=histories.lengths.tolist()
    )
    _write(path, header, items=histories.items, times=histories.times, ratings=histories.ratings)


def write_later_links(links: LaterLinks, vocabulary: Vocabulary, path: Path) -> None:
    header = _Header(tokens=_digest(vocabulary), nodes=list(links.nodes))
    _write(path, header, sources=links.sources, items=links.targets, times=links.times)


def found_beside(model: PathLike) -> str | None:
    return next(filter(os.path.isfile, (beside(model), f"{model}.histories")), None)


def _read(path: str, vocabulary: Vocabulary, advice: str) -> tuple[_Header, dict[str, Array]]:
    with open(path, "rb") as file:
        if not (signed := re.match(HISTORIES.signature, file.readline(64))):
            raise TruError(f"{path} is not {HISTORIES.name}; {advice}")
        if int(signed[1]) > VERSION:
            raise TruError(f"{path} has format version {int(signed[1])}; upgrade tru to read it")
        line, body = file.readline(), file.read()
    try:
        header = _Header.model_validate_json(line)
        kinds = {name: np.dtype(_TYPES[name]) for name in ("items", *header.columns)}
    except (ValidationError, KeyError) as error:
        raise TruError(f"{path} is damaged; {advice}") from error
    if header.tokens != _digest(vocabulary):
        raise TruError(f"{path} belongs to another model; {advice}")
    (rows, rest), columns, at = divmod(len(body), sum(kind.itemsize for kind in kinds.values())), {}, 0
    for name in dict.fromkeys(header.columns):
        columns[name], at = (
            np.frombuffer(body, kinds[name], rows, at).copy(),
            at + rows * kinds[name].itemsize,
        )
    tokens = np.concatenate([columns.get(name, np.zeros(0, np.int32)) for name in ("sources", "items")])
    if (
        rest
        or "items" not in columns
        or not ((tokens >= 0) & (tokens < len(vocabulary) + len(header.nodes))).all()
    ):
        raise TruError(f"{path} is damaged; {advice}")
    return header, columns


def load_histories(model: PathLike, vocabulary: Vocabulary) -> Histories:
    advice = "compile again, or name a table of users and items with --histories"
    if (path := found_beside(model)) is None:
        raise TruError(f"the model's users are kept in {beside(model)}, which is missing; {advice}")
    header, columns = _read(path, vocabulary, advice)
    whole = sum(header.lengths) == len(columns["items"]) > 0 and not header.nodes
    if not whole or not len(set(header.users)) == len(header.lengths) == len(header.users):
        raise TruError(f"{path} is damaged; {advice}")
    given = columns["items"], columns.get("times"), columns.get("ratings")
    return Histories(vocabulary, header.users, np.cumsum([0, *header.lengths]), *given, habits_of(vocabulary))


def load_later_links(model: PathLike, vocabulary: Vocabulary) -> LaterLinks | None:
    if (path := found_beside(model)) is None:
        return None
    header, columns = _read(path, vocabulary, advice := "remove it, and add the links again")
    if header.columns != ["sources", "items", "times"] or len(set(header.nodes)) < len(header.nodes):
        raise TruError(f"{path} is damaged; {advice}")
    return LaterLinks(header.nodes, *columns.values())
