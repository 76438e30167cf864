"""The GGUF container as entries and tensors, and its writer.

gguf's own writer packs an array an item at a time, which takes seconds on millions of tokens.
"""

import struct
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import gguf
import numpy as np
from gguf import GGUFValueType as Value

from tru_py.core.aliases import PathLike
from tru_py.storage.outputs import GGUF, remove_histories, replacing
from tru_py.storage.tensors import Tensor

NUMBER_TYPES: dict[Value, np.dtype[Any]] = {
    kind: np.dtype(scalar) for kind, scalar in gguf.GGUFReader.gguf_scalar_to_np.items()
}
_VERSION = 3  # of GGUF
_PLAIN_TYPES = {str: Value.STRING, bool: Value.BOOL, int: Value.UINT32, float: Value.FLOAT32}


@dataclass(frozen=True, eq=False)
class Container:
    """Entries are str, bool, int, float, lists of str, or one-dimensional NumPy arrays."""

    entries: Mapping[str, Any]
    tensors: Mapping[str, Tensor]

    def with_entries(self, entries: Mapping[str, Any]) -> Self:
        return replace(self, entries={**self.entries, **entries})


def entries_size(entries: Mapping[str, Any]) -> int:
    """An upper bound on the bytes that these entries take in a file."""

    def size(value: Any) -> int:
        if isinstance(value, np.ndarray):
            return value.nbytes
        if isinstance(value, list):
            return 8 * len(value) + len("".join(value).encode())
        return len(str(value).encode())

    return sum(32 + len(key) + size(value) for key, value in entries.items())


def _strings(texts: list[str]) -> bytes:
    """Each after its length."""
    lengths = np.fromiter(map(len, map(str.encode, texts)), "<u8", len(texts))
    runs = np.column_stack([np.full(len(texts), 8), lengths.view("<i8")]).ravel()
    is_text = np.repeat(np.tile([False, True], len(texts)), runs)
    packed = np.empty(len(is_text), np.uint8)
    packed[~is_text] = lengths.view(np.uint8)
    packed[is_text] = np.frombuffer("".join(texts).encode(), np.uint8)
    return packed.tobytes()


def _value(value: Any) -> bytes:
    if isinstance(value, np.ndarray):
        item = next(kind for kind, dtype in NUMBER_TYPES.items() if dtype == value.dtype)
        return struct.pack("<IIQ", Value.ARRAY, item, len(value)) + value.tobytes()
    if isinstance(value, list):
        return struct.pack("<IIQ", Value.ARRAY, Value.STRING, len(value)) + _strings(value)
    kind = _PLAIN_TYPES[type(value)]
    packed = _strings([value]) if kind == Value.STRING else np.array(value, NUMBER_TYPES[kind]).tobytes()
    return struct.pack("<I", kind) + packed


def _header(container: Container, alignment: int) -> Iterator[bytes]:
    first = gguf.Keys.General.ARCHITECTURE
    yield b"GGUF" + struct.pack("<IQQ", _VERSION, len(container.tensors), len(container.entries))
    for key, value in {first: container.entries[first], **container.entries}.items():
        yield _strings([key]) + _value(value)
    offset = 0
    for name, tensor in container.tensors.items():
        shape = tensor.shape[::-1]
        yield _strings([name]) + struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, tensor.kind, offset)
        offset += tensor.data.nbytes + -tensor.data.nbytes % alignment


def _write(container: Container, path: Path) -> None:
    alignment = container.entries.get(gguf.Keys.General.ALIGNMENT, gguf.GGUF_DEFAULT_ALIGNMENT)
    tensors: Iterator[Any] = (np.ascontiguousarray(tensor.data).data for tensor in container.tensors.values())
    with path.open("wb") as file:
        for part in (b"".join(_header(container, alignment)), *tensors):
            file.write(part)
            file.write(bytes(-file.tell() % alignment))


def write_container(
    container: Container, path: PathLike, check: Callable[[Path], None] | None = None
) -> None:
    """Write the file whole, or leave what was at `path` as it is. `check` may refuse the written file."""
    with replacing(path, GGUF) as scratch:
        _write(container, scratch)
        if check:
            check(scratch)
    remove_histories(path)
