"""How a history is spelled as a prompt, and which of its items are then no candidates."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.habits import habits_of
from tru_py.core.histories import Histories
from tru_py.core.marks import DISLIKED, marks_of
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import END, UNKNOWN, Vocabulary

MOST_DISLIKES = 64  # the newest


def _spelled(pairs: tuple[Array | int, Array | int], kept: tuple[Array, Array], spans: Prefixes) -> Prefixes:
    """Each row gives the tokens of its pair that are kept."""
    mask = np.column_stack(kept)
    places = np.append(0, np.cumsum(mask.sum(axis=1)))
    tokens = np.column_stack(np.broadcast_arrays(*pairs)).astype(np.int32)[mask]
    return Prefixes(tokens, places[spans.firsts], places[spans.stops])


def prompts_of(histories: Histories, spans: Prefixes, vocabulary: Vocabulary, longest: int) -> Prefixes:
    """For spans of the rows: the dislikes, each after its mark, then the rest, with END after a visit.

    A last item's row stays in the stream, so the unknown token closes a prompt that would end on a dislike.
    """
    gap, mark, items = habits_of(vocabulary).visit_gap, marks_of(vocabulary).get(DISLIKED), histories.items
    disliked = (histories.liking < 0) & (mark is not None)
    closing = histories.gaps > (np.inf if gap is None else gap)
    liked = _spelled((items, END), (~disliked, closing), spans)
    if mark is None:
        return liked.newest(longest)
    dislikes = _spelled((mark, items), (disliked, disliked), spans).newest(2 * MOST_DISLIKES)
    alone = (liked.lengths == 0) & (dislikes.lengths > 0)
    closers = Prefixes(np.array([UNKNOWN], np.int32), np.zeros(len(alone), int), alone.astype(int))
    return Prefixes.joined(dislikes, liked.newest(longest - 2 * MOST_DISLIKES), closers)


def barred(histories: Histories, spans: Prefixes) -> Prefixes:
    """All items of each span, unless items repeat. Then those of an unfinished visit that has one time."""
    if not histories.habits.repeats:
        return spans
    if histories.habits.visit_gap != 0:
        return spans.newest(0)
    opening = np.append(0, np.flatnonzero(histories.gaps > 0) + 1)
    return Prefixes(spans.items, opening[opening.searchsorted(spans.stops, "right") - 1], spans.stops)
