"""Finding a table's habits: whether it has an order, visits, dislikes and items that come back."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.habits import Habits
from tru_py.core.histories import Histories
from tru_py.core.vocabulary import FIRST_WORD
from tru_py.tokenizing.words import node_names

REPEATING = 0.02  # items repeat where at least this share of the rows brings back an item of its history
SORTED = 0.95  # a table in which this share of the steps goes one way by name was sorted by item
ORDERED = 1.05  # steps must recur this much more often than in shuffled histories
BEYOND_CHANCE = 4.0  # and beside times that differ, by so many standard deviations
HOUR, DAY = 3600.0, 86_400.0
VISIT_ROWS, RETURNING = (
    1.25,
    10,
)  # a table has visits if they average so many rows, and so many users have two


def _tied_steps(histories: Histories) -> tuple[Array, Array]:
    rows = np.flatnonzero(histories.gaps == 0)
    rows = rows[histories.items[rows] != histories.items[rows + 1]]
    return histories.items[rows].astype(np.int64), histories.items[rows + 1]


def _is_sorted(histories: Histories) -> bool:
    """By the names as text, or as numbers, where the shorter comes first."""
    lengths = np.array([0] * FIRST_WORD + [len(name) for name in node_names(histories.vocabulary)])
    by_text = np.arange(len(lengths))
    before, after = _tied_steps(histories)
    rises = (np.mean(key[before] < key[after]) for key in (by_text, lengths * len(lengths) + by_text))
    return len(before) > 0 and any(max(share, 1 - share) >= SORTED for share in rises)


def _recurrences(histories: Histories) -> tuple[float, float]:
    """How many pairs of steps join the same two items, and its variance for counts that are Poisson's."""
    before, after = _tied_steps(histories)
    counts = np.unique(before << 32 | after, return_counts=True)[1].astype(float)
    return counts @ (counts - 1), counts * (counts - 1) @ (4 * counts - 6)


def _has_ordered_ties(sample: Histories, timed: bool) -> bool:
    if _is_sorted(sample):
        return False
    (found, own), (by_chance, other) = _recurrences(sample), _recurrences(sample.with_ties_shuffled())
    return bool(found > ORDERED * by_chance + timed * BEYOND_CHANCE * np.sqrt(own + other))


def _visit_gap(histories: Histories, in_seconds: bool) -> float | None:
    """Where rows mostly come minutes apart, a day's pause ends a visit. Otherwise each time is one."""
    gaps = histories.gaps[(histories.gaps > 0) & (histories.ages > 0)]
    gap = DAY - 1 if in_seconds and len(gaps) and np.median(gaps) < HOUR else 0.0
    visits = np.bincount(histories.owners[histories.gaps > gap])
    return (
        gap if len(histories.items) >= VISIT_ROWS * visits.sum() and np.sum(visits > 1) >= RETURNING else None
    )


def _neutral(ratings: Array) -> float | None:
    """The middle of the scale, which begins at 1 or lower. Where most rows lie low, it is no rating."""
    levels, rows = np.unique(ratings[np.isfinite(ratings)], return_counts=True)
    if len(levels) < 2:
        return None
    middle = float(min(levels[0], levels[-1] > 1) + levels[-1]) / 2
    low = rows[levels < middle].sum()
    return middle if low and (len(levels) == 2 or 2 * low <= rows.sum()) else None


def find_habits(histories: Histories, in_seconds: bool, rated: bool) -> Habits:
    sample = histories.sample()
    timed = bool(histories.gaps[histories.ages > 0].any())
    ties = _has_ordered_ties(sample, timed)
    neutral = _neutral(histories.ratings) if rated and histories.ratings is not None else None
    return Habits(
        timed or ties, ties, bool(sample.returns.mean() >= REPEATING), _visit_gap(sample, in_seconds), neutral
    )


def findings(histories: Histories) -> list[str]:
    """Lines for the summary."""
    habits, again = (
        histories.habits,
        f"{histories.sample().returns.mean():.1%} of the rows bring back an item of their user",
    )
    by = "time" if histories.gaps[histories.ages > 0].any() else "the rows"
    lines = [
        f"ordered by {by}: recent items count most" if habits.ordered else "no order: a history is a set"
    ]
    if by == "time" and habits.ordered_ties:
        lines.append("rows of one time keep the table's order, whose steps recur")
    if habits.visit_gap is not None:
        what = "a pause of a day starts one" if habits.visit_gap else "a user's rows of one time are one"
        lines.append(f"{np.count_nonzero(histories.gaps > habits.visit_gap):,} visits: {what}")
    if habits.neutral is not None:
        lines.append(
            f"{np.mean(histories.liking < 0):.0%} of the rows are dislikes: ratings below {habits.neutral:g}"
        )
    if habits.repeats:
        return [*lines, f"items repeat: {again}, so a user's own items are suggested too"]
    return [*lines, f"items do not repeat: {again}, so a user's own items are left out"]
