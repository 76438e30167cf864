"""Fitting a few gains for NDCG@10. Gains that are fitted for likelihood rank worse at the top of a list."""

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from tru_py.core.aliases import Array

BLUR = 0.15  # logits; a candidate this far above the answer counts as beating it by three quarters
CUT, CUT_BLUR = 11.0, 3.0  # the rank at which an answer has lost half of its worth, and how gradually
PULL = 1.0  # what a gain that is one spread from its start costs, in answers that rank first
STEPS = 15


def fit_ndcg(
    margins: Array, gains: Array, starts: Array, floors: Array, spreads: Array
) -> tuple[Array, float]:
    """From `gains`, climb a smooth NDCG. Returns the gains, and the summed worth less the L2 penalty.

    `margins` is (queries, negatives, features): a negative's features less those of the query's answer.
    """
    flat = margins.reshape(-1, len(gains))

    def loss(moves: Array) -> tuple[float, Array]:
        logits = flat @ ((starts + spreads * moves) / BLUR).astype(np.float32)
        beaten = (0.5 + 0.5 * np.tanh(logits / 2)).reshape(margins.shape[:2])
        ranks = 1 + beaten.sum(axis=1, dtype=float)
        kept = expit((CUT - ranks) / CUT_BLUR)
        worth = kept / np.log2(1 + ranks)
        falls = worth * (1 / ((1 + ranks) * np.log(1 + ranks)) + (1 - kept) / CUT_BLUR)
        gradient = (beaten * (1 - beaten) * falls[:, None].astype(np.float32)).ravel() @ flat
        return PULL * moves @ moves - worth.sum(), 2 * PULL * moves + gradient * spreads / BLUR

    bounds = [(floor, None) for floor in (floors - starts) / spreads]
    options = {"maxiter": STEPS, "ftol": 1e-4}
    found = minimize(loss, (gains - starts) / spreads, jac=True, bounds=bounds, options=options)
    return starts + spreads * found.x, -float(found.fun)
