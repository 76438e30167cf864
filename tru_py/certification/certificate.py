"""The certificate as it is stored: one JSON entry of the GGUF, and a second entry with its SHA-256.

Users keep these files. A later release may add fields, which readers ignore; a change of meaning needs a new
VERSION, and a reader for each earlier one.
"""

import hashlib
import json
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, JsonValue, ValidationError

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.followers import MAX_FREQUENT
from tru_py.storage import keys
from tru_py.storage.container import Container

VERSION = 1
CHECKSUM = f"{keys.CERTIFICATE}.sha256"
MAX_CHARACTERS = 1_000_000
MAX_PROBES = 256
MAX_CONTEXT = 8

Count = Annotated[int, Field(ge=0, lt=2**63)]


class _Record(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, allow_inf_nan=False)


class InputRecord(_Record):
    """The input, by its content alone."""

    format: str
    digest: str
    counts: dict[str, Count]
    directed: bool


class StoredTensor(_Record):
    type: str
    shape: list[Count]
    sha256: str


class Digests(_Record):
    tensors: dict[str, StoredTensor]
    tokenizer: str
    architecture: str


class RecordedScore(_Record):
    measure: str
    value: float
    baselines: dict[str, float]
    data: str
    interval: Annotated[list[float], Field(min_length=2, max_length=2)] | None = None


class HeadClaim(_Record):
    """A figure that one attention head must keep: its gain, or its asymmetry."""

    block: Count
    index: Count
    value: float


class Probe(_Record):
    """A prompt from the input, the token that follows it there, and what the stored weights make of it."""

    context: Annotated[list[Count], Field(min_length=1, max_length=MAX_CONTEXT)]
    answer: Count
    logit: float  # the answer's, above the mean over all tokens
    spread: float  # the standard deviation of all logits
    log_probability: float
    rank: Annotated[float, Field(ge=1)]  # ties take their mean


class FollowerCounts(_Record):
    """A frequent token, its uses, and pairs of a follower and its count. Any other token counts as unseen."""

    token: Count
    uses: Count
    seen: list[tuple[Count, Count]]


class StartRecord(_Record):
    """The model that training began from."""

    seal: str
    origin: str
    input: InputRecord
    options: dict[str, JsonValue]


class Certificate(_Record):
    version: int
    tool: str
    origin: Literal["compiled", "trained"]
    input: InputRecord
    options: dict[str, JsonValue]
    passes: dict[str, dict[str, JsonValue]]
    scores: list[RecordedScore]
    rebuilt_on_everything: bool  # the scores are those of a model that was built without the held-back part
    retrieval_heads: list[HeadClaim]
    directed_heads: list[HeadClaim]
    probe_source: str
    probes: Annotated[list[Probe], Field(min_length=1, max_length=MAX_PROBES)]
    digests: Digests
    training: dict[str, JsonValue] | None = None
    start: StartRecord | None = None
    followers: Annotated[list[FollowerCounts], Field(max_length=MAX_FREQUENT)] = []
    f16_norms: bool = False  # the norms' weights fit f16, which the first release did not claim


class _Versioned(_Record):
    version: int


def plain(value: Any) -> Any:
    """JSON values from NumPy's and from tuples, with floats at nine significant digits."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, float):
        if not np.isfinite(value):
            raise TruError("a figure for the certificate is not finite")
        return float(f"{value:.9g}")
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    return {key: plain(item) for key, item in value.items()} if hasattr(value, "items") else value


def checksum_of(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


def with_certificate(container: Container, certificate: Certificate) -> Container:
    text = json.dumps(certificate.model_dump(), separators=(",", ":"), allow_nan=False)
    return container.with_entries({keys.CERTIFICATE: text, CHECKSUM: checksum_of(text)})


def _parse(text: str) -> Certificate:
    if len(text) > MAX_CHARACTERS:
        raise TruError(f"its certificate has {len(text):,} characters, and the limit is {MAX_CHARACTERS:,}")
    try:
        if not 1 <= (version := _Versioned.model_validate_json(text).version) <= VERSION:
            raise TruError(f"its certificate has version {version}; upgrade tru to read it")
        certificate = Certificate.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"][:4]))[:80]
        raise TruError(
            f"its certificate is damaged: {place + ': ' if place else ''}{fault['msg']}"
        ) from error
    plain(certificate.model_dump())  # refuses a figure that is not finite, wherever it is
    return certificate


def stored_certificate(container: Container, source: PathLike = "the model") -> Certificate:
    """The certificate of a file. Errors name `source`."""
    text = container.entries.get(keys.CERTIFICATE)
    if not isinstance(text, str):
        made_by_tru = keys.FORMAT_VERSION in container.entries
        reason = (
            "its certificate is missing" if made_by_tru else "tru did not make it, so it has no certificate"
        )
        raise TruError(f"cannot use {source}: {reason}")
    try:
        return _parse(text)
    except TruError as error:
        raise TruError(f"cannot use {source}: {error}") from error
