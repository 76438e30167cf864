"""The documents of an input as plain UTF-8 in one scratch file, ordered by their content."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import IO

import numpy as np

from tru_py.core.aliases import Array
from tru_py.tokenizing.base import END_MARK

CLOSE = "\0"  # follows each file or record that does not end in the end mark; text holds no NUL
_BLOCK = 1 << 22
_MARK_LINE = END_MARK + "\n"


@dataclass(frozen=True, order=True)
class _Span:
    digest: bytes
    start: int
    size: int


class Spool:
    """Every document ends in one line break, however the file ended."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._spans: list[_Span] = []
        self._kept: Array | None = None
        self.size = 0
        self.closings = 0
        self.has_mark_lines = False

    def add(self, documents: Iterable[Iterable[str]]) -> bool:
        """Store one file's documents, each in chunks, and say if any had text. An error stores nothing."""
        self._file.seek(self.size)
        digest, size, closings, has_mark_lines, last = hashlib.sha256(), 0, 0, False, ""
        for text in (text for chunks in documents for text in _closed(chunks)):
            last = last[-len(END_MARK) :] + text
            has_mark_lines = has_mark_lines or _MARK_LINE in last
            closings += text.endswith(CLOSE)
            data = text.encode(errors="replace")  # JSON may hold half a surrogate pair
            digest.update(data)
            size += self._file.write(data)
        if size:
            self._spans.append(_Span(digest.digest(), self.size, size))
            self.size += size
            self.closings += closings
            self.has_mark_lines |= has_mark_lines
        return size > 0

    def digest(self) -> str:
        return hashlib.sha256(b"".join(span.digest for span in sorted(self._spans))).hexdigest()

    def keep(self, spans: Array) -> None:
        """From now on, give only these (spans, 2) starts and stops of the text."""
        self._kept, self.size = np.asfortranarray(spans), int(np.diff(spans).sum())

    def _all_blocks(self) -> Iterator[bytes]:
        for span in sorted(self._spans):
            for at in range(0, span.size, _BLOCK):
                self._file.seek(span.start + at)
                yield self._file.read(min(_BLOCK, span.size - at))

    def blocks(self) -> Iterator[bytes]:
        offset = 0
        for block in self._all_blocks():
            if self._kept is None:
                yield block
                continue
            first, last = (
                self._kept[:, 1].searchsorted(offset, "right"),
                self._kept[:, 0].searchsorted(offset + len(block)),
            )
            yield b"".join(
                block[max(start, 0) : stop] for start, stop in (self._kept[first:last] - offset).tolist()
            )
            offset += len(block)

    def sample(self, size: int, stretch: int = 4096) -> Iterator[str]:
        """About `size` bytes, in stretches spread evenly. None holds an end mark."""
        step, offset = max(stretch, stretch * self.size // size), 0
        for block in self.blocks():
            for at in range(-offset % step - step, len(block), step):
                text = block[max(at, 0) : max(at + stretch, 0)].decode(errors="ignore")
                yield from text.replace(END_MARK, CLOSE).split(CLOSE)
            offset += len(block)


def _closed(chunks: Iterable[str]) -> Iterator[str]:
    """A document without the white space at its end, and then its closing. Nothing, if it is blank."""
    held: list[str] = []
    last = ""
    for chunk in chunks:
        if text := chunk.rstrip():
            yield from held
            yield text
            last = (last + "".join(held)[-1:] + text[-len(END_MARK) :])[-len(END_MARK) :]
            held = []
        if len(text) < len(chunk):
            held.append(chunk[len(text) :])
    if last:
        yield "\n" if last == END_MARK else "\n" + CLOSE
