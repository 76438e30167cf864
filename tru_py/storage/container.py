"""The GGUF container as entries and tensors, and its writer."""

import struct
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import gguf
import numpy as np
from gguf import GGUFValueType as Value

from tru_py.core.aliases import PathLike
from tru_py.storage.outputs import GGUF, replacing
from tru_py.storage.tensors import Tensor

NUMBER_TYPES: dict[Value, np.dtype[Any]] = {
    kind: np.dtype(scalar) for kind, scalar in gguf.GGUFReader.gguf_scalar_to_np.items()
}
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


class _Writer(gguf.GGUFWriter):
    """Packs an array at once. gguf packs it an item at a time, which is slow on millions of tokens."""

    def _pack_val(self, val: Any, vtype: Value, add_vtype: bool, sub_type: Value | None = None) -> bytes:
        if vtype != Value.ARRAY:
            return super()._pack_val(val, vtype, add_vtype, sub_type)
        header = struct.pack("<IIQ", vtype, sub_type, len(val))
        if isinstance(val, np.ndarray):
            return header + val.tobytes()
        items = list(map(str.encode, val))
        lengths = np.fromiter(map(len, items), "<u8", len(items))
        runs = np.column_stack([np.full(len(items), 8), lengths.view("<i8")]).ravel()
        is_text = np.repeat(np.tile([False, True], len(items)), runs)  # each string follows its length
        packed = np.empty(len(is_text), np.uint8)
        packed[~is_text] = lengths.view(np.uint8)
        packed[is_text] = np.frombuffer("".join(val).encode(), np.uint8)
        return header + packed.tobytes()


def _add_entry(writer: gguf.GGUFWriter, key: str, value: Any) -> None:
    if isinstance(value, np.ndarray):
        item = next(kind for kind, dtype in NUMBER_TYPES.items() if dtype == value.dtype)
        writer.add_key_value(key, value, Value.ARRAY, item)
    elif isinstance(value, list):
        writer.add_key_value(key, value, Value.ARRAY, Value.STRING)
    else:
        writer.add_key_value(key, value, _PLAIN_TYPES[type(value)])


def write_container(
    container: Container, path: PathLike, check: Callable[[Path], None] | None = None
) -> None:
    """Write the file whole, or leave what was at `path` as it is. `check` may refuse the written file."""
    with replacing(path, GGUF) as scratch:
        writer = _Writer(scratch, container.entries[gguf.Keys.General.ARCHITECTURE])
        for key, value in container.entries.items():
            if key != gguf.Keys.General.ARCHITECTURE:
                _add_entry(writer, key, value)
        for name, tensor in container.tensors.items():
            writer.add_tensor(name, tensor.data, raw_dtype=tensor.kind)
        try:
            writer.write_header_to_file()
            writer.write_kv_data_to_file()
            writer.write_tensors_to_file()
        finally:
            writer.close()
        if check:
            check(scratch)
