"""Encoding a large shard quickly, by encoding each of its distinct words once.

Under GPT-2's split no token runs from other text into white space, or from a letter or digit into a sign. So
a shard can be cut into words at those places, and any words can be encoded side by side, as long as one that
opens with a sign is put behind a letter.
"""

from collections.abc import Callable
from string import ascii_letters, digits, punctuation

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import kernel

_SPACE, _LETTER, _SIGN = 1, 2, 3
_KINDS = np.zeros(256, np.uint8)  # of ASCII bytes; an apostrophe may open a token of letters
_KINDS[list(b" \n")], _KINDS[list((ascii_letters + digits).encode())] = _SPACE, _LETTER
_KINDS[list(punctuation.replace("'", "").encode())] = _SIGN
_GUARD = np.frombuffer(b" a", np.uint8)


@kernel
def _distinct_words(data: Array, words: Array, slots: Array, kept: Array, spans: Array) -> tuple[int, int]:
    """Number the words of `data` into `words`. Distinct word i goes to the bytes spans[i] of `kept`."""
    count = distinct = start = code = filled = 0
    for at in range(len(data)):
        code, is_last = (code ^ data[at]) * 16_777_619 & 0xFFFFFFFF, at + 1 == len(data)
        if not is_last and not (_KINDS[data[at + 1]] == _SIGN and _KINDS[data[at]] == _LETTER):
            if _KINDS[data[at + 1]] != _SPACE or data[at] <= 32:
                continue
            lead = data[at - 1] if at and data[at] >= 128 else 0
            if lead == 0xC2 or lead == 0x80 or lead == 0x81 or lead == 0x9A:  # may end a space of Unicode's
                continue
        size, slot, found = at + 1 - start, (code ^ code >> 15) & len(slots) - 1, 0
        while not is_last and slots[slot] and not found:  # the last word may end in white space
            other, same = spans[slots[slot] - 1, 0], 0
            if spans[slots[slot] - 1, 1] - other == size:
                while same < size and kept[other + same] == data[start + same]:
                    same += 1
            found, slot = slots[slot] * (same == size), slot + 1 & len(slots) - 1
        if not found:
            for index in range(len(_GUARD) * (_KINDS[data[start]] == _SIGN)):
                kept[filled], filled = _GUARD[index], filled + 1
            for index in range(size):
                kept[filled + index] = data[start + index]
            spans[distinct, 0], spans[distinct, 1] = filled, filled + size
            filled, distinct, found = filled + size, distinct + 1, distinct + 1
            if 2 * distinct < len(slots):
                slots[slot] = distinct
        words[count] = found - 1
        count, start, code = count + 1, at + 1, 0
    return count, distinct


@kernel
def _spell(words: Array, spans: Array, ids: Array, found: Array) -> int:
    count = 0
    for word in words:
        for at in range(spans[word, 0], spans[word, 1]):
            found[count], count = ids[at], count + 1
    return count


def encode_repeats(encode: Callable[[bytes], Array], token_bytes: Array, shard: bytes) -> Array:
    """encode(shard), given how many bytes each token stands for."""
    words, spans = np.empty(len(shard) + 1, np.int32), np.empty((len(shard) + 1, 2), np.int32)
    kept, slots = (
        np.empty(3 * len(shard), np.uint8),
        np.zeros(1 << (len(shard) // 32 + 1).bit_length(), np.int32),
    )
    count, distinct = _distinct_words(np.frombuffer(shard, np.uint8), words, slots, kept, spans)
    ids = encode(kept[: spans[distinct - 1, 1]].tobytes())
    places = np.append(0, np.cumsum(token_bytes[ids]))
    in_tokens = np.searchsorted(places, spans[:distinct]).clip(max=len(ids)).astype(np.int32)
    if not np.array_equal(places[in_tokens], spans[:distinct]):
        return encode(shard)  # a borrowed vocabulary lacks a byte, or has a spaced token
    found = np.empty(len(shard), np.int32)
    return found[: _spell(words[:count], in_tokens, ids, found)]
