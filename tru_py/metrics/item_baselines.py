"""The usual recommenders, as baselines. Each maps prompts to (prompts, tokens) scores."""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.core.pairs import Channel, count_pairs
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import pieces

Recommender = Callable[[Prefixes], Array]

REACH, GAP_POWER, BACKWARD = 30, 0.8, 0.3
SMOOTHING, ROW_POWER, COLUMN_POWER = 6, 0.5, 0.25
EASE_RIDGE = 200.0
EASE_ITEMS = 16_000  # the most popular; it inverts a dense matrix of them


def _by_recency(prompts: Prefixes, tokens: int) -> csr_array:
    return prompts.matrix(1 / (prompts.ages + 1), tokens)


def popularity(histories: Histories) -> Recommender:
    return lambda prompts: np.tile(histories.uses.astype(np.float32), (len(prompts), 1))


def item_neighbours(histories: Histories) -> Recommender:
    """Normalised counts of nearby pairs, summed with weights 1, ½, ⅓, ... from the newest."""
    gaps = np.arange(-REACH, REACH + 1)
    by_gap = np.maximum(np.abs(gaps), 1) ** -GAP_POWER * np.where(gaps > 0, 1, BACKWARD)
    pairs = count_pairs(histories, [Channel(by_gap, np.ones(len(histories.items), np.float32))])
    counts = pairs.matrix(pairs.values[:, 0])
    rows, columns = (
        (counts.sum(axis=axis) + SMOOTHING) ** -p for axis, p in ((1, ROW_POWER), (0, COLUMN_POWER))
    )

    def scores(prompts: Prefixes) -> Array:
        weights = prompts.matrix(rows[prompts.tokens] / (prompts.ages + 1), len(rows))
        return (weights @ counts).toarray() * columns

    return scores


def _held(prompts: Prefixes, tokens: int) -> csr_array:
    matrix = prompts.matrix(np.ones(len(prompts.ages)), tokens)
    matrix.sum_duplicates()
    return matrix.sign()


def ease_weights(histories: Histories, most: int) -> tuple[Array, Array]:
    """The `most` popular tokens, and Steck's ridge regression of each on the others: (from, to)."""
    kept = np.argsort(-histories.uses, kind="stable")[:most]
    whole = Prefixes(histories.items, histories.starts[:-1], histories.starts[1:])
    users = _held(whole, len(histories.vocabulary))[:, kept]
    items, weights = users.T.tocsr(), np.empty((len(kept), len(kept)), np.float32)
    for piece in pieces(len(kept), 1024):
        weights[piece] = (items[piece] @ users).toarray()
    weights[np.diag_indices(len(kept))] += EASE_RIDGE
    factor = lapack.spotrf(weights.T, overwrite_a=True)[0]
    weights = lapack.spotri(factor, overwrite_c=True)[0].T  # one triangle; the other is zero
    diagonal = weights.diagonal().copy()
    np.fill_diagonal(weights, 0)
    for piece in pieces(len(kept), 1024):
        weights[: piece.stop, piece] += weights[piece, : piece.stop].T
    weights /= -diagonal
    return kept, weights


def ease(histories: Histories) -> dict[str, Recommender]:
    """From the plain history, and from the history weighted by 1/age."""
    tokens, (kept, weights) = len(histories.vocabulary), ease_weights(histories, EASE_ITEMS)

    def scores(weighted: csr_array) -> Array:
        found = np.zeros(weighted.shape, np.float32)
        found[:, kept] = weighted[:, kept] @ weights
        return found

    return {
        "EASE": lambda prompts: scores(_held(prompts, tokens)),
        "EASE, by recency": lambda prompts: scores(_by_recency(prompts, tokens)),
    }
