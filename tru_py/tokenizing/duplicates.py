"""Finding the passages and documents of a text that repeat earlier ones.

A text is cut into units: lines, or the sentences of a line. Runs of units are compared by 64-bit hashes.
"""

from collections.abc import Iterable

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.shards import map_shards
from tru_py.core.simd import prefetch
from tru_py.core.threads import kernel
from tru_py.tokenizing.base import END_MARK

PASSAGE = 256  # bytes; shorter repeats are a language's own idioms
DOCUMENT = 64  # bytes; shorter documents, such as "Thank you!", are rightly frequent
_FACTOR = np.uint64(0x9E3779B97F4A7C15)


@kernel
def _cut_units(data: Array, hashes: Array, sizes: Array) -> int:
    """A unit ends after a line break, a NUL, ". " or "。"."""
    count, start, code, last = 0, 0, np.uint64(0), 0
    for at in range(len(data)):
        byte = data[at]
        code, last = (code << np.uint64(5) | code >> np.uint64(59)) + byte, (last << 8 | byte) & 0xFFFFFF
        if at & 7 == start & 7:
            code *= _FACTOR
        if byte == 10 or byte == 0 or last & 0xFFFF == 0x2E20 or last == 0xE38082 or at + 1 == len(data):
            hashes[count], sizes[count] = (code ^ code >> np.uint64(29)) * _FACTOR, at + 1 - start
            count, start, code = count + 1, at + 1, np.uint64(0)
    return count


def _units(block: bytes) -> tuple[Array, Array]:
    hashes, sizes = np.empty(len(block), np.uint64), np.empty(len(block), np.int32)
    count = _cut_units(np.frombuffer(block, np.uint8), hashes, sizes)
    return hashes[:count].copy(), sizes[:count].copy()


@kernel
def _runs(hashes: Array, sizes: Array, closes: Array, codes: Array, stops: Array) -> None:
    """From each unit, the run of PASSAGE bytes, or its whole document if that is shorter. Too short is 0."""
    for first in range(len(hashes)):
        stop, size, code = first, 0, np.uint64(0)
        while stop < len(hashes) and size < PASSAGE and not closes[stop]:
            stop, size, code = stop + 1, size + sizes[stop], code * _FACTOR + hashes[stop]
        least = DOCUMENT if first == 0 or closes[first - 1] else PASSAGE
        codes[first], stops[first] = (code ^ code >> np.uint64(31)) * _FACTOR, stop * (size >= least)


@kernel
def _mark(codes: Array, stops: Array, seen: Array, repeated: Array) -> None:
    """`seen` is a hash table of the first unit of each distinct run, plus one."""
    mask = len(seen) - 1
    for first in range(len(codes)):
        prefetch(seen, np.int64(codes[min(first + 16, len(codes) - 1)] >> np.uint64(32)) & mask, 0)
        slot = np.int64(codes[first] >> np.uint64(32)) & mask
        while stops[first] and seen[slot, 0] and codes[seen[slot, 0] - 1] != codes[first]:
            slot = slot + 1 & mask
        if stops[first] and not seen[slot, 0]:
            seen[slot, 0] = first + 1
        elif stops[first] and stops[seen[slot, 0] - 1] <= first:
            repeated[first : stops[first]] = True


def _at_lines(blocks: Iterable[bytes]) -> Iterable[bytes]:
    rest = b""
    for block in blocks:
        stop = block.rfind(b"\n") + 1 or len(block)
        yield rest + block[:stop]
        rest = block[stop:]
    yield rest


def first_occurrences(blocks: Iterable[bytes]) -> Array:
    """(spans, 2): the starts and stops of what remains of the text when each passage counts once."""
    hashes, sizes = map(np.concatenate, zip(*map_shards(_units, _at_lines(blocks)), strict=True))
    closes = np.isin(hashes, _units(f"\0{END_MARK}\n".encode())[0])
    codes, stops, repeated = np.empty_like(hashes), np.empty_like(sizes), np.zeros(len(hashes), bool)
    _runs(hashes, sizes, closes, codes, stops)
    _mark(codes, stops, np.zeros((2 << len(hashes).bit_length(), 1), np.int32), repeated)
    # A document of which nothing remains loses its end too.
    ends = np.flatnonzero(closes)
    kept = np.diff(np.cumsum(~repeated & ~closes, dtype=np.int32)[ends], prepend=0)
    repeated[ends[(kept == 0) & (np.diff(ends, prepend=-1) > 1)]] = True
    edges = np.append(0, np.cumsum(sizes, dtype=np.int64))
    return edges[np.flatnonzero(np.diff(~repeated, prepend=False, append=False))].reshape(-1, 2)
