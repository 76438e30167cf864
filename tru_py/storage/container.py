"""The GGUF container as entries and tensors, and its writer."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Self

import gguf
import numpy as np
from gguf import GGUFValueType as Value

from tru_py.aliases import PathLike
from tru_py.outputs import replacing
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


def _add_entry(writer: gguf.GGUFWriter, key: str, value: Any) -> None:
    if isinstance(value, np.ndarray):
        item = next(kind for kind, dtype in NUMBER_TYPES.items() if dtype == value.dtype)
        writer.add_key_value(key, value.tolist(), Value.ARRAY, item)
    elif isinstance(value, list):
        writer.add_key_value(key, value, Value.ARRAY, Value.STRING)
    else:
        writer.add_key_value(key, value, _PLAIN_TYPES[type(value)])


def write_container(container: Container, path: PathLike) -> None:
    """Write the file whole, or leave what was at `path` as it is."""
    with replacing(path) as scratch:
        writer = gguf.GGUFWriter(scratch, container.entries[gguf.Keys.General.ARCHITECTURE])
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
