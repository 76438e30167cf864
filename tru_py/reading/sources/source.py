"""One file, as bytes and as text."""

import codecs
import io
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

import chardetng_py
from xopen import xopen

from tru_py.core.errors import TruError

MAX_RECORD = 1 << 28  # characters in a row of a table, or in a JSON record
_CHUNK = 1 << 22
_PARALLEL_ZSTD = b"P*M\x18"  # pzstd opens with a skippable frame, which xopen does not know
_BINARY = re.compile(rb"[\0-\x08\x0e-\x19\x1c-\x1f]")  # in a file that is not UTF-8
_BOMS = {codecs.BOM_UTF32_LE: "utf-32", codecs.BOM_UTF32_BE: "utf-32"}
_BOMS |= {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16"}
# chardetng's names stand for the web's supersets. It gives ISO-8859-4 for English with "naïve" in it.
_CODECS = {"Shift_JIS": "cp932", "EUC-KR": "cp949", "Big5": "cp950", "ISO-8859-4": "cp1252"}


class Unusable(TruError):
    """A file that is refused if it was named, and skipped for `reason` if it lies in a folder."""

    def __init__(self, message: str, reason: str = "binary file") -> None:
        super().__init__(message)
        self.reason = reason


def encoding_of(data: bytes) -> str:
    """Text with a damaged byte is still UTF-8, so that the decoder reports the place."""
    if marked := [name for mark, name in _BOMS.items() if data.startswith(mark)]:
        return marked[0]
    valid = data.decode(errors="ignore")
    damaged, beyond_ascii = len(data) - len(valid.encode()), len(valid) - len(valid.encode("ascii", "ignore"))
    if damaged <= beyond_ascii or _BINARY.search(data):
        return "utf-8"
    # chardetng judges letters, and would take a lone £ for Ł.
    words = [word for word in re.findall(rb"[@-\xff]{3,}", data) if not word.isascii()]
    name = chardetng_py.detect(b" ".join(words[:10_000]) + b" ")
    return codecs.lookup(_CODECS.get(name, name)).name


@dataclass(eq=False)
class Source:
    """A file that can be read any number of times."""

    name: str  # for messages
    path: Path
    encoding: str | None = None  # None while all that was read is ASCII
    in_folder: bool = False
    copy: Any = None  # the scratch folder of a pipe, removed with this object

    @cached_property
    def size(self) -> int:
        return self.path.stat().st_size

    @cached_property
    def suffix(self) -> str:
        """The lower-case extension under that of any compression, as in ".csv"."""
        return os.path.splitext(re.sub(r"\.(gz|bz2|xz|zstd?)$", "", self.name.lower()))[1]

    @cached_property
    def partition(self) -> dict[str, str]:
        """What the folders just above a file of a data set say of its rows, as in date=2024-01-31."""
        folders = self.path.parts[-2::-1] if self.in_folder or self.suffix == ".parquet" else ()
        pairs = takewhile(bool, (re.fullmatch(r"([^\W\d]\w*)=(.*)", folder) for folder in folders))
        return {
            pair[1]: unquote(pair[2]).removeprefix("__HIVE_DEFAULT_PARTITION__") for pair in pairs if pair
        }

    def _descriptor(self) -> int:
        return os.open(self.path, os.O_RDONLY | getattr(os, "O_BINARY", 0))

    def _read(self, file: Any) -> bytes:
        return file.read(_CHUNK)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, decompressed. Given a descriptor, xopen goes by the content and not by the name."""
        try:
            with open(self._descriptor(), "rb") as raw:
                kind: Any = "zst" if raw.peek(4).startswith(_PARALLEL_ZSTD) else None
                with xopen(raw, "rb", threads=0, format=kind) as file:
                    yield file
        except (TruError, MemoryError):
            raise
        except Exception as error:  # each decompressor has errors of its own
            cause = getattr(error, "strerror", None) or "it is truncated or damaged"
            raise TruError(f"cannot read {self.name}: {cause}") from error

    def chunks(self) -> Iterator[str]:
        """The text, a few megabytes at a time, without a BOM and with every line break as "\\n"."""
        decoder, line = codecs.getincrementaldecoder(self.encoding or "utf-8")(), 1
        breaks = io.IncrementalNewlineDecoder(None, translate=True)
        with self.open() as file:
            while True:
                data = self._read(file)
                if self.encoding is None and not data.isascii():
                    if not data.endswith(b"\n"):
                        data += file.readline(_CHUNK)  # so that no character is cut
                    self.encoding = encoding_of(data)
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                text = breaks.decode(self._decode(decoder, data, line), final=not data)
                yield text.removeprefix("\ufeff") if line == 1 else text
                line += text.count("\n")
                if not data:
                    return

    def whole_lines(self) -> Iterator[str]:
        """The same text, cut only after line breaks."""
        held: list[str] = []
        for chunk in self.chunks():
            lines, line_break, rest = chunk.rpartition("\n")
            if line_break:
                yield "".join([*held, lines, line_break])
                held = []
            held.append(rest)
            if sum(map(len, held)) > MAX_RECORD:
                raise TruError(f"{self.name} has a line of more than {MAX_RECORD:,} characters")
        if any(held):
            yield "".join(held)

    def _decode(self, decoder: codecs.IncrementalDecoder, data: bytes, line: int) -> str:
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if not data:
                raise TruError(f"{self.name} is truncated: it ends inside a character") from error
            if _BINARY.search(data):
                raise Unusable(f"{self.name} is binary, or text that needs --encoding") from error
            line += data.count(b"\n", 0, getattr(error, "start", 0))
            advice = "mend that line, or name another encoding with --encoding"
            raise TruError(f"{self.name}, line {line}: not valid {self.encoding}; {advice}") from error
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise Unusable(f"{self.name} is binary, or text that needs --encoding: line {line} holds a NUL")
        return text


class StandardInput(Source):
    """Read once, as it arrives."""

    def _descriptor(self) -> int:
        return os.dup(sys.stdin.fileno())

    def _read(self, file: Any) -> bytes:
        return file.read1(_CHUNK)
