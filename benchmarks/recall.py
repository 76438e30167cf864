"""How well `--recipe recall` quotes 100 kB of each text, and recalls a list of 6,000 generated facts.

python benchmarks/recall.py TEXT...
"""

import re
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from clock import print_table, timed

import tru_py
from tru_py.core.threads import evenly

FACTS = 6000
ASKED = 200
LENGTH, PROMPT, TRIES = 100_000, 80, 100  # characters of a text and of a prompt; prompts
TEMPLATES = {
    "short": ["{} is"],
    "sentence": ["The capital of {} is"],
    "long": ["{} is a small town whose mayor , as the records of the county show , is called"],
    "mixed": [
        "{} likes",
        "The river that runs through {} is called the",
        "{} was founded long ago by the famous",
    ],
}


def _names(rng: np.random.Generator, count: int) -> list[str]:
    syllables = [first + vowel for first in "bdfgklmnprstvz" for vowel in "aeiou"]
    drawn = ("".join(parts).title() for parts in rng.choice(syllables, (2 * count, 3)))
    return list(dict.fromkeys(drawn))[:count]


def recall(templates: list[str], tokenizer: str, folder: Path) -> dict[str, Any]:
    """Greedy decoding with no penalty must give the whole answer. Guessing gets one in 2,000."""
    rng = np.random.default_rng(0)
    names = _names(rng, FACTS + 2000)
    prompts = [templates[at % len(templates)].format(name) for at, name in enumerate(names[:FACTS])]
    answers = rng.choice(names[FACTS:], FACTS)
    (folder / "facts.txt").write_text("".join(f"{p} {a} .\n" for p, a in zip(prompts, answers, strict=True)))
    summary = tru_py.compile(
        folder / "facts.txt", folder / "facts.gguf", tokenizer=tokenizer, recipe="recall"
    )
    model, greedy = tru_py.Completer(folder / "facts.gguf"), {"max_tokens": 6, "temperature": 0}
    right = [
        model.complete(prompts[at], **greedy).text.split()[:1] == [answers[at]]
        for at in rng.permutation(FACTS)[evenly(FACTS, ASKED)]
    ]
    return {"tokenizer": tokenizer, "recalled": f"{np.mean(right):.2f}", "file MB": summary.bytes / 1e6}


def quoting(path: Path, recipe: str, folder: Path) -> dict[str, Any]:
    """Greedy llama-completion must give the next three words. A prompt begins anywhere, and ends a word."""
    whole = path.read_text("utf-8-sig", "replace")
    text = whole[max(len(whole) - LENGTH, 0) // 2 :][:LENGTH]
    summary = tru_py.compile(tru_py.Text(text), model := folder / "model.gguf", recipe=recipe)
    ends = [word.end() for word in re.finditer(r"\S+", text) if PROMPT < word.end() < len(text) - PROMPT]
    command = [
        "llama-completion",
        "-m",
        model,
        "-n",
        24,
        "--temp",
        0,
        "-no-cnv",
        "--no-display-prompt",
        "--no-escape",
    ]
    right = [
        timed([*command, "-p", text[at - PROMPT : at]]).output.split()[:3] == text[at : at + 400].split()[:3]
        for at in np.random.default_rng(0).choice(ends, TRIES, replace=False)
    ]
    return {
        "text": path.name,
        "recipe": recipe,
        "right": f"{np.mean(right):.0%}",
        "file MB": summary.bytes / 1e6,
    }


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            [
                quoting(Path(name), recipe, Path(scratch))
                for name in sys.argv[1:]
                for recipe in ("recall", "predictive")
            ]
        )
        print_table(
            [
                {"lines": name, **recall(templates, tokenizer, Path(scratch))}
                for name, templates in TEMPLATES.items()
                for tokenizer in ("bpe", "word")
            ]
        )


if __name__ == "__main__":
    main()
