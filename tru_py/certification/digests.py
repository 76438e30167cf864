"""SHA-256 digests of a file's tensors, its tokenizer and its architecture."""

import hashlib
from collections.abc import Mapping
from typing import Any

import numpy as np
from gguf import Keys

from tru_py.certification.certificate import CHECKSUM, Digests, StoredTensor
from tru_py.core.threads import each
from tru_py.storage import keys
from tru_py.storage.container import Container
from tru_py.storage.tensors import Tensor

# The certificate, and what llama-quantize rewrites. Every other entry is covered, so an added one shows.
_UNCOVERED = (keys.CERTIFICATE, CHECKSUM, Keys.General.FILE_TYPE, Keys.General.QUANTIZATION_VERSION)
_TOKENIZER = "tokenizer."


def _canonical(value: Any) -> tuple[str, bytes]:
    if isinstance(value, np.ndarray):
        return f"{value.dtype.kind}{value.itemsize}[]", value.astype(value.dtype.newbyteorder("<")).tobytes()
    if isinstance(value, list):
        lengths = np.fromiter(map(len, value), "<u4", len(value))
        return f"str[{len(value)}]", lengths.tobytes() + "".join(value).encode()
    if isinstance(value, float):
        with np.errstate(over="ignore"):
            return "float", np.array(value, "<f4").tobytes()
    return type(value).__name__, str(value).encode()


def _entries_digest(entries: Mapping[str, Any]) -> str:
    digest = hashlib.sha256()
    for key in sorted(entries):
        kind, content = _canonical(entries[key])
        digest.update(f"{key}\0{kind}\0{len(content)}\0".encode())
        digest.update(content)
    return digest.hexdigest()


def _stored(tensor: Tensor) -> StoredTensor:
    digest = hashlib.sha256(tensor.data.data).hexdigest()
    return StoredTensor(type=tensor.kind.name, shape=list(tensor.shape), sha256=digest)


def digests_of(container: Container) -> Digests:
    covered = {
        key: value
        for key, value in container.entries.items()
        if key not in _UNCOVERED and not key.startswith("quantize.")
    }
    return Digests(
        tensors=dict(zip(container.tensors, each(_stored, container.tensors.values()), strict=True)),
        tokenizer=_entries_digest({key: v for key, v in covered.items() if key.startswith(_TOKENIZER)}),
        architecture=_entries_digest(
            {key: v for key, v in covered.items() if not key.startswith(_TOKENIZER)}
        ),
    )
