"""`tru eval links`: a model of the earlier links, and the heuristics, on the later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.holdback import split_links
from tru_py.core.input import Input
from tru_py.core.links import Links
from tru_py.core.options import Options, parse_size
from tru_py.core.progress import stage
from tru_py.core.threads import serial_blas
from tru_py.evaluation.written import written_model
from tru_py.metrics.link_baselines import recent_baselines, undirected
from tru_py.metrics.links import THOROUGH, Trial, link_estimates, link_trial
from tru_py.metrics.ranking import Estimate
from tru_py.metrics.scorers import AdamicAdar, Counts, DotProducts, LinkScorer, Logits
from tru_py.passes.ct0.ingest import ingest
from tru_py.passes.ct0.mix import TWO_HOP
from tru_py.passes.ct0.recipe import factorise
from tru_py.passes.ct0.spine import target_side
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.outputs import GGUF, check_output
from tru_py.tokenizing.nodes import graph_vocabulary, links_input
from tru_py.tokenizing.words import FIRST_WORD, node_names

CT0_RANK = 16  # the better of the two that upstream ran


@dataclass(frozen=True)
class LinkEvaluation:
    """`rows` maps each scorer to its figures, the model first. A figure that no link measures is absent."""

    split: str  # "time" or "random"
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    rows: Mapping[str, Mapping[str, Estimate]]


def read_graph(
    inputs: Any, columns: str | None, encoding: str | None, where: str | Sequence[str] = ()
) -> tuple[Links, tuple[str, ...]]:
    """The links, each of weight 1, and how they were read."""
    read = read_input(
        listed(inputs), Reading("links", columns=columns, encoding=encoding, where=tuple(listed(where)))
    )
    assert isinstance(read.data, Links)
    return replace(read.data, weights=np.ones(len(read.data))), read.notes


def split_for_test(links: Links) -> tuple[Input, Links, Links]:
    """The first nine tenths as an input that knows only its own nodes, its links, and the later links."""
    cut = len(links) * 9 // 10
    parts = (links.select(slice(cut)), links.select(slice(cut, None))) if links.timed else split_links(links)
    kept = np.unique(np.append(parts[0].sources, parts[0].targets))
    tokens = np.zeros(len(links.vocabulary), np.int32)
    tokens[kept] = FIRST_WORD + np.arange(len(kept))
    earlier, later = (
        replace(part, sources=tokens[part.sources], targets=tokens[part.targets]) for part in parts
    )
    later = later.select((later.sources > 0) & (later.targets > 0))
    if not len(later):
        raise TruError(
            "too few links to evaluate: none of the held-out tenth joins two nodes that the rest has"
        )
    names = pl.Series(node_names(links.vocabulary)).gather(kept - FIRST_WORD)
    vocabulary = graph_vocabulary(names, earlier.sources, earlier.targets)
    earlier, later = (replace(part, vocabulary=vocabulary) for part in (earlier, later))
    return links_input(earlier, names), earlier, later


def ct0_sides(links: Links, rank: int, two_hop: float = TWO_HOP) -> tuple[DotProducts, np.ndarray]:
    """CT-0's directed score (U√Σ)[s]·(V√Σ)[t], and φ* by token."""
    tokens = len(links.vocabulary)
    with serial_blas():
        made = factorise(ingest(links.summed()), links.vocabulary, rank, two_hop)
    focus = np.zeros(tokens)
    focus[made.graph.tokens] = made.focus.weights
    return DotProducts(made.alone.embedding, target_side(made.spine, made.mixed, made.graph, tokens)), focus


def baselines(links: Links) -> dict[str, LinkScorer]:
    directed, focus = ct0_sides(links, CT0_RANK)
    return {
        f"CT-0 directed 2-hop, k = {CT0_RANK}": directed,
        "counts, ties by φ*": Counts(links.summed(), focus),
        **recent_baselines(links),
        "Adamic-Adar": AdamicAdar(undirected(links)),
    }


def trial_counts(earlier: Links, trial: Trial) -> dict[str, int]:
    return {
        "nodes": int(trial.known.sum()),
        "training_links": len(earlier),
        "test_links": len(trial.sources),
        "new": int(trial.new.sum()),
        "novel": int(trial.novel.sum()),
        "negatives": len(trial.negatives[0]),
    }


def evaluate_links(
    inputs: Any,
    *,
    recipe: str = "predictive",
    size: str | int | None = None,
    until: float = 1.0,
    output: PathLike | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    where: str | Sequence[str] = (),
) -> LinkEvaluation:
    """Compile the first 90% of the links and test on the rest. The options are those of `tru eval links`."""
    options = Options(recipe, None if size is None else parse_size(size))
    if output is not None:
        check_output(output, GGUF, listed(inputs))
    links, notes = read_graph(inputs, columns, encoding, where)
    if not 0 < until <= 1 or (until < 1 and not links.timed):
        raise TruError("--until is a share above 0 and up to 1, of links that have times")
    links = links.select(links.sources != links.targets)
    read, earlier, later = split_for_test(links.select(slice(int(until * len(links)))))
    model = written_model(read, options, output)
    with stage("scores"), serial_blas():
        trial = link_trial(earlier, later, THOROUGH)
        scorers = {f"{recipe} GGUF": Logits(model), **baselines(earlier)}
        rows = {name: link_estimates(trial, scorer) for name, scorer in scorers.items()}
    counts = trial_counts(earlier, trial) | {"ranked": len(trial.ranked)}
    return LinkEvaluation("time" if links.timed else "random", counts, notes, rows)
