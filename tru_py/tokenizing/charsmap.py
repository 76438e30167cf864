"""SentencePiece's character map, which llama.cpp applies to text before it looks for words."""

from collections.abc import Mapping
from itertools import count

import numpy as np

from tru_py.core.aliases import Array

_BLOCK = 256  # a lookup may flip any of an index's low eight bits
_HAS_VALUE = 1 << 8
_IS_VALUE = 1 << 31


def character_map(rules: Mapping[str, str]) -> Array:
    """The bytes of a map that replaces each key: a double-array trie's size, its units, the replacements."""
    replacements = sorted(set(rules.values()))
    strings = [replacement.encode() + b"\0" for replacement in replacements]
    starts = dict(zip(replacements, np.cumsum([0, *map(len, strings)]).tolist(), strict=False))
    units, bases = {0: 0}, {0}

    def place(node: int, tails: Mapping[bytes, int]) -> None:
        labels = sorted({tail[0] for tail in tails})
        base = next(b for b in count() if b not in bases and all(b ^ label not in units for label in labels))
        bases.add(base)
        units[node] |= (node ^ base) << 10 | (_HAS_VALUE if 0 in labels else 0)
        units.update({base ^ label: label or _IS_VALUE | tails[b"\0"] for label in labels})
        for label in filter(None, labels):
            place(base ^ label, {tail[1:]: start for tail, start in tails.items() if tail[0] == label})

    place(0, {key.encode() + b"\0": starts[replacement] for key, replacement in rules.items()})
    trie = np.full((max(*units, *bases) // _BLOCK + 1) * _BLOCK, _IS_VALUE, "<u4")  # matches no byte
    trie[list(units)] = list(units.values())
    return np.frombuffer(trie.nbytes.to_bytes(4, "little") + trie.tobytes() + b"".join(strings), np.uint8)
