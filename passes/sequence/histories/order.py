"""Whether the order of a table's rows says anything. Without times it may be real, arbitrary or a sort."""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.tokenizing.words import FIRST_WORD, node_names

SORTED = 0.95  # a table in which this share of the steps goes one way by name was sorted by item
ORDERED = 1.05  # steps must recur this much more often than in shuffled histories


def shuffled(histories: Histories) -> Histories:
    """Each history in a random order, and without times."""
    order = np.argsort(
        histories.owners + np.random.default_rng(0).random(len(histories.items)), kind="stable"
    )
    ratings = None if histories.ratings is None else histories.ratings[order]
    return replace(histories, items=histories.items[order], times=None, ratings=ratings)


def _steps(histories: Histories) -> tuple[Array, Array]:
    rows = np.flatnonzero(histories.ages)
    rows = rows[histories.items[rows] != histories.items[rows + 1]]
    return histories.items[rows].astype(np.int64), histories.items[rows + 1]


def _is_sorted(histories: Histories) -> bool:
    """By the names as text, or as numbers, where the shorter comes first."""
    lengths = np.array([0] * FIRST_WORD + [len(name) for name in node_names(histories.vocabulary)])
    by_text = np.arange(len(lengths))
    before, after = _steps(histories)
    rises = (np.mean(key[before] < key[after]) for key in (by_text, lengths * len(lengths) + by_text))
    return len(before) > 0 and any(max(share, 1 - share) >= SORTED for share in rises)


def _recurrences(histories: Histories) -> int:
    """How many pairs of steps join the same two items."""
    before, after = _steps(histories)
    counts = np.unique(before << 32 | after, return_counts=True)[1]
    return int(counts @ (counts - 1))


def _times_differ(histories: Histories) -> bool:
    return histories.times is not None and bool(np.diff(histories.times)[histories.ages[:-1] > 0].any())


def has_order(histories: Histories) -> bool:
    if _times_differ(histories):
        return True
    sample = histories.sample()
    return not _is_sorted(sample) and _recurrences(sample) > ORDERED * _recurrences(shuffled(sample))


def findings(histories: Histories) -> tuple[str, str]:
    """Lines for the summary on what the recipe makes of the table."""
    if not has_order(histories):
        order = "no order: a history is a set"
    else:
        order = f"ordered by {'time' if _times_differ(histories) else 'the rows'}: recent items count most"
    again = f"{histories.sample().returns.mean():.1%} of the rows bring back an item of their user"
    if histories.repeats:
        return order, f"items repeat: {again}, so a user's own items are suggested too"
    return order, f"items do not repeat: {again}, so a user's own items are left out"
