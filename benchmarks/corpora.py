"""The benchmark's corpora, each as a training file and a test file that the compiler never sees."""

import gzip
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

GCIDE = Path("/usr/share/dictd/gcide.dict.dz")  # Debian's dict-gcide
LINUX_DOC = Path("/usr/share/doc/linux-doc-6.1")  # Debian's linux-doc-6.1
TEST_BYTES = 120_000


@dataclass(frozen=True)
class Case:
    train: Path
    test: Path | None  # None for generated text, whose perplexity says nothing
    options: tuple[str, ...] = ()


def _split(folder: Path, name: str, parts: list[str], size: float) -> Case:
    """Parts in a seeded order: the first make the test file, and the next `size` bytes the training file."""
    order = np.random.default_rng(0).permutation(len(parts))
    ends = np.cumsum([len(parts[index].encode()) for index in order])
    tested, trained = np.searchsorted(ends, [TEST_BYTES, TEST_BYTES + size]) + 1
    case = Case(folder / f"{name}.train.txt", folder / f"{name}.test.txt")
    for path, chosen in ((case.test, order[:tested]), (case.train, order[tested:trained])):
        Path(str(path)).write_text("".join(parts[index] for index in np.sort(chosen)), "utf-8")
    return case


def _passages(text: str, lines: int = 200) -> list[str]:
    every = text.splitlines(keepends=True)
    return ["".join(every[at : at + lines]) for at in range(0, len(every), lines)]


def _dictionary() -> str:
    return gzip.decompress(GCIDE.read_bytes()).decode("cp1252", "replace")


def _manuals() -> list[str]:
    """Whole files, less the few so long that one would be all of a test file."""
    texts = [path.read_text("utf-8") for path in sorted(LINUX_DOC.rglob("*.rst.txt"))]
    return [text for text in texts if len(text) < 30_000]


def generate(source: str, path: Path, size: float) -> Case:
    """Text whose distinct n-grams keep growing, from many walks over the words of `source`.

    A walk reads on, or jumps to another use of its word, or to anywhere. One word in 200 is newly coined.
    """
    spellings, ids = np.unique(np.array(re.findall(r"\S{1,24}\s{0,8}", source), "T"), return_inverse=True)
    words = spellings.astype(object)
    uses, counts = np.argsort(ids, kind="stable"), np.bincount(ids)
    firsts, rng = np.cumsum(counts) - counts, np.random.default_rng(0)
    with path.open("wb") as file:
        while file.tell() < size:
            at, steps = rng.integers(len(ids), size=2000), []
            for _ in range(500):
                draw, word = rng.random(len(at)), ids[at]
                at = np.where(draw < 0.3, uses[firsts[word] + rng.integers(counts[word])], at)
                at = (np.where(draw < 0.03, rng.integers(len(ids), size=len(at)), at) + 1) % len(ids)
                steps.append(ids[at])
            text = words[np.transpose(steps).ravel()]
            coined = np.flatnonzero(rng.random(len(text)) < 0.005)
            text[coined] = [
                word.strip()[:4] + word[::-1].strip()[:3] + str(rng.integers(99)) + " "
                for word in text[coined]
            ]
            file.write("".join(text).encode())
    return Case(path, None)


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
        "ptb-24MB": lambda: Case(*ptb, (*words, "--size", "24MB")),
        "wikitext-2": lambda: Case(*wiki, words),
        "tinystories": stories,
        "quijote": lambda: book("es_don_quijote.latin1.txt", "cp1252"),
        "hongloumeng": lambda: book("zh_hongloumeng.txt", "utf-8-sig"),
        "linux-doc-8MB": lambda: _split(folder, "linux", _manuals(), 8e6),
        "gcide-4MB": lambda: _split(folder, "gcide-4", _passages(_dictionary()), 4e6),
        "gcide-40MB": lambda: _split(folder, "gcide-40", _passages(_dictionary()), 4e7),
        "generated-400MB": lambda: generate(
            _dictionary() + "".join(_manuals()), folder / "generated.txt", 4e8
        ),
    }
