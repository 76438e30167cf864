"""Gain: how much each component counts once its table has passed through the codes, and the score of that."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize_scalar

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.threads import each, evenly, pieces
from tru_py.metrics.histories import next_item_score, only_candidates, ranks_among
from tru_py.passes.common.ndcg import fit_ndcg
from tru_py.passes.common.softmax import softmax_rows
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains, Term
from tru_py.passes.sequence.histories.held_back import HeldBack
from tru_py.passes.sequence.histories.shortlist import BATCH, margins, shortlist
from tru_py.passes.sequence.histories.solution import HistorySolution, Queries

CALIBRATING = 2**22  # logits that set the temperature
TEMPERATURES = (0.1, 10.0)  # the bounds of its factor


def _at_candidates(vectors: Array, table: Array, candidates: Array) -> Array:
    parts = pieces(len(candidates), 32)
    return np.concatenate([(table[candidates[at]] @ vectors[at, :, None])[..., 0] for at in parts])


def _joined(terms: Sequence[Term], gains: Gains) -> tuple[Array, Array]:
    """Vectors and a table whose product is the sum of the terms."""
    return np.hstack([gains[term.gain] * term.vectors for term in terms]), np.hstack(
        [term.table for term in terms]
    )


def fit_gains(circuit: Circuit, solution: HistorySolution, held: HeldBack) -> Gains:
    """The mix was fitted on exact counts. This fit also sees the items that the codes' noise lifts."""
    names, terms = list(circuit.gains), circuit.terms(Queries(solution, held.prompts), circuit.first_gains)
    vectors, table = _joined(terms, circuit.first_gains)
    near, candidates = shortlist(lambda piece: vectors[piece] @ table.T, held)
    if not len(near):
        return circuit.first_gains
    features = np.zeros((*candidates.shape, len(names)), np.float32)
    found = each(lambda term: _at_candidates(term.vectors[near], term.table, candidates), terms)
    for term, logits in zip(terms, found, strict=True):
        features[..., names.index(term.gain)] += logits
    limits = np.array([[gain.start, gain.floor, gain.spread] for gain in circuit.gains.values()]).T
    return dict(
        zip(names, fit_ndcg(margins(features, candidates), limits[0], *limits)[0].tolist(), strict=True)
    )


def _temperature(logits: Array, answers: Array) -> float:
    """The factor under which the answers are likeliest. It changes no rank."""
    own = logits[np.arange(len(answers)), answers]
    logits, own = logits[own > -np.inf], own[own > -np.inf]

    def loss(factor: float) -> float:
        return float(np.sum(softmax_rows(np.float32(factor) * logits) - factor * own))

    return float(minimize_scalar(loss, bounds=TEMPERATURES, options={"xatol": 0.02}).x)


def calibrate(
    circuit: Circuit, solution: HistorySolution, gains: Gains, held: HeldBack
) -> tuple[Gains, Score]:
    """The gains at the scale that makes the probabilities true, and their NDCG on these rows."""
    terms, tokens = circuit.terms(Queries(solution, held.prompts), gains), len(solution.vocabulary)
    vectors, table = _joined(terms, gains)

    def masked(logits: Array, chosen: Array | slice) -> Array:
        return only_candidates(logits, held.prompts[chosen], held.repeating)

    def ranks(piece: slice) -> tuple[Array, Array]:
        logits = vectors[piece] @ table.T
        popular = np.tile(solution.uses.astype(np.float32), (len(logits), 1))
        model, baseline = (ranks_among(masked(own, piece), held.answers[piece]) for own in (logits, popular))
        return model, baseline

    found, popular = map(np.concatenate, zip(*each(ranks, pieces(len(vectors), BATCH)), strict=True))
    data = f"{len(vectors):,} held-back rows of the input, by a model of the rest"
    sample = evenly(len(vectors), max(CALIBRATING // tokens, BATCH))
    factor = _temperature(masked(vectors[sample] @ table.T, sample), held.answers[sample])
    return {name: factor * gain for name, gain in gains.items()}, next_item_score(found, popular, data)
