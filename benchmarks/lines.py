"""Completing lines of a Python package's held-out files, beside copying what followed the longest suffix.

python benchmarks/lines.py PACKAGE_FOLDER
"""

import re
import sys
import tempfile
from pathlib import Path

import numpy as np
from clock import print_table

import tru_py
from tru_py.storage.llama import load

ASKED = 100
PROMPT = 2500  # characters
CUTS = {
    "at the line's start": lambda line: 0,
    "after its first word": lambda line: re.match(r"\s*\S+", line).end(),
    "at its middle character": lambda line: len(line) // 2,
}


def suffix_copy(known: str, prompt: str) -> str:
    """The rest of the line after the latest earlier use of the prompt's longest ending."""
    text, found = known + prompt, ""
    for length in range(1, 200):
        if (at := text.rfind(prompt[-length:], 0, len(text) - 1)) < 0:
            break
        found = text[at + length : at + length + 200]
    return found.split("\n")[0]


def main() -> None:
    files = [path.read_text("utf-8") for path in sorted(Path(sys.argv[1]).rglob("*.py"))]
    known, held = "".join(text for at, text in enumerate(files) if at % 6), files[::6]
    lines = [
        (text, line) for text in held for line in re.finditer(r"(?m)^ *\S+ +\S.*$", text) if line.start()
    ]
    asked = [lines[at] for at in np.random.default_rng(0).choice(len(lines), ASKED, replace=False)]
    with tempfile.TemporaryDirectory() as scratch:
        (Path(scratch) / "known.txt").write_text(known, "utf-8")
        tru_py.compile(Path(scratch) / "known.txt", Path(scratch) / "model.gguf")
        model = load(Path(scratch) / "model.gguf")

    def by_model(prompt: str) -> str:
        said = ""
        for piece in tru_py.Stream(model, prompt, max_tokens=40, temperature=0, repeat_penalty=1):
            if "\n" in (said := said + piece):
                break
        return said.split("\n")[0]

    rows = []
    for name, complete in (("tru", by_model), ("suffix copy", lambda prompt: suffix_copy(known, prompt))):
        rows.append({f"right of {ASKED}": name})
        for cut, place in CUTS.items():
            cuts = [(text, line.start() + place(line[0]), line.end()) for text, line in asked]
            rows[-1][cut] = sum(complete(text[:at][-PROMPT:]) == text[at:end] for text, at, end in cuts)
    print_table(rows)


if __name__ == "__main__":
    main()
