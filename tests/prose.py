"""Generated stories, and small model files around their vocabularies."""

import json
import random

import numpy as np
from models import random_model

from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.storage.container import write_container
from tru_py.storage.llama import encode
from tru_py.tokenizing.tokenizer import tokenizer_for

NAMES = ["Ada", "Björn", "Chen", "Dara", "Émile", "Farah", "Gus", "Hana", "Ivo", "Zoë"]
THINGS = ["kite", "lantern", "map", "violin", "kettle", "ladder", "compass", "basket", "drum", "letter"]
PLACES = ["harbour", "market", "orchard", "library", "station", "bridge", "café", "mill"]
SENTENCES = [
    "{name} carried the {thing} to the {place}.",
    "At the {place}, {other} asked about the {thing}.",
    "The {thing} cost {number} coins, so {name} went home.",
    "“Where is my {thing}?” said {name}.",
    "{other} didn't know, and walked on to the {place}.",
    "Then {name} and {other} mended the {thing} together.",
]


def stories(count, seed=0):
    rng = random.Random(seed)

    def story():
        cast = {"name": rng.choice(NAMES), "other": rng.choice(NAMES), "thing": rng.choice(THINGS)}
        lines = [
            rng.choice(SENTENCES).format(place=rng.choice(PLACES), number=rng.randrange(200), **cast)
            for _ in range(rng.randrange(4, 9))
        ]
        return " ".join(lines[:3]) + "\n" + " ".join(lines[3:]) + "\n"

    return [story() for _ in range(count)]


def prose(count, seed=0):
    return "<|endoftext|>\n".join(stories(count, seed))


def saved(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def read(*paths, **options):
    return read_input(list(paths), Reading(**options))


def documents(read):
    ids, vocabulary = read.data.ids, read.data.vocabulary
    assert ids[-1] == vocabulary.end
    parts = np.split(ids, np.flatnonzero(ids == vocabulary.end)[:-1] + 1)
    return [tokenizer_for(vocabulary).decode(part) for part in parts]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def random_file(path, vocabulary):
    write_container(encode(random_model(vocabulary)), path)
    return path
