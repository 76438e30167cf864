"""`tru eval walks`: the next node of held-out walks, through the full forward and by simpler models."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from tru_py.core.aliases import Array, PathLike
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.input import Input
from tru_py.core.links import Links
from tru_py.core.options import Options, parse_size
from tru_py.core.progress import stage
from tru_py.core.vocabulary import END, FIRST_WORD, UNKNOWN
from tru_py.evaluation.walk_counts import WalkCounts
from tru_py.evaluation.written import written_model
from tru_py.metrics.ranking import Estimate, bootstrap
from tru_py.metrics.walks import FULL, MAX_LOSS, known_steps, step_outcomes
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.outputs import GGUF, check_output
from tru_py.tokenizing.nodes import walks_input
from tru_py.tokenizing.words import node_names

SAMPLED_STEPS = 8  # of a walk that is drawn from links
MAX_SAMPLED = 100_000  # such walks


@dataclass(frozen=True)
class WalkEvaluation:
    """`rows` maps each model to its mrr and perplexity, given that the walk goes on to a known node."""

    sampled: bool  # whether the walks were drawn from links
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    rows: Mapping[str, Mapping[str, Estimate]]


def sample_walks(links: Links, rng: np.random.Generator) -> Array:
    """A stream of walks that follow links in proportion to their weights, and stop where none leads on."""
    graph = links.summed()
    degrees = np.diff(graph.indptr)
    running = np.cumsum(graph.data / np.repeat(graph.sum(axis=1), degrees))  # row r spans one unit
    floors = np.cumsum(degrees > 0) - 1
    walks = np.zeros((int(np.clip(len(links) // 2, 2000, MAX_SAMPLED)), SAMPLED_STEPS + 2), np.int32)
    walks[:, 0], walks[:, -1] = rng.choice(links.sources, len(walks)), END
    for step in range(SAMPLED_STEPS):
        moving = np.flatnonzero(degrees[walks[:, step]])
        here = walks[moving, step]
        cells = np.searchsorted(running, floors[here] + rng.random(len(here)))
        walks[moving, step + 1] = graph.indices[
            np.clip(cells, graph.indptr[here], graph.indptr[here + 1] - 1)
        ]
    return walks[walks > 0]


def _split(ids: Array, names: list[str], rng: np.random.Generator) -> tuple[Input, list[Array]]:
    """Nine tenths of the walks as an input that knows only its own nodes, and the others in its tokens."""
    ends = np.flatnonzero(ids == END)
    lengths = np.diff(ends, prepend=-1)
    held = rng.permutation(len(ends))[: len(ends) // 10]
    rest = ids[np.repeat(~np.isin(np.arange(len(ends)), held), lengths)]
    kept = np.unique(rest[rest >= FIRST_WORD])
    tokens = np.full(FIRST_WORD + len(names), UNKNOWN, np.int32)
    tokens[kept], tokens[END] = FIRST_WORD + np.arange(len(kept)), END
    walks = [tokens[ids[ends[walk] - lengths[walk] + 1 : ends[walk]]] for walk in held]
    return walks_input(tokens[rest], pl.Series(names).gather(kept - FIRST_WORD)), walks


def _figures(outcomes: Array) -> dict[str, Estimate]:
    loss = bootstrap(np.minimum(-outcomes[1], MAX_LOSS))
    return {
        "mrr": bootstrap(outcomes[0]),
        "perplexity": Estimate(*np.exp([loss.value, loss.low, loss.high]).tolist()),
    }


def evaluate_walks(
    inputs: Any,
    *,
    recipe: str = "predictive",
    size: str | int | None = None,
    seed: int = 0,
    output: PathLike | None = None,
    format: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    where: str | Sequence[str] = (),
) -> WalkEvaluation:
    """Compile nine tenths of the walks and test on the rest. The options are those of `tru eval walks`."""
    options, rng = Options(recipe, None if size is None else parse_size(size)), np.random.default_rng(seed)
    if output is not None:
        check_output(output, GGUF, listed(inputs))
    read = read_input(
        listed(inputs),
        Reading(format, columns=columns, encoding=encoding, where=tuple(listed(where))),
        of_nodes=True,
    )
    data = read.data.corpus() if isinstance(read.data, Histories) else read.data
    ids = sample_walks(data, rng) if isinstance(data, Links) else data.ids
    training, walks = _split(ids, node_names(data.vocabulary), rng)
    if not any(known_steps(walk).any() for walk in walks):
        raise TruError(
            "too few walks to evaluate: the held-out tenth has no step between nodes that the rest has"
        )
    model = written_model(training, options, output)
    assert isinstance(training.data, Corpus)
    with stage("scores"):
        counts = WalkCounts(training.data.ids, len(model.embedding))
        baselines = {
            "first-order counts": lambda _, last: np.log(counts.first_order(last)),
            "second-order counts": lambda before, last: np.log(counts.second_order(before, last)),
        }
        outcomes = step_outcomes(model, walks, baselines)
    found = {
        "nodes": training.counts["nodes"],
        "training_walks": training.counts["walks"],
        "test_walks": len(walks),
        "test_steps": outcomes[FULL].shape[1],
    }
    rows = {name: _figures(values) for name, values in outcomes.items()}
    return WalkEvaluation(isinstance(read.data, Links), found, read.notes, rows)
