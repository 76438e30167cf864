"""Two jobs for `tru score`, beside KenLM on the same tokens: planted lines in a log, and documents by domain.

python benchmarks/scoring_jobs.py
"""

import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from clock import print_table
from corpora import LINUX_DOC, PYTHON_DOC
from kenlm_peer import LMPLZ

import tru_py
from tru_py.core.aliases import Array
from tru_py.metrics.ranking import auc
from tru_py.tokenizing.tokenizer import tokenizer_for

LOG = Path("/var/log/dpkg.log")  # Debian's own
PLANTED = 60
PASSAGE = 1000  # characters


def by_tru(model: Path, texts: list[str], static: bool = False) -> list[Array]:
    found = tru_py.Scorer(model, static=static).score_each(texts, tokens=True)
    return [np.array([token.log_probability for token in one.by_token or ()]) for one in found]


def in_context(model: Path, lines: list[str]) -> list[Array]:
    tokens = tru_py.Scorer(model).score("\n".join(lines), tokens=True).by_token or ()
    firsts = np.searchsorted([token.offset for token in tokens], np.cumsum([len(line) + 1 for line in lines]))
    return np.split(np.array([token.log_probability for token in tokens]), firsts[:-1])


def by_kenlm(model: Path, training: list[str], texts: list[str]) -> list[Array]:
    tokenizer, arpa = tokenizer_for(tru_py.load(model).vocabulary), model.with_suffix(".arpa")
    trained, asked = (
        "".join(" ".join(map(str, tokenizer.encode(text + "\n"))) + "\n" for text in own)
        for own in (training, texts)
    )
    options: dict[str, Any] = {"text": True, "capture_output": True, "check": True}
    subprocess.run([*LMPLZ, "-T", model.parent, "--arpa", arpa], input=trained, **options)
    lines = subprocess.run(["query", arpa], input=asked, **options).stdout.splitlines()[: len(texts)]
    return [
        np.log(10) * np.array([float(word.split()[-1]) for word in line.split("\t")[:-2]]) for line in lines
    ]


def row(name: str, oddness: Array, wanted: Array) -> dict[str, str]:
    first = np.argsort(-oddness, kind="stable")[: wanted.sum()]
    return {
        "": name,
        "AUC": f"{auc(oddness[wanted], oddness[~wanted]):.3f}",
        "precision": f"{wanted[first].mean():.2f}",
    }


def planted_lines(folder: Path) -> None:
    """A planted line is a real one with a word dropped, two words swapped, or a word of another line."""
    rng = np.random.default_rng(0)
    lines = [line.split(" ", 2)[2] for line in LOG.read_text().splitlines()]  # without their times
    earlier, later = lines[: len(lines) * 4 // 5], lines[len(lines) * 4 // 5 :]
    wanted = np.isin(np.arange(len(later)), rng.choice(len(later), PLANTED, replace=False))
    for count, at in enumerate(np.flatnonzero(wanted)):
        words = later[at].split()
        place, other = rng.integers(len(words) - 1), str(rng.choice(rng.choice(earlier).split()))
        words[place : place + 2] = (
            [words[place + 1]],
            words[place : place + 2][::-1],
            [words[place], other, words[place + 1]],
        )[count % 3]
        later[at] = " ".join(words)
    tru_py.compile(tru_py.Text("\n".join(earlier)), model := folder / "log.gguf")
    scorers = {
        "tru": in_context(model, later),
        "tru --lines": by_tru(model, later),
        "KenLM": by_kenlm(model, earlier, later),
    }
    print(f"{len(earlier):,} earlier lines; {PLANTED} planted among {len(later):,}")
    print_table(
        [
            row(f"{name}, {label}", -np.array(list(map(measure, found))), wanted)
            for name, found in scorers.items()
            for label, measure in (("perplexity", np.mean), ("worst token", np.min))
        ]
    )


def _passages(files: list[Path], count: int, rng: np.random.Generator) -> list[str]:
    texts = [text for path in files if len(text := path.read_text("utf-8")) > 2 * PASSAGE]
    return [
        text[(at := rng.integers(len(text) - PASSAGE)) : at + PASSAGE]
        for text in (texts[at] for at in rng.integers(len(texts), size=count))
    ]


def domains(folder: Path) -> None:
    """Passages on Linux's networking, among its other manuals and Python's. No file is on both sides."""
    rng, files = (
        np.random.default_rng(0),
        sorted([*LINUX_DOC.rglob("*.rst.txt"), *PYTHON_DOC.rglob("*.rst.txt")]),
    )
    files = [path for path in files if "translations" not in path.parts]
    inside, outside = (
        [path for path in files if ("networking" in path.parts) == side] for side in (True, False)
    )
    pool = _passages(inside[1::2], 100, rng) + _passages(outside[1::2], 900, rng)
    found: dict[str, list[Array]] = {}
    for sample in ([path.read_text("utf-8") for path in inside[::2]], _passages(outside[::2], 700, rng)):
        tru_py.compile(tru_py.Text(sample), model := folder / "domain.gguf")
        scorers = {
            "tru": by_tru(model, pool),
            "tru --static": by_tru(model, pool, True),
            "KenLM": by_kenlm(model, sample, pool),
        }
        for name, own in scorers.items():
            found.setdefault(name, []).append(np.array(list(map(np.sum, own))))
    wanted = np.arange(len(pool)) < 100
    print_table([row(name, own - general, wanted) for name, (own, general) in found.items()])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        planted_lines(Path(scratch))
        domains(Path(scratch))
