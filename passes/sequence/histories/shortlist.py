"""The few candidates of each held-back row that decide whether its answer reaches the top of the list."""

from collections.abc import Callable

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, pieces
from tru_py.metrics.histories import only_candidates
from tru_py.passes.sequence.histories.held_back import HeldBack
from tru_py.tokenizing.words import FIRST_WORD

NEGATIVES = 100  # the best under the gains so far; an answer that ranks below them all is out of reach
BATCH = 128  # queries at a time


def shortlist(logits_of: Callable[[slice], Array], held: HeldBack) -> tuple[Array, Array]:
    """The queries whose answer is within reach, and their (queries, candidates) tokens, the answer first."""

    def best(piece: slice) -> tuple[Array, Array]:
        logits, answers = (
            only_candidates(logits_of(piece), held.prompts[piece], held.repeating),
            held.answers[piece],
        )
        negatives = min(NEGATIVES, logits.shape[1] - FIRST_WORD)
        own = logits[np.arange(len(answers)), answers]
        logits[np.arange(len(answers)), answers] = -np.inf
        near = np.flatnonzero(
            [np.count_nonzero(row >= at) <= negatives for row, at in zip(logits, own, strict=True)]
        )
        chosen = np.argpartition(-logits[near], negatives)[:, :negatives]
        # Where a prompt leaves too few items, the answer fills their places and ties with itself.
        chosen = np.where(np.isinf(logits[near[:, None], chosen]), answers[near, None], chosen)
        return piece.start + near, np.column_stack([answers[near], chosen]).astype(np.int32)

    near, candidates = map(np.concatenate, zip(*each(best, pieces(len(held.answers), BATCH)), strict=True))
    return near, candidates


def margins(features: Array, candidates: Array) -> Array:
    """Each negative's (queries, candidates, features) less the answer's. A filler ties in all."""
    found = features[:, 1:] - features[:, :1]
    found[candidates[:, 1:] == candidates[:, :1]] = 0
    return found
