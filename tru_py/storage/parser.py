"""Parsing a GGUF file.

gguf's own reader builds NumPy views for every token, which takes seconds on a vocabulary, and it trusts the
counts that a file declares. This one checks every count against the bytes that remain.
"""

import math
import mmap
import struct
import sys
from typing import Any

import gguf
import numpy as np
from gguf import GGUFValueType as Value

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.storage.container import NUMBER_TYPES, Container
from tru_py.storage.tensors import Kind, Tensor

MAX_RECORDS = 65_536  # entries, and tensors
MAX_STRINGS = 50_000_000  # in one list
_LENGTH = struct.Struct("<Q")


class _Cursor:
    def __init__(self, data: mmap.mmap | bytes) -> None:
        self.data = data
        self.at = 0

    def numbers(self, dtype: Any, count: int) -> Array:
        size = np.dtype(dtype).itemsize * count
        if size > len(self.data) - self.at:
            raise EOFError
        self.at += size
        return np.frombuffer(self.data, dtype, count, self.at - size)

    def number(self, dtype: Any) -> Any:
        return self.numbers(dtype, 1).item()

    def strings(self, count: int) -> list[str]:
        data, at, end = self.data, self.at, len(self.data)
        if count > MAX_STRINGS:
            raise ValueError(f"it declares a list of {count:,} strings, and the limit is {MAX_STRINGS:,}")
        if 8 * count > end - at:
            raise EOFError
        strings = []
        for _ in range(count):
            start = at + 8
            at = start + _LENGTH.unpack_from(data, at)[0]
            if at > end:
                raise EOFError
            strings.append(data[start:at].decode())
        self.at = at
        return strings

    def value(self) -> Any:
        kind = Value(self.number("<u4"))
        if kind != Value.ARRAY:
            return self.strings(1)[0] if kind == Value.STRING else self.number(NUMBER_TYPES[kind])
        kind, count = Value(self.number("<u4")), self.number("<u8")
        if kind == Value.ARRAY:
            raise ValueError("it nests arrays")
        return self.strings(count) if kind == Value.STRING else self.numbers(NUMBER_TYPES[kind], count)

    def tensor_record(self) -> tuple[str, tuple[int, ...], Kind, int]:
        name, rank = self.strings(1)[0], self.number("<u4")
        if not 1 <= rank <= 4:
            raise ValueError(f"a tensor has {rank} dimensions")
        shape = tuple(self.numbers("<u8", rank)[::-1].tolist())
        return name, shape, Kind(self.number("<u4")), self.number("<u8")


def _parse(cursor: _Cursor) -> Container:
    cursor.at = len(b"GGUF")
    if (version := cursor.number("<u4")) not in (2, 3):
        raise ValueError(f"its version is {version}, not 2 or 3")
    tensor_count, entry_count = cursor.numbers("<u8", 2).tolist()
    if (records := max(tensor_count, entry_count)) > MAX_RECORDS:
        raise ValueError(f"it declares {records:,} records, and the limit is {MAX_RECORDS:,}")
    entries = {cursor.strings(1)[0]: cursor.value() for _ in range(entry_count)}
    declared = [cursor.tensor_record() for _ in range(tensor_count)]
    alignment = entries.get(gguf.Keys.General.ALIGNMENT, gguf.GGUF_DEFAULT_ALIGNMENT)
    if not isinstance(alignment, int) or alignment < 1:
        raise ValueError("its alignment is not a positive number")
    start = cursor.at + -cursor.at % alignment
    tensors, taken = {}, 0
    for name, shape, kind, offset in sorted(declared, key=lambda record: record[-1]):
        if offset < taken or 0 in shape:
            raise ValueError(f"the tensor {name!r} is empty or overlaps another")
        byte_shape = gguf.quant_shape_to_byte_shape(shape, kind)
        cursor.at = start + offset
        tensors[name] = Tensor(kind, shape, cursor.numbers("u1", math.prod(byte_shape)).reshape(byte_shape))
        taken = cursor.at - start
    return Container(entries, tensors)


def read_container(path: PathLike, mapped: bool = True) -> Container:
    """The entries of any GGUF file, and its tensors, `mapped` from the disk or in memory.

    Windows can neither remove nor replace a mapped file, so there it is read into memory.
    """
    try:
        with open(path, "rb") as file:
            if file.read(4) != b"GGUF":
                raise TruError(f"{path} is not a GGUF file")
            if mapped and sys.platform != "win32":
                return _parse(_Cursor(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)))
            file.seek(0)
            return _parse(_Cursor(file.read()))
    except OSError as error:
        raise TruError(f"cannot read {path}: {error.strerror}") from error
    except (EOFError, struct.error) as error:
        raise TruError(f"{path} is truncated: it declares more data than it holds") from error
    except ValueError as error:
        raise TruError(f"{path} is a damaged GGUF file: {error}") from error
