"""The files behind the paths that a user names, and the account of which were read."""

import codecs
import os
import re
import shutil
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO, Any, TypeVar

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.input import Input
from tru_py.core.wording import first_few, plural
from tru_py.reading.request import Reading
from tru_py.reading.sources.folders import IGNORED, files_below
from tru_py.reading.sources.source import Source, Unusable

Result = TypeVar("Result")

SMALL_PART = 0.1  # of the bytes: to have read less than this is to have missed the point
_OF_DATA = re.compile(r"\.(pdf|docx?|odt|epub|xlsx?|ods|zip|7z|tar|tgz|sqlite|db|pkl|npz|orc|avro)")
_METADATA = re.compile(r"(?i)(readme|licen[cs]e|citation|dataset_\w+|state|meta|ent|nodes|vertices)(\..*)?")


def is_metadata(source: Source) -> bool:
    """Whether a folder's file has the name of one that describes a data set."""
    return source.in_folder and bool(_METADATA.fullmatch(source.path.name))


@dataclass
class Found:
    sources: list[Source] = field(default_factory=list)
    objects: list[Any] = field(default_factory=list)  # graphs, matrices and data frames
    skipped: dict[str, str] = field(default_factory=dict)
    missed: list[tuple[int, str]] = field(default_factory=list)  # skipped files of data: bytes, and why

    def skip(self, source: Source, error: Unusable) -> None:
        self.skipped[source.name] = error.reason
        if error.reason not in ("binary file", "empty file") or _OF_DATA.fullmatch(source.suffix):
            self.missed.append((source.size, str(error)))

    def kept(self) -> list[Source]:
        return [source for source in self.sources if not (source.in_folder and source.name in self.skipped)]

    def each(self, read: Callable[[Source], Result]) -> list[Result]:
        """`read` of each file that it can use. They must not be a small part of the data."""
        results = []
        for source in self.kept():
            try:
                results.append(read(source))
            except Unusable as error:
                if not source.in_folder:
                    raise
                self.skip(source, error)
        kept, missed = self.kept(), sum(size for size, _ in self.missed)
        share = 1 if all(map(is_metadata, kept)) else SMALL_PART
        if len(kept) <= len(self.missed) and sum(source.size for source in kept) < share * missed:
            raise TruError(f"{max(self.missed)[1]}. That is most of the input; --exclude leaves it out")
        return results

    def skipped_notes(self) -> list[str]:
        kinds: dict[str, list[str]] = {}
        for name, reason in self.skipped.items():
            kinds.setdefault(reason, []).append(name)
        return [f"skipped {plural(len(own), kind)}: {first_few(own)}" for kind, own in sorted(kinds.items())]

    def accounted(self, read: Input) -> Input:
        """`read`, with the files that went into it and those that did not."""
        kept = sorted(self.kept(), key=lambda source: -source.size)
        encodings = Counter(source.encoding or "utf-8" for source in kept).most_common()
        notes = [", ".join(f"{plural(count, 'file')} in {name}" for name, count in encodings), *read.notes]
        if len(kept) + len(self.skipped) > 1:
            notes.append(f"largest: {first_few([f'{s.name} ({s.size:,} bytes)' for s in kept[:4]])}")
        notes, files = [*filter(None, notes), *self.skipped_notes()], {s.name: s.size for s in kept}
        return replace(read, notes=tuple(notes), files=files, skipped=dict(sorted(self.skipped.items())))


def codec(encoding: str | None) -> str | None:
    if not encoding:
        return None
    try:
        "".encode(encoding)  # refuses codecs such as base64 as well
        return codecs.lookup(encoding).name
    except (LookupError, ValueError) as error:
        raise TruError(f"unknown encoding {encoding!r}; write it like utf-8 or cp1252") from error


def _copied(name: str, pipe: IO[bytes], encoding: str | None) -> Source:
    folder = tempfile.TemporaryDirectory(prefix="tru-")
    path = Path(folder.name, "input")
    with path.open("wb") as copy:
        shutil.copyfileobj(pipe, copy)
    return Source(name, path, encoding, copy=folder)


def expand(inputs: Iterable[Any], reading: Reading, output: PathLike | None = None) -> Found:
    """The path "-" is standard input. A folder's earlier `output` is left out."""
    found, encoding = Found(), codec(reading.encoding)
    earlier = Path(output) if output is not None and os.path.exists(output) else None
    for given in inputs:
        if not isinstance(given, str | os.PathLike):
            found.objects.append(given)
        elif (name := os.fspath(given)) == "-":
            found.sources.append(_copied("standard input", sys.stdin.buffer, encoding))
        elif not os.path.exists(name) and ("\n" in name or name.count(" ") > 2):
            advice = "in Python, text goes in a tru_py.Text"
            raise TruError(f"cannot read {name[:200]!r}: no such file or folder; {advice}")
        elif not name or not (path := Path(name)).exists():
            raise TruError(f"cannot read {name or repr(name)}: no such file or folder")
        elif path.is_dir():
            files, skipped = files_below(path, reading)
            files = [file for file in files if not (earlier and file.samefile(earlier))]
            found.sources += [Source(str(file), file, encoding, in_folder=True) for file in files]
            found.skipped |= skipped
        elif path.is_fifo():
            with path.open("rb") as pipe:
                found.sources.append(_copied(name, pipe, encoding))
        else:
            found.sources.append(Source(name, path, encoding))
    for source in found.sources:  # a file may be skipped in its folder, and named as well
        found.skipped.pop(source.name, None)
    if not found.sources and not found.objects and IGNORED in found.skipped.values():
        advice = "name the files, or pass --no-ignore, to read those that git ignores"
        raise TruError(f"there is nothing to read ({'; '.join(found.skipped_notes())}); {advice}")
    return found
