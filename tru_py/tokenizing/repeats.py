"""Encoding a large shard quickly, by encoding each of its distinct words once.

Under GPT-2's split no token runs from other text into white space. So a shard can be cut into words before
each run of white space, and any words can be encoded side by side.
"""

from collections.abc import Callable

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import kernel


@kernel
def _distinct_words(data: Array, words: Array, slots: Array, kept: Array, stops: Array) -> tuple[int, int]:
    """Number the words of `data` into `words`. Distinct word i goes to kept[stops[i] : stops[i + 1]]."""
    count = distinct = start = code = 0
    for at in range(len(data)):
        code = (code ^ data[at]) * 16_777_619 & 0xFFFFFFFF
        if at + 1 < len(data):
            if (data[at + 1] != 32 and data[at + 1] != 10) or data[at] <= 32:
                continue
            lead = data[at - 1] if at and data[at] >= 128 else 0
            if lead == 0xC2 or lead == 0x80 or lead == 0x81 or lead == 0x9A:  # may end a space of Unicode's
                continue
        size, slot = at + 1 - start, code & len(slots) - 1
        # The last word may end in white space, so it is never shared.
        found = 0
        while at + 1 < len(data) and slots[slot] and not found:
            other, same = stops[slots[slot] - 1], 0
            if stops[slots[slot]] - other == size:
                while same < size and kept[other + same] == data[start + same]:
                    same += 1
            if same == size:
                found = slots[slot]
            else:
                slot = slot + 1 & len(slots) - 1
        if not found:
            for index in range(size):
                kept[stops[distinct] + index] = data[start + index]
            distinct += 1
            stops[distinct], found = stops[distinct - 1] + size, distinct
            if 2 * distinct < len(slots):
                slots[slot] = distinct
        words[count] = found - 1
        count, start, code = count + 1, at + 1, 0
    return count, distinct


def encode_repeats(encode: Callable[[bytes], Array], token_bytes: Array, shard: bytes) -> Array:
    """encode(shard), given how many bytes each token stands for."""
    most = len(shard) // 2 + 2
    words, stops, kept = np.empty(most, np.int32), np.zeros(most, np.int32), np.empty(len(shard), np.uint8)
    slots = np.zeros(1 << (len(shard) // 16 + 1).bit_length(), np.int32)
    count, distinct = _distinct_words(np.frombuffer(shard, np.uint8), words, slots, kept, stops)
    stops = stops[: distinct + 1]
    ids = encode(kept[: stops[-1]].tobytes())
    places = np.append(0, np.cumsum(token_bytes[ids]))
    firsts = np.searchsorted(places, stops).clip(max=len(ids)).astype(np.int32)
    if not np.array_equal(places[firsts], stops):  # a borrowed vocabulary lacks a byte, or has a spaced token
        return encode(shard)
    lengths = np.diff(firsts)[words[:count]]
    shifts = firsts[1:][words[:count]] - np.cumsum(lengths, dtype=np.int32)
    at: Array = np.repeat(shifts, lengths)
    return ids[at + np.arange(len(at), dtype=np.int32)]
