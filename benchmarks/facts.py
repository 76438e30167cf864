"""Recall of a list of 6,000 generated facts, by the length of its lines.

python benchmarks/facts.py
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from clock import print_table

import tru_py
from tru_py.core.threads import evenly
from tru_py.storage.llama import load

FACTS = 6000
ASKED = 200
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
    summary = tru_py.compile(folder / "facts.txt", folder / "facts.gguf", tokenizer=tokenizer)
    model, greedy = load(folder / "facts.gguf"), {"max_tokens": 6, "temperature": 0, "repeat_penalty": 1}
    right = [
        tru_py.generate(model, prompts[at], **greedy).text.split()[:1] == [answers[at]]
        for at in rng.permutation(FACTS)[evenly(FACTS, ASKED)]
    ]
    return {"tokenizer": tokenizer, "recalled": f"{np.mean(right):.2f}", "file MB": summary.bytes / 1e6}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch:
        print_table(
            [
                {"lines": name, **recall(templates, tokenizer, Path(scratch))}
                for name, templates in TEMPLATES.items()
                for tokenizer in ("bpe", "word")
            ]
        )


if __name__ == "__main__":
    main()
