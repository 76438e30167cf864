"""Small corpora with something to learn, and presets that train in a moment."""

import json
from dataclasses import replace

import numpy as np

from tru_py.training import plans, settings
from tru_py.training.settings import Preset, Settings, Shape

SHAPE = Shape(width=32, blocks=2, heads=2, units=64, context=32)


def shrink_presets(monkeypatch):
    monkeypatch.setitem(settings.PRESETS, "small", Preset(SHAPE, Settings(batch=8, rate=1e-2, dropout=0.1)))
    monkeypatch.setattr(plans, "TOWER", replace(settings.TOWER, shape=SHAPE))


def write_story(path, seed, lines=400):
    """Each line ends in a word that its first word decides, from further back than a memory reaches."""
    random = np.random.default_rng(seed)
    rows = [(random.integers(8), " ".join(f"w{w}" for w in random.integers(6, size=4))) for _ in range(lines)]
    path.write_text("".join(f"open{key} {middle} close{key}\n" for key, middle in rows))
    return path


def write_questions(path, seed, count=300):
    """The answer is the number that a question repeats. The words between cannot be predicted."""
    random = np.random.default_rng(seed)
    with path.open("w") as file:
        for number in random.integers(1, 5, count):
            question = " ".join(f"w{word} {number}" for word in random.integers(30, size=5))
            print(json.dumps({"question": question, "answer": f"so\n#### {number}"}), file=file)
    return path
