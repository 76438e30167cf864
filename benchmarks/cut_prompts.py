"""Prompts that end inside a word: how often the greedy ending makes a word of the corpus, and the right one.

python benchmarks/cut_prompts.py TEXT...
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
from clock import print_table

import tru_py

ASKED, PROMPT = 300, 300  # cuts, and the characters before each
LETTERS = r"[^\W\d_]"


def rows(path: Path) -> list[dict[str, str]]:
    """The middle twentieth of the text is held out."""
    text = path.read_text("utf-8")
    start, stop = len(text) * 19 // 40, len(text) * 21 // 40
    known = text[:start] + text[stop:]
    words = Counter(re.findall(f"{LETTERS}+", known))
    with tempfile.TemporaryDirectory() as scratch:
        completer = tru_py.Completer(tru_py.compile(tru_py.Text(known), Path(scratch, "model.gguf")).output)

    def by_model(stem: str, at: int) -> str:
        said = completer.complete(text[at - PROMPT : at], max_tokens=8, temperature=0, repeat_penalty=1).text
        return stem + re.match(f"{LETTERS}*", said)[0]

    def by_counts(stem: str, at: int) -> str:
        return next((word for word, _ in words.most_common() if word.startswith(stem)), stem)

    whole = re.compile(f"{LETTERS}+").finditer(text, start, stop)
    cuts = [(word[0], at, word.start() + at) for word in whole for at in range(1, len(word[0]))]
    asked, found = [cuts[at] for at in np.random.default_rng(0).choice(len(cuts), ASKED, replace=False)], []
    for name, finish in (("tru", by_model), ("the commonest word that begins so", by_counts)):
        said = [(finish(word[:length], at), word) for word, length, at in asked]
        real, right = np.mean([(guess in words, guess == word) for guess, word in said], axis=0)
        found.append({"corpus": path.name, "by": name, "a word": f"{real:.0%}", "the word": f"{right:.0%}"})
    return found


if __name__ == "__main__":
    print_table([row for name in sys.argv[1:] for row in rows(Path(name))])
