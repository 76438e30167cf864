"""Fitting a few gains for NDCG. Gains that are fitted for likelihood rank worse at the top of a list."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from tru_py.core.aliases import Array

BLUR = 0.15  # logits; a candidate this far above the answer counts as beating it by three quarters
CUT, CUT_BLUR = 11.0, 3.0  # the rank at which an answer has lost half of its worth, and how gradually
PULL = 1.0  # what a gain that is one spread from its start costs, in answers that rank first
STEPS = 15


@dataclass(frozen=True, eq=False)
class Shortlists:
    """The few candidates of each query that decide whether an answer reaches the top of its list."""

    candidates: Array  # (queries, candidates) tokens; −1 where too few are left
    queries: Array  # (answers,), sorted. Every query has an answer
    places: Array  # of each answer among its query's candidates
    weights: Array
    counts: Array | float = 1.0  # how many tokens each candidate stands for


def fit_ndcg(
    features: Array, lists: Shortlists, gains: Array, limits: Array, cut: float = CUT
) -> tuple[Array, float]:
    """From `gains`, climb a smooth NDCG. Returns the gains, and the summed worth less the L2 penalty.

    `features` is (queries, candidates, gains), and `limits` has the gains' starts, floors and spreads.
    """
    flat, (starts, floors, spreads) = features.reshape(-1, len(gains)), limits
    own, firsts = (
        (np.arange(len(lists.places)), lists.places),
        np.flatnonzero(np.diff(lists.queries, prepend=-1)),
    )
    rivals = ((lists.candidates >= 0) * lists.counts).astype(np.float32)[lists.queries]
    rivals[own] = 0

    def loss(moves: Array) -> tuple[float, Array]:
        logits = (flat @ ((starts + spreads * moves) / BLUR).astype(np.float32)).reshape(features.shape[:2])[
            lists.queries
        ]
        beaten = 0.5 + 0.5 * np.tanh((logits - logits[own][:, None]) / 2)
        ranks = 1 + (counted := beaten * rivals).sum(axis=1, dtype=float)
        kept = expit((cut - ranks) / CUT_BLUR)
        worth = lists.weights * kept / np.log2(1 + ranks)
        falls = worth * (1 / ((1 + ranks) * np.log(1 + ranks)) + (1 - kept) / CUT_BLUR)
        slopes = counted * (1 - beaten) * falls[:, None].astype(np.float32)
        slopes[own] = -slopes.sum(axis=1)
        by_query = slopes if len(firsts) == len(slopes) else np.add.reduceat(slopes, firsts)
        return PULL * moves @ moves - worth.sum(), 2 * PULL * moves + by_query.ravel() @ flat * spreads / BLUR

    bounds = [(floor, None) for floor in (floors - starts) / spreads]
    options = {"maxiter": STEPS, "ftol": 1e-4}
    found = minimize(loss, (gains - starts) / spreads, jac=True, bounds=bounds, options=options)
    return starts + spreads * found.x, -float(found.fun)
