"""`tru eval ct0`: the published solar probes, on files that the real pipeline wrote."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from tru_py.compiler import compile_input
from tru_py.core.corpus import Corpus
from tru_py.core.input import Input
from tru_py.core.model import Model
from tru_py.core.options import Options
from tru_py.core.threads import serial_blas
from tru_py.evaluation import solar_scores as scoring
from tru_py.evaluation.solar import seen_facts, solar_corpus
from tru_py.evaluation.solar_scores import Predictor, Ranked
from tru_py.passes.ct0.ingest import adjacent_pairs, ingest, within_lines
from tru_py.passes.ct0.padding import pad
from tru_py.passes.ct0.recipe import WIDTH, Variant, factorise, stack
from tru_py.passes.ct0.rope import back_mass
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.storage.container import write_container
from tru_py.storage.llama import encode, load
from tru_py.tokenizing.tokenizer import tokenizer_for

UNROTATED = "ct0, no RoPE"
# Upstream's figures, as it gives them. It measured those with a star before it had the retrieval head.
PUBLISHED = {
    "bigram": {"amb2": "0.737", "other": "0.381"},
    "1-hop embedding": {"amb2": "0.764", "other": "0.350"},
    "2-hop embedding": {"amb2": "0.724", "other": "0.486"},
    "ct0": {"amb2": "0.716-0.724", "other": "0.543", "back_mass": "about 1.0"},
    "ct0, no score gain": {"back_mass": "0.5"},
    "ct0, θ = 1e4": {"back_mass": "0.25*"},
    UNROTATED: {"back_mass": "0.59*"},
}
_COMPILES = {
    "ct0": Options(recipe="ct0"),
    "ct0, Clifford attention": Options(recipe="ct0", attention="clifford"),
    "predictive": Options(),
}
_ABLATIONS = {
    "ct0, symmetric projection": Variant(directed=False),
    "ct0, no score gain": Variant(score_gain=False),
    "ct0, θ = 1e4": Variant(theta=1e4),
    UNROTATED: Variant(),
    "ct0, walk length 1 only": Variant(long_walks=False),
}


@dataclass(frozen=True)
class Row:
    model: str
    amb2: Ranked
    other: Ranked
    back_mass: float | None  # at amb2's positions; None without attention
    link_back_mass: float | None  # on the links of the first 500 compiled sentences
    seen_facts: float
    published: dict[str, str]


@dataclass(frozen=True)
class SolarResult:
    sentences: int
    held_out: int
    facts: int
    rows: tuple[Row, ...]


def _written(read: Input, path: Path) -> Iterator[str]:
    """Write each model to `path` in turn, and give its name."""
    corpus = read.data
    assert isinstance(corpus, Corpus)
    graph, vocabulary = (
        ingest(within_lines(adjacent_pairs(corpus), corpus)),
        corpus.vocabulary.with_start(False),
    )
    made = factorise(graph, vocabulary, WIDTH)
    embeddings = {"1-hop embedding": factorise(graph, vocabulary, WIDTH, two_hop=0), "2-hop embedding": made}
    for name, embedding in embeddings.items():
        write_container(encode(pad(embedding.alone)), path)
        yield name
    for name, options in _COMPILES.items():
        compile_input(read, path, options)
        yield name
    for name, variant in _ABLATIONS.items():
        write_container(encode(pad(stack(made, variant).model)), path)
        yield name


def evaluate_ct0() -> SolarResult:
    """Generate the solar corpus, compile it, and score each written file with the f64 forward."""
    sentences, held_out = solar_corpus()
    words, facts = sorted({word for sentence in sentences for word in sentence}), seen_facts(sentences)
    ambiguous, others = scoring.questions(held_out, True), scoring.questions(held_out, False)
    links = [pair for sentence in sentences[:500] for pair in pairwise(sentence)]

    def row(name: str, predict: Predictor, masses: tuple[float | None, ...] = (None, None)) -> Row:
        amb2, other = (scoring.ranked(predict, phrases, words) for phrases in (ambiguous, others))
        return Row(
            name,
            amb2,
            other,
            masses[0],
            masses[1],
            scoring.fact_score(predict, facts, words),
            PUBLISHED.get(name, {}),
        )

    def model_row(name: str, model: Model) -> Row:
        rotation, tokenizer = name != UNROTATED, tokenizer_for(model.vocabulary)
        predict = scoring.predictor(model, words, rotation)
        if not model.anatomy.heads:
            return row(name, predict)
        masses = (
            back_mass(model, np.array([tokenizer.prompt(" ".join(pair)) for pair in pairs]), rotation)
            for pairs in ([phrase[:-1] for phrase in ambiguous], links)
        )
        return row(name, predict, tuple(masses))

    rows = [
        row("unigram", scoring.unigram(sentences, words)),
        row("bigram", scoring.bigram(sentences, words)),
    ]
    with TemporaryDirectory(ignore_cleanup_errors=True) as folder, serial_blas():
        text, path = Path(folder, "solar.txt"), Path(folder, "solar.gguf")
        text.write_text("".join(" ".join(sentence) + "\n" for sentence in sentences), encoding="utf-8")
        read = read_input([text], Reading(tokenizer="word"))
        rows += [model_row(name, load(path)) for name in _written(read, path)]
    return SolarResult(len(sentences), len(held_out), len(facts), tuple(rows))
