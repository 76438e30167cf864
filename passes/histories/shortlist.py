"""The shortlists of held-back questions, under the weights so far."""

from collections.abc import Callable

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.rows import best_columns
from tru_py.core.threads import each, pieces
from tru_py.metrics.histories import BATCH, Questions
from tru_py.passes.common.ndcg import Shortlists

LENGTH = 100  # an answer that ranks below so many candidates is out of reach


def shortlists(logits_of: Callable[[slice], Array], asked: Questions) -> tuple[Array, Shortlists]:
    """The questions with an answer within reach, and their lists."""
    best = np.concatenate(
        each(
            lambda at: best_columns(asked[at].only_candidates(logits_of(at)), LENGTH),
            pieces(len(asked), BATCH),
        )
    )
    rows, answers = asked.answers.nonzero()
    found, places = np.nonzero(best[rows] == answers[:, None])
    near, queries = np.unique(rows[found], return_inverse=True)
    return near, Shortlists(best[near], queries, places, 1 / asked.ideals[rows[found]])
