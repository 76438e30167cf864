"""The usual recommenders, as baselines."""

import numpy as np
from scipy.linalg import lapack
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.core.pairs import Channel, count_pairs
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import pieces
from tru_py.metrics.histories import Questions, Recommender

REACH, GAP_POWER, BACKWARD = 30, 0.8, 0.3
SMOOTHING, ROW_POWER, COLUMN_POWER = 6, 0.5, 0.25
HALF_LIFE = 60  # days
EASE_RIDGE = 200.0
EASE_ITEMS = 16_000  # the most popular; it inverts a dense matrix of them


def _by_recency(prompts: Prefixes, tokens: int) -> csr_array:
    return prompts.matrix(1 / (prompts.ages + 1), tokens)


def popularity(histories: Histories) -> Recommender:
    return lambda asked: np.tile(histories.uses.astype(np.float32), (len(asked), 1))


def usual_items(training: Histories, times: Array | None = None) -> Recommender:
    """The user's own items by their count, ties by popularity. With each row's time, counts fade."""
    ties = (1e-3 * training.uses / training.uses.max()).astype(np.float32)

    def scores(asked: Questions) -> Array:
        before = asked.before
        newest, weights = before.stops[before.owners] - 1, np.ones(len(before.ages))
        if times is not None:
            weights = np.exp2((times[newest - before.ages] - times[newest]) / (HALF_LIFE * 86_400))
        return before.matrix(weights, len(ties)).toarray() + ties

    return scores


def item_neighbours(histories: Histories) -> Recommender:
    """Normalised counts of nearby pairs, summed with weights 1, ½, ⅓, ... from the newest."""
    gaps = np.arange(-REACH, REACH + 1)
    by_gap = np.maximum(np.abs(gaps), 1) ** -GAP_POWER * np.where(gaps > 0, 1, BACKWARD)
    pairs = count_pairs(histories, [Channel(by_gap, np.ones(len(histories.items), np.float32))])
    counts = pairs.matrix(pairs.values[:, 0])
    rows, columns = (
        (counts.sum(axis=axis) + SMOOTHING) ** -p for axis, p in ((1, ROW_POWER), (0, COLUMN_POWER))
    )

    def scores(asked: Questions) -> Array:
        weights = asked.before.matrix(rows[asked.before.tokens] / (asked.before.ages + 1), len(rows))
        return ((weights @ counts).toarray() * columns).astype(np.float32)

    return scores


def _held(prompts: Prefixes, tokens: int) -> csr_array:
    matrix = prompts.matrix(np.ones(len(prompts.ages)), tokens)
    matrix.sum_duplicates()
    return matrix.sign()


def ease_weights(histories: Histories, most: int) -> tuple[Array, Array]:
    """The `most` popular tokens, and Steck's ridge regression of each on the others: (from, to)."""
    kept = np.argsort(-histories.uses, kind="stable")[:most]
    users = _held(histories.whole, len(histories.vocabulary))[:, kept]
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
        "EASE": lambda asked: scores(_held(asked.before, tokens)),
        "EASE, by recency": lambda asked: scores(_by_recency(asked.before, tokens)),
    }
