"""How much default samples from llama.cpp repeat themselves, beside real passages of the same length.

python benchmarks/loops.py TEXT...
"""

import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from clock import print_table, timed

import tru_py

SAMPLES = 12
TOKENS = 600
STRETCH = 20  # characters


def repeated(text: str) -> float:
    """The share of stretches that occurred earlier in the text."""
    text = " ".join(text.split())
    stretches = [text[at : at + STRETCH] for at in range(max(len(text) - STRETCH, 1))]
    return 1 - len(set(stretches)) / len(stretches)


def loops(model: Path, corpus: str, *options: Any) -> dict[str, str]:
    command = [
        "llama-completion",
        "-m",
        model,
        "-p",
        "The",
        "-n",
        TOKENS,
        "-no-cnv",
        "--ignore-eos",
        *options,
    ]
    samples = [timed([*command, "-s", seed]).output for seed in range(SAMPLES)]
    shares, length = list(map(repeated, samples)), sum(map(len, samples)) // SAMPLES
    real = [repeated(corpus[at : at + length]) for at in range(0, len(corpus) - length, length)]
    figures = {"mean": np.mean(shares), "worst sample": max(shares), "real text": np.mean(real)}
    return {name: f"{share:.1%}" for name, share in figures.items()}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        model, rows = Path(scratch) / "model.gguf", []
        for path in map(Path, sys.argv[1:]):
            tru_py.compile(path, model)
            rows.append({"corpus": path.name, **loops(model, path.read_text("utf-8"))})
        print_table(rows)


if __name__ == "__main__":
    main()
