"""Scoring speed beside llama-perplexity and KenLM, and accuracy at telling a sentence from a corrupted copy.

Usage: python benchmarks/scoring.py TRAIN TEST
Both files hold a sentence a line, with spaces between words, as Penn Treebank's do. It needs KenLM's lmplz
and query, and uses build_binary if that is there. Times include loading the model.
"""

import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import numpy as np
from clock import TRU, print_table, timed
from kenlm_peer import LMPLZ, renamed

import tru_py
from tru_py.runtime.installed import program, threads

Corruption = Callable[
    [list[str], int, str], list[str]
]  # of the words, a place, and a word drawn from the text
CORRUPTIONS: dict[str, Corruption] = {
    "two neighbours swapped": lambda words, at, _: [*words[:at], words[at + 1], words[at], *words[at + 2 :]],
    "a word replaced": lambda words, at, drawn: [*words[:at], drawn, *words[at + 1 :]],
}


def pairs(test: Path, corrupt: Corruption) -> list[tuple[str, str]]:
    """Each sentence beside a copy of the same length that differs from it."""
    sentences = [line.split() for line in test.read_text("utf-8").splitlines()]
    rng, words = random.Random(0), [word for sentence in sentences for word in sentence]
    both = [(s, corrupt(s, rng.randrange(len(s) - 1), rng.choice(words))) for s in sentences if len(s) > 1]
    return [(" ".join(true), " ".join(false)) for true, false in both if true != false]


def build_kenlm(train: Path, folder: Path) -> Path:
    (text := folder / "train.txt").write_bytes(renamed(train.read_bytes()))
    timed([*LMPLZ, "-T", folder, "--text", text, "--arpa", arpa := folder / "kenlm.arpa"])
    if not shutil.which("build_binary"):
        return arpa
    timed(["build_binary", arpa, binary := folder / "kenlm.binary"])
    return binary


def query(kenlm: Path, text: Path) -> list[str | Path]:
    (given := kenlm.with_name("query.txt")).write_bytes(renamed(text.read_bytes()))
    return ["sh", "-c", 'exec query -v sentence "$0" <"$1"', kenlm, given]


def accuracy(scores: list[float]) -> str:
    """Of scores that alternate between true and false. A tie counts half."""
    true, false = np.reshape(scores, (-1, 2)).T
    return f"{np.mean((1 + np.sign(true - false)) / 2):.1%}"


def main(train: Path, test: Path, folder: Path) -> None:
    tru_py.compile(train, model := folder / "model.gguf", tokenizer="word")
    kenlm = build_kenlm(train, folder)
    tru_py.Scorer(model).score("a")  # so that no timed run compiles a kernel
    (longer := folder / "longer.txt").write_bytes(4 * test.read_bytes())
    commands = {
        "llama-perplexity": [
            program("llama-perplexity"),
            "-m",
            model,
            "-f",
            test,
            "-c",
            512,
            "-t",
            threads(),
        ],
        "tru score": [TRU, "score", model, test],
        "tru score --lines": [TRU, "score", model, test, "--lines"],
        "tru score --lines, on four copies": [TRU, "score", model, longer, "--lines"],
        "tru eval text": [TRU, "eval", "text", model, test],
        f"KenLM's query, on its {kenlm.suffix[1:]} file": query(kenlm, test),
    }
    runs = {name: timed(command) for name, command in commands.items()}
    print_table(
        [{"Command": n, "Seconds": r.seconds, "Peak MB": r.peak_bytes // 10**6} for n, r in runs.items()]
    )

    rows = []
    for name, corrupt in CORRUPTIONS.items():
        lines = [line for pair in pairs(test, corrupt) for line in pair]
        (text := folder / "pairs.txt").write_text("\n".join(lines) + "\n", "utf-8")
        printed = timed([TRU, "score", model, text, "--lines", "--json"]).output.splitlines()
        ours = [json.loads(line)["log_probability"] for line in printed]
        theirs = [
            float(line.split()[1]) for line in timed(query(kenlm, text)).output.splitlines()[: len(lines)]
        ]
        rows.append(
            {"Corruption": name, "Pairs": len(lines) // 2, "tru": accuracy(ours), "KenLM": accuracy(theirs)}
        )
    print_table(rows)


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), Path(scratch))
