"""Cutting UTF-8 into shards at places where no token is split."""

import re
from collections.abc import Iterable, Iterator

SHARD = 1 << 18  # bytes; a shard is between one and two times this

# From the best place to the last resort: after a word, after any character before a line break
# (but not inside the end mark's line), between two characters.
_PLACES = [
    re.compile(pattern) for pattern in (rb"[0-9A-Za-z](?=[ \n])", rb"[^\s>](?=\n)", rb"(?=[^\x80-\xbf])")
]


def cut(blocks: Iterable[bytes], size: int = SHARD) -> Iterator[bytes]:
    """The same bytes in shards, which depend on the content and not on how it came in blocks."""
    data = bytearray()
    for block in blocks:
        data += block
        while len(data) > 2 * size:
            stop = next(filter(None, (place.search(data, size, 2 * size) for place in _PLACES))).end()
            yield bytes(memoryview(data)[:stop])
            del data[:stop]
    if data:
        yield bytes(data)
