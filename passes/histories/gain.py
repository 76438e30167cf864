"""Gain: how much each component counts once its table has passed through the codes."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.panels import Panels
from tru_py.core.threads import each, evenly, pieces
from tru_py.metrics.histories import BATCH, Questions
from tru_py.passes.circuit.circuit import Circuit, limits
from tru_py.passes.circuit.component import Gains, gain_features, summed
from tru_py.passes.circuit.queries import NodeSolution, Queries
from tru_py.passes.common.ndcg import fit_ndcg
from tru_py.passes.common.softmax import softmax_rows
from tru_py.passes.histories.shortlist import shortlists

CALIBRATING = 2**21  # logits that set the temperature
TEMPERATURES = (0.1, 10.0)  # the bounds of its factor


def _temperature(logits: Array, answers: csr_array) -> float:
    """The factor under which the answers are likeliest. It changes no rank."""
    rows, columns = answers.nonzero()
    rows, own = rows[kept := logits[rows, columns] > -np.inf], logits[rows[kept], columns[kept]]

    def loss(factor: float) -> float:
        return float(np.sum(softmax_rows(np.float32(factor) * logits)[rows] - factor * own))

    return float(minimize_scalar(loss, bounds=TEMPERATURES, options={"xatol": 0.02}).x) if len(rows) else 1.0


def fit_gains(circuit: Circuit, solution: NodeSolution, near: Questions, asked: Questions) -> Gains:
    """The gains for such questions. The mix saw exact counts; this fit sees what the codes' noise lifts.

    They are fitted for NDCG on the `near` ones, and then scaled together so that the probabilities are true.
    """
    first, vocabulary = circuit.first_gains, solution.vocabulary
    terms = circuit.terms(Queries(vocabulary, near.prompts, solution), first)
    names, (vectors, table) = [term.gain for term in terms], summed(terms, first)
    head, bounds = Panels(table), limits({name: circuit.gains[name] for name in names})
    found, lists = shortlists(lambda piece: head.products(vectors[piece]), near)
    fitted = bounds[0]
    if len(found):
        rows, candidates = np.repeat(found, lists.candidates.shape[1]), lists.candidates.clip(0).ravel()
        features = np.concatenate(
            each(lambda at: gain_features(terms, names, rows[at], candidates[at]), pieces(len(rows), 2**15))
        )
        fitted = fit_ndcg(features.reshape(*lists.candidates.shape, -1), lists, fitted, bounds)[0]
    gains = dict(zip(names, fitted.tolist(), strict=True))
    sample = asked[evenly(len(asked), max(CALIBRATING // len(vocabulary), BATCH // 2))]
    vectors = summed(circuit.terms(Queries(vocabulary, sample.prompts, solution), first), gains, slice(0))[0]
    factor = _temperature(sample.only_candidates(head.products(vectors)), sample.answers)
    return {name: factor * gain for name, gain in gains.items()}
