"""Where a model came from and what it has seen, as its certificate records it."""

from dataclasses import dataclass, field, replace
from typing import Any

from pydantic import TypeAdapter, ValidationError

from tru_py.certification.certificate import CHECKSUM, stored_certificate
from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.core.options import Options
from tru_py.storage.container import Container
from tru_py.storage.llama import decode
from tru_py.storage.parser import read_container


@dataclass(frozen=True)
class Compilation:
    """The compile whose weights a model still holds unchanged."""

    digest: str  # of its input
    options: Options
    perplexity: float | None  # on its own held-back text


@dataclass(frozen=True)
class Lineage:
    compiled: Compilation | None = None
    seen: tuple[str, ...] = ()  # digests of inputs whose held-back part the trained weights know too
    gains: dict[str, float] = field(default_factory=dict)  # of a grafted model

    def after(self, *digests: str) -> "Lineage":
        return replace(self, seen=tuple(dict.fromkeys((*self.seen, *digests))))


@dataclass(frozen=True, eq=False)
class Start:
    """The file that training begins from."""

    container: Container
    model: Model
    lineage: Lineage

    @property
    def checksum(self) -> str:
        """The digest of its certificate, which names the file's content."""
        return str(self.container.entries.get(CHECKSUM))


def read_start(path: PathLike) -> Start:
    container = read_container(path)
    model, certificate = decode(container, path), stored_certificate(container, path)
    scores = [score.value for score in certificate.scores if score.measure == "perplexity"]
    compiled: dict[str, Any] = {"digest": certificate.input.digest, "options": certificate.options}
    record = (certificate.training or {}).get("lineage") or {
        "compiled": {**compiled, "perplexity": scores[0] if scores else None}
    }
    try:
        return Start(container, model, TypeAdapter(Lineage).validate_python(record))
    except ValidationError as error:
        raise TruError(f"cannot use {path}: its certificate does not say what it was made from") from error
