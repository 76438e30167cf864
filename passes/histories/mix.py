"""Mix: the weights of the counts and the exponents of the tables, chosen on held-back questions."""

from collections.abc import Callable, Mapping

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.panels import Panels
from tru_py.core.rows import summed_rows
from tru_py.core.threads import each, evenly, kernel, pieces
from tru_py.metrics.histories import BATCH, Questions, outcomes
from tru_py.passes.circuit.circuit import limits
from tru_py.passes.circuit.power_law import PowerLaw
from tru_py.passes.circuit.queries import Cells
from tru_py.passes.common.least_squares import Factors
from tru_py.passes.common.ndcg import fit_ndcg
from tru_py.passes.common.sparse import add_cells
from tru_py.passes.histories.ingest import Cooccurrences
from tru_py.passes.histories.shortlist import shortlists
from tru_py.passes.histories.weights import REPEATS, TOPICS, TRANSITIONS, Mix

EXPONENTS = (0.0, 0.4, 0.7, 1.0, 1.3, 1.8, 3.0)
WORTH_A_CHANGE = 2.0  # in answers that rank first; less is noise
BALANCES, BALANCING = (
    (1.0, 0.3, 0.1),
    1000,
)  # factors on the topics and the prior, and the questions that choose
_NOMINATING = 32  # the newest items of a prompt, whose transitions choose its shortlist


def _weights(cells: Cells, exponent: float, size: int) -> csr_array:
    """Of each item of each prompt, as a head and the last item's embedding give them."""
    law = PowerLaw(exponent, size, first=int(cells.closed))
    weights = cells.weights(law)
    weights.data[weights.indptr[1:] - 1] += law.own * (not cells.closed)
    return weights


def _smooth_and_sparse(
    counts: Cooccurrences, topics: Factors, mix: Mix, size: int
) -> Callable[[Questions, Array], list[Array]]:
    """A function to the logits at each balance: a factor on those of the topics and the prior."""
    transitions, prior, outputs = counts.summed(mix), mix.sum(counts.priors), Panels(topics.outputs)

    def logits(asked: Questions, balances: Array) -> list[Array]:
        cells, newest = (
            Cells(counts.vocabulary, prompts)
            for prompts in (asked.prompts, asked.prompts.newest(_NOMINATING))
        )
        smooth = outputs.products(
            mix.scale(TOPICS) * summed_rows(_weights(cells, mix.exponents[TOPICS], size), topics.states)
        )
        smooth += prior
        sparse = _weights(newest, mix.exponents[TRANSITIONS], size) @ transitions
        if counts.repeats:
            sparse += _weights(cells, mix.exponents[REPEATS], size).multiply(mix.sum(counts.repeats))
        return [add_cells(smooth * np.float32(balance), csr_array(sparse)) for balance in balances]

    return logits


def _balance(logits: Callable[[Questions, Array], list[Array]], asked: Questions) -> float:
    """The one that ranks best. The fit is local, and cannot start far from it."""
    asked = asked[evenly(len(asked), BALANCING)]

    def worths(piece: slice) -> list[float]:
        return [outcomes(tried, asked[piece])[0].sum() for tried in logits(asked[piece], np.array(BALANCES))]

    found = np.sum(each(worths, pieces(len(asked), BATCH)), axis=0)
    return BALANCES[np.argmax(found - WORTH_A_CHANGE * np.arange(len(found)))]


@kernel
def _add_transitions(
    cells: tuple[Array, Array, Array], pairs: tuple[Array, Array, Array], candidates: Array, sums: Array
) -> None:
    """sums[query, candidate, law, channel] += weights[cell, law] · values[token → candidate, channel]"""
    (edges, tokens, weights), (starts, columns, values) = cells, pairs
    slots = np.full(len(starts), -1, np.int32)
    for query in range(len(candidates)):
        for slot in range(candidates.shape[1] - 1, -1, -1):
            slots[candidates[query, slot]] = slot
        for cell in range(edges[query], edges[query + 1]):
            for pair in range(starts[tokens[cell]], starts[tokens[cell] + 1]):
                slot = slots[columns[pair]]
                if slot >= 0:
                    for law in range(weights.shape[1]):
                        for channel in range(values.shape[1]):
                            sums[query, slot, law, channel] += weights[cell, law] * values[pair, channel]
        for slot in range(candidates.shape[1]):
            slots[candidates[query, slot]] = -1


