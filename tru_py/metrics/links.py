"""The protocol that scores link prediction: which links are asked, and against what."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.errors import TruError
from tru_py.core.known_links import known_links
from tru_py.core.links import Links
from tru_py.core.model import Model
from tru_py.core.progress import stage
from tru_py.core.threads import each, pieces
from tru_py.metrics.link_baselines import recent_baselines
from tru_py.metrics.ranking import Estimate, auc, bootstrap, bootstrap_auc, mean_ranks
from tru_py.metrics.scorers import LinkScorer, Logits

NEGATIVES = 5  # for each positive
QUICK = 2**25  # the scores that a compile may rank for its certificate
THOROUGH = 2**30  # and an evaluation


@dataclass(frozen=True, eq=False)
class Trial:
    """Later links between nodes that earlier links made known."""

    seen: csr_array  # the earlier links
    known: Array  # (tokens,) of bool: the candidates
    sources: Array
    targets: Array
    new: Array  # (links,) of bool: absent from the earlier links
    novel: Array  # absent in either direction
    ranked: Array  # the links that are ranked: all, or a seeded sample on a large graph
    negatives: tuple[Array, Array]  # uniform pairs of distinct known nodes with no link either way


def _negatives(linked: csr_array, nodes: Array, count: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A graph that is all but complete gives fewer than `count`."""
    found = np.empty((2, 0), np.int64)
    for _ in range(50):
        if found.shape[1] >= count:
            break
        left, right = drawn = rng.choice(nodes, (2, 2 * count))
        found = np.hstack(
            [found, drawn[:, (left != right) & (linked[left, right] + linked[right, left] == 0)]]
        )
    return found[0, :count], found[1, :count]


def _holds(matrix: csr_array, rows: Array, columns: Array) -> Array:
    return matrix[rows, columns] > 0 if len(rows) else np.zeros(0, bool)


def link_trial(earlier: Links, later: Links, work: int = QUICK, loops: bool = False) -> Trial:
    """The trial of `later` given `earlier`. With `loops`, a self-loop is asked like any link.

    With no earlier links, every node of `later` is a candidate and every link is new.
    """
    seen, rng = earlier.summed(), np.random.default_rng(0)
    known = np.zeros(seen.shape[0], bool)
    basis = earlier if len(earlier) else later
    known[basis.sources] = known[basis.targets] = True
    asked = later.select(
        known[later.sources] & known[later.targets] & (loops | (later.sources != later.targets))
    )
    sources, targets = asked.sources, asked.targets
    new = ~_holds(seen, sources, targets)
    ranked = np.sort(rng.permutation(len(asked))[: max(200, work // len(known))])
    negatives = _negatives(seen + later.summed(), np.flatnonzero(known), NEGATIVES * len(asked), rng)
    return Trial(seen, known, sources, targets, new, new & ~_holds(seen, targets, sources), ranked, negatives)


def link_ranks(trial: Trial, scorer: LinkScorer) -> tuple[Array, Array]:
    """The ranks of the links among all other nodes, and of the new ones among the nodes not yet linked."""
    pairs = np.column_stack([trial.sources, trial.targets, trial.new])[trial.ranked]
    pairs, back = np.unique(pairs, axis=0, return_inverse=True)
    back = back.ravel()  # NumPy 2.0.0 gives it two axes
    sources, row = np.unique(pairs[:, 0], return_inverse=True)
    unknown = np.flatnonzero(~trial.known)
    ranks = np.zeros((2, len(pairs)))

    def fill(piece: slice) -> None:
        chosen = np.arange(*np.searchsorted(row, [piece.start, piece.stop]))
        scores = scorer.rows(sources[piece])
        scores[:, unknown] = scores[np.arange(len(scores)), sources[piece]] = -np.inf
        ranks[0, chosen] = mean_ranks(scores, pairs[chosen, 1], row[chosen] - piece.start)
        scores[trial.seen[sources[piece]].nonzero()] = -np.inf
        chosen = chosen[pairs[chosen, 2] > 0]
        ranks[1, chosen] = mean_ranks(scores, pairs[chosen, 1], row[chosen] - piece.start)

    each(fill, pieces(len(sources), int(np.clip(2**22 // len(trial.known), 8, 256))))
    return ranks[0, back], ranks[1, back][trial.new[trial.ranked]]


def _rank_samples(trial: Trial, scorer: LinkScorer) -> dict[str, Array]:
    every, new = link_ranks(trial, scorer)
    samples = {"mrr": 1 / every, "new_mrr": 1 / new, "hits@10": (every <= 10).astype(float)}
    return {name: values for name, values in samples.items() if len(values)}


def auc_samples(trial: Trial, scorer: LinkScorer) -> dict[str, tuple[Array, Array]]:
    """The scores of the positives and the negatives, for each AUC that has both."""
    if not len(trial.negatives[0]):
        return {}
    positives, negatives = scorer.pairs(trial.sources, trial.targets), scorer.pairs(*trial.negatives)
    samples = {"auc": positives, "novel_auc": positives[trial.novel]}
    return {name: (scores, negatives) for name, scores in samples.items() if len(scores)}


def link_figures(trial: Trial, scorer: LinkScorer) -> dict[str, float]:
    """mrr, new_mrr, hits@10, auc and novel_auc. A figure with no link to measure it on is absent."""
    means = {name: float(values.mean()) for name, values in _rank_samples(trial, scorer).items()}
    return means | {name: auc(*sides) for name, sides in auc_samples(trial, scorer).items()}


def link_estimates(trial: Trial, scorer: LinkScorer) -> dict[str, Estimate]:
    """`link_figures` with their intervals."""
    means = {name: bootstrap(values) for name, values in _rank_samples(trial, scorer).items()}
    return means | {name: bootstrap_auc(*sides) for name, sides in auc_samples(trial, scorer).items()}


def link_scores(
    trial: Trial, scorer: LinkScorer, baselines: Mapping[str, LinkScorer], data: str
) -> tuple[Score, ...]:
    """The MRRs and AUCs beside their baselines, for a certificate. `data` says what the later links are."""
    others = {name: link_figures(trial, other) for name, other in baselines.items()}
    return tuple(
        Score(measure, value, {name: figures[measure] for name, figures in others.items()}, data)
        for measure, value in link_figures(trial, scorer).items()
        if measure != "hits@10"
    )


def held_back_label(held: Links) -> str:
    return f"the {'newest' if held.timed else 'held-back'} {len(held):,} links, by a model of the rest"


@stage("scores")
def rescore_links(model: Model, links: Links, data: str = "the given links") -> tuple[Score, ...]:
    """A model's figures on `links`, in its own tokens. The baselines use the links that it keeps."""
    earlier = known_links(model.vocabulary)
    trial = link_trial(earlier, links)
    if not len(trial.sources):
        raise TruError("the data holds no link between two nodes that the model knows")
    return link_scores(trial, Logits(model), recent_baselines(earlier), data)
