"""`tru eval links`: a model of the earlier links, and the heuristics, on the later ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from tru_py.core.aliases import Array, PathLike
from tru_py.core.errors import TruError
from tru_py.core.holdback import split_links
from tru_py.core.input import Input
from tru_py.core.links import Links
from tru_py.core.options import Options, parse_size
from tru_py.core.progress import stage
from tru_py.core.threads import serial_blas
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.evaluation.live import NEGATIVES, live_estimates, live_trial, model_scores, recent_partners
from tru_py.evaluation.written import written_model
from tru_py.metrics.link_baselines import recent_baselines, shared_neighbours
from tru_py.metrics.links import THOROUGH, Trial, link_estimates, link_trial
from tru_py.metrics.ranking import Estimate
from tru_py.metrics.scorers import Counts, DotProducts, LinkScorer, Logits
from tru_py.passes.ct0.ingest import ingest
from tru_py.passes.ct0.mix import TWO_HOP
from tru_py.passes.ct0.recipe import factorise
from tru_py.passes.ct0.spine import target_side
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.outputs import GGUF, check_output
from tru_py.tokenizing.nodes import graph_vocabulary, links_input
from tru_py.tokenizing.words import node_names

CT0_RANK = 16  # the better of the two that upstream ran


@dataclass(frozen=True)
class LinkEvaluation:
    """`rows` maps each scorer to its figures, the model first. A figure that no link measures is absent."""

    split: str  # "time", "random" or "live"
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


def _as_input(links: Links) -> tuple[Input, Array]:
    """An input that knows only the nodes of these links, and its token for each of their own, or 0."""
    kept, tokens = (
        np.unique(np.append(links.sources, links.targets)),
        np.zeros(len(links.vocabulary), np.int32),
    )
    tokens[kept] = FIRST_WORD + np.arange(len(kept))
    sources, targets = tokens[links.sources], tokens[links.targets]
    names = pl.Series(node_names(links.vocabulary), dtype=pl.String).gather(kept - FIRST_WORD)
    vocabulary = graph_vocabulary(names, sources, targets)
    return links_input(replace(links, vocabulary=vocabulary, sources=sources, targets=targets), names), tokens


def split_for_test(links: Links) -> tuple[Input, Links, Links]:
    """The first nine tenths as an input that knows only its own nodes, its links, and the later links."""
    cut = len(links) * 9 // 10
    earlier, later = (
        (links.select(slice(cut)), links.select(slice(cut, None))) if links.timed else split_links(links)
    )
    read, tokens = _as_input(earlier)
    assert isinstance(read.data, Links)
    later = replace(
        later, vocabulary=read.data.vocabulary, sources=tokens[later.sources], targets=tokens[later.targets]
    )
    if not len(later := later.select((later.sources > 0) & (later.targets > 0))):
        raise TruError(
            "too few links to evaluate: none of the held-out tenth joins two nodes that the rest has"
        )
    return read, read.data, later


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
        **shared_neighbours(links),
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


def _live(links: Links, options: Options, output: PathLike | None, notes: tuple[str, ...]) -> LinkEvaluation:
    if not links.timed:
        raise TruError("--live needs links that have times")
    trial = live_trial(links)
    read, tokens = _as_input(links.select(slice(trial.compiled)))
    model, name = written_model(read, options, output), f"{options.recipe} GGUF"
    with stage("scores"), serial_blas():
        scores = {
            name: model_scores(model, trial, tokens, live=True),
            f"{name}, with no later links": model_scores(model, trial, tokens, live=False),
            "the source's recent partners": recent_partners(trial),
        }
    counts = {
        "nodes": len(np.union1d(links.sources, links.targets)),
        "training_links": trial.compiled,
        "test_links": len(trial.asked),
        "negatives": NEGATIVES,
    }
    return LinkEvaluation("live", counts, notes, {name: live_estimates(own) for name, own in scores.items()})


def evaluate_links(
    inputs: Any,
    *,
    recipe: str = "predictive",
    size: str | int | None = None,
    until: float = 1.0,
    live: bool = False,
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
    links = links.select(slice(int(until * len(links))))
    if live:
        return _live(links, options, output, notes)
    read, earlier, later = split_for_test(links)
    model = written_model(read, options, output)
    with stage("scores"), serial_blas():
        earlier, later = (replace(part, vocabulary=model.vocabulary) for part in (earlier, later))
        trial = link_trial(earlier, later, THOROUGH)
        scorers = {f"{recipe} GGUF": Logits(model), **baselines(earlier)}
        rows = {name: link_estimates(trial, scorer) for name, scorer in scorers.items()}
    counts = trial_counts(earlier, trial) | {"ranked": len(trial.ranked)}
    return LinkEvaluation("time" if links.timed else "random", counts, notes, rows)
