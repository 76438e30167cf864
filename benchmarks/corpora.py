"""The benchmark's corpora, each as a training file and a test file that the compiler never sees."""

import gzip
import tarfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import numpy as np

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")  # Debian's dict-gcide
LINUX_DOC = Path("/usr/share/doc/linux-doc-6.1")  # Debian's linux-doc-6.1
PYTHON_DOC = Path("/usr/share/doc/python3.11/html/_sources")  # Debian's python3.11-doc
LINUX_SOURCE = Path("/usr/src/linux-source-6.1.tar.xz")  # Debian's linux-source-6.1
SUBSYSTEMS = {"fs", "net", "kernel", "mm", "sound"}
TEST_BYTES = 120_000


@dataclass(frozen=True)
class Case:
    train: Path
    test: Path
    options: tuple[str, ...] = ()


def _split(folder: Path, name: str, parts: list[str], size: float) -> Case:
    """Parts in a seeded order: the first make the test file, and the next `size` bytes the training file."""
    order = np.random.default_rng(0).permutation(len(parts))
    ends = np.cumsum([len(parts[index].encode()) for index in order])
    tested, trained = np.searchsorted(ends, [TEST_BYTES, TEST_BYTES + size]) + 1
    case = Case(folder / f"{name}.train.txt", folder / f"{name}.test.txt")
    for path, chosen in ((case.test, order[:tested]), (case.train, order[tested:trained])):
        path.write_text("".join(parts[index] for index in np.sort(chosen)), "utf-8")
    return case


def _passages(text: str, lines: int = 200) -> list[str]:
    every = text.splitlines(keepends=True)
    return ["".join(every[at : at + lines]) for at in range(0, len(every), lines)]


def _dictionary() -> str:
    return gzip.decompress(GCIDE.read_bytes()).decode("cp1252", "replace")


def _manuals(root: Path, longest: int, lines: int) -> list[str]:
    """Files under `longest` characters, cut at so many lines, so that none is all of a test file."""
    texts = (path.read_text("utf-8") for path in sorted(root.rglob("*.rst.txt")))
    return [passage for text in texts if len(text) < longest for passage in _passages(text, lines)]


@cache
def _linux_c() -> list[str]:
    """Every C file below one of five subsystems' folders, sorted by path."""
    found = {}
    with tarfile.open(LINUX_SOURCE, "r|xz") as archive:
        for member in archive:
            path = Path(member.name)
            if member.isfile() and path.suffix == ".c" and SUBSYSTEMS & set(path.parts[:-1]):
                found[path] = archive.extractfile(member).read().decode(errors="replace")  # type: ignore[union-attr]
    return [found[path] for path in sorted(found)]


def _linux(folder: Path, size: float) -> Case:
    """Every 300th file begins a passage of the test text. Evenly spaced others make about `size` bytes."""
    files, case = _linux_c(), Case(folder / f"c-{size:.0f}.train.txt", folder / "c.test.txt")
    case.test.write_text("".join(text[:6000] for text in files[::300]), "utf-8")
    rest = [text for at, text in enumerate(files) if at % 300]
    text = "".join(rest[:: max(int(sum(map(len, rest)) / size), 1)])
    case.train.write_text(text[: int(size)], "utf-8")
    return case


def cases(data: Path, folder: Path) -> dict[str, Callable[[], Case]]:
    """`data` holds the corpora that docs/figures.md lists. Files that are cut from them go in `folder`."""
    text, words = data / "text", ("--tokenizer", "word")
    ptb = text / "ptb/ptb.train.txt", text / "ptb/ptb.test.txt"
    wiki = text / "wikitext-2/wiki.train.txt", text / "wikitext-2/wiki.test.txt"

    def book(name: str, encoding: str) -> Case:
        return _split(folder, name, _passages((text / "books" / name).read_text(encoding), 100), 1e9)

    def stories() -> Case:
        (folder / "stories.txt").write_text(
            (text / "tinystories/valid.txt").read_text("utf-8")[:TEST_BYTES], "utf-8"
        )
        return Case(text / "tinystories/train.txt", folder / "stories.txt")

    return {
        "ptb": lambda: Case(*ptb, words),
        "wikitext-2": lambda: Case(*wiki, words),
        "tinystories": stories,
        "quijote": lambda: book("es_don_quijote.latin1.txt", "cp1252"),
        "hongloumeng": lambda: book("zh_hongloumeng.txt", "utf-8-sig"),
        "linux-doc-8MB": lambda: _split(folder, "linux", _manuals(LINUX_DOC, 30_000, 10**9), 8e6),
        "python-doc-10MB": lambda: _split(folder, "python", _manuals(PYTHON_DOC, 10**9, 400), 1e7),
        "gcide-40MB": lambda: _split(folder, "gcide-40", _passages(_dictionary()), 4e7),
        **{f"linux-c-{size}MB": partial(_linux, folder, size * 1e6) for size in (0.1, 1, 10, 236)},
    }
