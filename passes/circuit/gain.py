"""Gain: how much each component's term counts, by likelihood.

The logits are linear in the gains, so this is a softmax regression whose features are the terms.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.panels import Panels
from tru_py.passes.circuit.circuit import Circuit, limits
from tru_py.passes.circuit.component import Gains, gain_features, summed
from tru_py.passes.common.softmax import SampledBatch, fit_softmax, softmax_rows

CANDIDATES = 40  # that a query keeps, drawn by the root of their probability under the first gains
PENALTY = 2.0  # the L2 penalty on a gain that is one spread from its start


def sampled_batch(circuit: Circuit, prompt: Any, targets: Array, drawn: Array) -> SampledBatch:
    """Each query's target, and a few others from a sample that holds each token with the chance `drawn`."""
    rng, gains, drawn = np.random.default_rng(targets[:8]), circuit.first_gains, drawn.copy()
    drawn[targets] = 1
    tokens = np.flatnonzero(rng.random(len(drawn)) < drawn)
    terms = circuit.terms(prompt, gains)
    vectors, table = summed(terms, gains, tokens)
    shares = Panels(table).products(vectors) - np.log(drawn[tokens], dtype=np.float32)
    shares /= 2
    softmax_rows(shares)
    shares[np.arange(len(targets)), tokens.searchsorted(targets)] = 1
    rows, columns = np.nonzero(rng.random(shares.shape, np.float32) < CANDIDATES * shares)
    kept, candidates = np.minimum(1, CANDIDATES * shares[rows, columns]), tokens[columns]
    features = gain_features(terms, list(gains), rows, candidates)
    return SampledBatch(
        features, rows, (candidates == targets[rows]) * 1.0, -np.log(kept * drawn[candidates])
    )


def fit_gains(circuit: Circuit, batches: Sequence[SampledBatch], first: Gains) -> Gains:
    starts, floors, spreads = limits(circuit.gains)
    weights = np.array(list(first.values()))
    fitted = fit_softmax(batches, np.ones(len(batches)), weights, starts, PENALTY / spreads**2, floors)
    return dict(zip(circuit.gains, fitted.tolist(), strict=True))
