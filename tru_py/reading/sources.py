"""From the paths that a user names to streams of bytes and of text."""

import codecs
import gzip
import io
import os
import shutil
import sys
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.wording import plural
from tru_py.reading.folders import Selection, Skipped, files_below

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]  # those that are detected, in order of preference
EXAMPLES = 3  # of each kind of file, in a summary
_CHUNK = 1 << 22
_HIGH_BYTES = bytes(range(128, 256))


class NotText(TruError):
    """A file that is binary, or in an encoding that is not detected."""


@dataclass(eq=False)
class Source:
    """One file, which can be read any number of times."""

    name: str  # for messages
    path: Path
    in_folder: bool = False
    encoding: str = "utf-8"  # as the last read decoded it
    _copy: Any = None  # the scratch folder of a pipe, removed with this object

    @property
    def suffix(self) -> str:
        """The lower-case extension under any .gz, as in ".csv"."""
        return Path(self.name.lower().removesuffix(".gz")).suffix

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        """The bytes, with gzip undone."""
        try:
            with self.path.open("rb") as file:
                yield gzip.GzipFile(fileobj=file) if file.peek(2)[:2] == b"\x1f\x8b" else file  # type: ignore[misc]
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise TruError(f"{self.name} is a truncated or damaged gzip file") from error
        except OSError as error:
            raise TruError(f"cannot read {self.name}: {error.strerror}") from error

    def chunks(self, encoding: str | None = None) -> Iterator[str]:
        """The text, a few megabytes at a time, without a BOM and with every line break as "\\n"."""
        self.encoding = _named(encoding or "utf-8")
        settled, decoder, line = encoding is not None, _decoder(self.encoding), 1
        with self.open() as file:
            while True:
                data = file.read(_CHUNK)
                if not settled and not data.isascii():  # ASCII reads the same whatever follows it
                    settled, self.encoding, state = True, self._detect(data), decoder.getstate()
                    decoder = _decoder(self.encoding)
                    decoder.setstate((b"", decoder.getstate()[1] | state[1] & 1))  # a pending CR
                text = self._decode(decoder, data, line)
                yield text.removeprefix("\ufeff") if line == 1 else text
                line += text.count("\n")
                if not data:
                    return

    def text(self, encoding: str | None = None) -> str:
        return "".join(self.chunks(encoding))

    def _detect(self, data: bytes) -> str:
        whole = data.rstrip(_HIGH_BYTES)  # the last character may be cut short
        if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            whole = data[:4]
        matches = charset_normalizer.from_bytes(
            data if whole.isascii() else whole,
            cp_isolation=ENCODINGS,
            threshold=float("inf"),  # odd-looking UTF-8 is still UTF-8
            preemptive_behaviour=False,
        )
        found = {name for match in matches for name in match.could_be_from_charset}
        if len(data.translate(None, _HIGH_BYTES)) < 0.7 * len(data) - 10:  # Western text is mostly ASCII
            found.discard("cp1252")
        if not found:
            raise NotText(f"{self.name} is binary, or text that needs --encoding")
        return _named(min(found, key=ENCODINGS.index))

    def _decode(self, decoder: io.IncrementalNewlineDecoder, data: bytes, line: int) -> str:
        try:
            text = decoder.decode(data, final=not data)
        except UnicodeError as error:
            if not data:
                raise TruError(f"{self.name} is truncated: it ends inside a character") from error
            line += data.count(b"\n", 0, getattr(error, "start", 0))
            raise (NotText if b"\0" in data else TruError)(
                f"{self.name}, line {line}: not valid {self.encoding}; name the encoding with --encoding"
            ) from error
        if "\0" in text:
            line += text.count("\n", 0, text.index("\0"))
            raise NotText(f"{self.name} is binary, or text that needs --encoding: line {line} holds a NUL")
        return text


@dataclass(frozen=True)
class Found:
    sources: list[Source]
    skipped: list[Skipped]


def _named(encoding: str) -> str:
    try:
        "".encode(encoding)  # refuses codecs such as base64 as well
        return codecs.lookup(encoding).name
    except (LookupError, ValueError) as error:
        raise TruError(f"unknown encoding {encoding!r}; write it like utf-8 or cp1252") from error


def _decoder(encoding: str) -> io.IncrementalNewlineDecoder:
    return io.IncrementalNewlineDecoder(codecs.getincrementaldecoder(encoding)(), translate=True)


def _copied(name: str, pipe: IO[bytes]) -> Source:
    folder = tempfile.TemporaryDirectory(prefix="tru-")
    path = Path(folder.name, "input")
    with path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return Source(name, path, _copy=folder)


def skipped_notes(skipped: Iterable[Skipped]) -> list[str]:
    """A line for each kind, with examples."""
    kinds: dict[str, list[str]] = {}
    for item in skipped:
        kinds.setdefault(item.reason, []).append(item.name)
    return [
        f"skipped {plural(len(names), kind)}: {', '.join(names[:EXAMPLES])}{', …' * (len(names) > EXAMPLES)}"
        for kind, names in sorted(kinds.items())
    ]


def expand(
    names: Iterable[PathLike], output: PathLike | None = None, selection: Selection | None = None
) -> Found:
    """The files behind some paths, where "-" is standard input. A folder's earlier `output` is left out."""
    sources, skipped = [], []
    earlier = Path(output) if output is not None and os.path.exists(output) else None
    for given in names:
        name, path = os.fspath(given), Path(given)
        if name == "-":
            sources.append(_copied("standard input", sys.stdin.buffer))
        elif not name or not path.exists():
            raise TruError(f"cannot read {name or repr(name)}: no such file or folder")
        elif path.is_dir():
            files, passed = files_below(path, selection or Selection())
            sources += [
                Source(str(f), f, in_folder=True) for f in files if not (earlier and f.samefile(earlier))
            ]
            skipped += passed
        elif path.is_fifo():
            with path.open("rb") as pipe:
                sources.append(_copied(name, pipe))
        else:
            sources.append(Source(name, path))
    return Found(sources, skipped)
