"""The next item of a history: which items are candidates, and hit rate and NDCG at 10."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each, evenly, pieces, serial_blas
from tru_py.metrics.item_baselines import Recommender
from tru_py.metrics.next_item import NextItem
from tru_py.metrics.ranking import bootstrap, mean_ranks
from tru_py.tokenizing.words import FIRST_WORD

TOP = 10
MAX_RESCORED = 10_000  # users


def only_candidates(logits: Array, prompts: Prefixes, repeating: bool) -> Array:
    """The logits with -inf, in place, for what is no item, and for a prompt's own unless items repeat."""
    logits[:, :FIRST_WORD] = -np.inf
    if not repeating:
        logits[prompts.owners, prompts.tokens] = -np.inf
    return logits


def hits(ranks: Array) -> Array:
    return (ranks <= TOP).astype(float)


def ndcg(ranks: Array) -> Array:
    return hits(ranks) / np.log2(1 + ranks)


def next_item_score(ranks: Array, by_popularity: Array, data: str) -> Score:
    found, baseline = bootstrap(ndcg(ranks)), float(ndcg(by_popularity).mean())
    return Score(f"ndcg@{TOP}", found.value, {"popularity": baseline}, data, (found.low, found.high))


def answer_ranks(
    recommender: Recommender, histories: Histories, rows: Array, repeating: bool, batch: int
) -> Array:
    """The rank of each row's item after the rows before it."""

    def ranks(piece: slice) -> Array:
        prompts, answers = histories.before(rows[piece]), histories.items[rows[piece]]
        return ranks_among(only_candidates(recommender(prompts), prompts, repeating), answers)

    with serial_blas():
        return np.concatenate(each(ranks, pieces(len(rows), batch)))


def ranks_among(logits: Array, answers: Array) -> Array:
    """An answer that is no candidate is never a hit, however few the items are."""
    return np.where(logits[np.arange(len(answers)), answers] > -np.inf, mean_ranks(logits, answers), np.inf)


def rescore_histories(model: Model, histories: Histories) -> tuple[Score, ...]:
    """NDCG on each user's last item, beside the popularity that the model gives to an empty history."""
    rows = histories.starts[1:][histories.lengths > 1] - 1
    if not len(rows):
        raise TruError("the data holds no history of two rows or more")
    rows, scorer, repeating = rows[evenly(len(rows), MAX_RESCORED)], NextItem(model), histories.repeats
    popular = scorer.logits(Prefixes.of([[]]))
    recommenders = (scorer.logits, lambda prompts: np.repeat(popular, len(prompts), axis=0))
    ranks, baseline = (answer_ranks(one, histories, rows, repeating, scorer.batch) for one in recommenders)
    return (next_item_score(ranks, baseline, f"the last rows of {len(rows):,} users of the given table"),)