def _features(
    counts: Cooccurrences, topics: Factors, summed: list[csr_array], candidates: Array
) -> dict[str, Array]:
    """By table: (queries, candidates, laws, features). `summed` has each law's weights."""
    pairs, weights = counts.transitions, np.column_stack([matrix.data for matrix in summed])
    cells = (summed[0].indptr, summed[0].indices, weights)

    def through(starts: Array, columns: Array, values: Array) -> Array:
        sums = np.zeros((*candidates.shape, len(summed), values.shape[1]), np.float32)
        _add_transitions(cells, (starts, columns, values), candidates, sums)
        return sums

    vectors = np.stack([summed_rows(matrix, topics.states) for matrix in summed], -1)
    found = {
        TOPICS: (topics.outputs[candidates] @ vectors)[..., None],
        TRANSITIONS: through(pairs.starts, pairs.columns, pairs.values),
    }
    if counts.repeats:
        itself = np.arange(len(pairs.starts), dtype=np.int32)
        found[REPEATS] = through(
            itself, itself, np.stack(list(counts.repeats.values()), -1, dtype=np.float32)
        )
    return found


def fit_mix(
    counts: Cooccurrences, topics: Factors, first: Mix, size: int, asked: Questions
) -> tuple[Mix, Questions]:
    """The mix, and the questions whose answers were within its reach.

    Each table in turn steps through the exponents while that pays, with all weights fitted anew.
    """
    logits = _smooth_and_sparse(counts, topics, first, size)
    balance = _balance(logits, asked)
    near, lists = shortlists(lambda piece: logits(asked[piece], np.array([balance]))[0], asked)
    if not len(near):
        return first, asked
    asked, tried = asked[near], EXPONENTS if any(first.exponents.values()) else EXPONENTS[:1]
    candidates = np.maximum(lists.candidates, 0)

    def features_of(piece: slice) -> dict[str, Array]:
        cells = Cells(counts.vocabulary, asked.prompts[piece])
        return _features(
            counts, topics, [_weights(cells, exponent, size) for exponent in tried], candidates[piece]
        )

    batches = each(features_of, pieces(len(near), BATCH))
    features = {table: np.concatenate([batch[table] for batch in batches]) for table in first.exponents}
    priors = np.stack([column[candidates] for column in counts.priors.values()], -1, dtype=np.float32)
    names = [TOPICS, *counts.channels, *counts.repeats, *counts.priors]
    bounds = limits({name: first.limits[name] for name in names})
    bounds[0] *= [balance if name in (TOPICS, *counts.priors) else 1 for name in names]

    def fitted(laws: Mapping[str, int], weights: Array) -> tuple[Array, float]:
        chosen = np.concatenate([*(features[table][:, :, law] for table, law in laws.items()), priors], -1)
        return fit_ndcg(chosen, lists, weights, bounds)

    best = {table: tried.index(exponent) for table, exponent in first.exponents.items()}
    weights, worth = fitted(best, bounds[0])
    for table, step in ((table, step) for table in first.exponents for step in (1, -1)):
        while 0 <= (law := best[table] + step) < len(tried):
            found, gained = fitted(best | {table: law}, weights)
            if gained < worth + WORTH_A_CHANGE:
                break
            best[table], weights, worth = law, found, gained
    exponents = {table: tried[law] for table, law in best.items()}
    return Mix(first.closed, exponents, dict(zip(names, weights.tolist(), strict=True))), asked
