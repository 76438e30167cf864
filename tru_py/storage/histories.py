"""The file beside a model that holds its users and their histories, so that the GGUF need not.

It is the signature's line, a line of JSON, and then every user's items as little-endian int32 tokens.
"""

import hashlib
import os
from pathlib import Path

import numpy as np
from pydantic import BaseModel, NonNegativeInt, ValidationError

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.histories import TABLE, Histories
from tru_py.core.vocabulary import Vocabulary
from tru_py.storage.outputs import HISTORIES, beside

_SIGNATURE = HISTORIES.signature


class _Header(BaseModel):
    tokens: str  # the digest of the model's tokens and table
    users: list[str]
    lengths: list[NonNegativeInt]


def _digest(vocabulary: Vocabulary) -> str:
    """Models of format version 1 do not name their table."""
    table = [vocabulary.entries[TABLE]] if TABLE in vocabulary.entries else []
    return hashlib.sha256("\0".join([*vocabulary.tokens, *table]).encode()).hexdigest()


def write_histories(histories: Histories, path: Path) -> None:
    header = _Header(
        tokens=_digest(histories.vocabulary), users=list(histories.users), lengths=histories.lengths.tolist()
    )
    with path.open("wb") as file:
        file.writelines([_SIGNATURE, header.model_dump_json().encode(), b"\n"])
        file.write(histories.items.astype("<i4").tobytes())


def load_histories(model: PathLike, vocabulary: Vocabulary) -> Histories:
    path = next(filter(os.path.isfile, (beside(model), f"{model}.histories")), beside(model))
    advice = "compile again, or name a table of users and items with --histories"
    if not os.path.isfile(path):
        raise TruError(f"the model's users are kept in {path}, which is missing; {advice}")
    with open(path, "rb") as file:
        if file.read(len(_SIGNATURE)) != _SIGNATURE:
            raise TruError(f"{path} is not {HISTORIES.name}; {advice}")
        line, body = file.readline(), file.read()
    try:
        header = _Header.model_validate_json(line)
    except ValidationError as error:
        raise TruError(f"{path} is damaged; {advice}") from error
    if header.tokens != _digest(vocabulary):
        raise TruError(f"{path} belongs to another model; {advice}")
    items = np.frombuffer(body, "<i4", len(body) // 4).astype(np.int32)
    whole = 4 * sum(header.lengths) == len(body) > 0 and len(set(header.users)) == len(header.lengths) == len(
        header.users
    )
    if not whole or items.min() < 0 or items.max() >= len(vocabulary):
        raise TruError(f"{path} is damaged; {advice}")
    return Histories(vocabulary, header.users, np.cumsum([0, *header.lengths]), items)
