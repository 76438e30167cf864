"""The titles and attributes of a model's items or nodes, as one text entry: JSON, deflated, in Base64."""

import base64
import zlib
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from tru_py.core.errors import TruError
from tru_py.core.vocabulary import Vocabulary

KEY = "tokenizer.tru.catalogue"
MAX_BYTES = 2**30  # of the JSON

Cell = str | list[str] | None


@dataclass(frozen=True)
class Catalogue:
    columns: dict[str, list[Cell]] = field(default_factory=dict)  # each has a cell for every node
    title: str | None = None  # the column of titles

    @property
    def titles(self) -> list[str | None]:
        cells = self.columns.get(self.title or "", [])
        return [cell if isinstance(cell, str) else None for cell in cells]


def with_catalogue(vocabulary: Vocabulary, catalogue: Catalogue) -> Vocabulary:
    if len(text := TypeAdapter(Catalogue).dump_json(catalogue)) > MAX_BYTES:
        raise TruError(f"the catalogue takes more than {MAX_BYTES >> 30} GiB; leave out some of its columns")
    return vocabulary.with_entries({KEY: base64.b64encode(zlib.compress(text)).decode()})


def catalogue_of(vocabulary: Vocabulary) -> Catalogue:
    if KEY not in vocabulary.entries:
        return Catalogue()
    try:
        text = zlib.decompressobj().decompress(base64.b64decode(vocabulary.entries[KEY]), MAX_BYTES)
        catalogue, nodes = TypeAdapter(Catalogue).validate_json(text), vocabulary.nodes
        if any(len(cells) != nodes.stop - nodes.start for cells in catalogue.columns.values()):
            raise ValueError
    except (TypeError, ValueError, zlib.error) as error:
        raise TruError(f"the model's entry {KEY} is unusable") from error
    return catalogue
