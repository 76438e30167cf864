"""Mix: how much each count weighs, and how fast each table fades with age, chosen on held-back rows."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each, kernel, pieces
from tru_py.passes.common.ndcg import fit_ndcg
from tru_py.passes.sequence.components.base import Gain, Gains
from tru_py.passes.sequence.histories.held_back import HeldBack
from tru_py.passes.sequence.histories.ingest import Counts
from tru_py.passes.sequence.histories.power_law import PowerLaw
from tru_py.passes.sequence.histories.residual import REPEATS, TOPICS, TRANSITIONS
from tru_py.passes.sequence.spine import Factors
from tru_py.tokenizing.words import FIRST_WORD

# Of the features, in logits. The starts are about what tables of products and of films are fitted to.
WEIGHTS = {
    TOPICS: Gain(0.9, floor=0.0, spread=0.4),
    "beside": Gain(1.0, spread=3.0),
    "later": Gain(9.0, floor=0.0, spread=5.0),
    "next": Gain(2.0, spread=4.0),
    "earlier": Gain(0.0, spread=4.0),
    "at once": Gain(0.0, spread=4.0),
    "liked": Gain(0.0, spread=4.0),
    "regressed": Gain(40.0, floor=0.0, spread=40.0),
    "repeat": Gain(2.0, spread=2.0),
    "staple": Gain(0.0, spread=3.0),
    "popularity": Gain(0.3, spread=0.3),
    "late popularity": Gain(0.25, spread=0.3),
    "trend": Gain(0.0, spread=0.2),
    "rating": Gain(0.0, spread=0.4),
}
EXPONENTS = (0.0, 0.4, 0.7, 1.0, 1.3, 1.8)
FIRST_EXPONENTS = {TOPICS: 1.0, TRANSITIONS: 1.3, REPEATS: 0.4}
WORTH_A_CHANGE = 2.0  # in answers that rank first; less is noise
NEGATIVES = 100  # the best under the first weights. An answer that ranks below them all cannot reach the top
_NOMINATING = 32  # the newest items of a prompt, whose transitions choose its negatives
_SCORES = 2**21  # at a time


@dataclass(frozen=True)
class Mix:
    weights: Gains
    exponents: Mapping[str, float]  # by table

    def sum(self, columns: Mapping[str, Array]) -> Array:
        return np.sum([self.weights[name] * column for name, column in columns.items()], 0, np.float32)

    def transitions(self, counts: Counts) -> csr_array:
        weights = np.float32([self.weights[name] for name in counts.channels])
        return counts.transitions.matrix(counts.transitions.values @ weights)


def first_mix(counts: Counts, tables: tuple[str, ...], ordered: bool) -> Mix:
    names = [TOPICS, *counts.channels, *counts.repeats, *counts.priors]
    exponents = {table: FIRST_EXPONENTS[table] * ordered for table in tables}
    return Mix({name: WEIGHTS[name].start for name in names}, exponents)


def shortlist(counts: Counts, topics: Factors, mix: Mix, size: int, held: HeldBack) -> tuple[HeldBack, Array]:
    """The queries whose answer is within reach, and their (queries, candidates) tokens, the answer first."""
    laws = {table: PowerLaw(exponent, size) for table, exponent in mix.exponents.items()}
    transitions, prior = mix.transitions(counts), mix.sum(counts.priors)
    tokens = len(prior)
    negatives = min(NEGATIVES, tokens - FIRST_WORD - 1)

    def summed(table: str, prompts: Prefixes) -> csr_array:
        return prompts.matrix(laws[table].weights(prompts), tokens)

    def best(piece: slice) -> tuple[Array, Array]:
        prompts, answers = held.prompts[piece], held.answers[piece]
        scores = (mix.weights[TOPICS] * summed(TOPICS, prompts) @ topics.states) @ topics.outputs.T
        scores += prior
        scores += (summed(TRANSITIONS, prompts.newest(_NOMINATING)) @ transitions).toarray()
        if held.repeating:
            scores += summed(REPEATS, prompts).toarray() * mix.sum(counts.repeats)
        else:
            scores[prompts.owners, prompts.tokens] = -np.inf
        own = scores[np.arange(len(answers)), answers]
        scores[np.arange(len(answers)), answers] = scores[:, :FIRST_WORD] = -np.inf
        near = np.flatnonzero(np.count_nonzero(scores >= own[:, None], axis=1) <= negatives)
        chosen = np.argpartition(-scores[near], negatives)[:, :negatives]
        # Where a prompt leaves too few items, the answer fills their places and ties with itself.
        chosen = np.where(np.isinf(scores[near[:, None], chosen]), answers[near, None], chosen)
        return piece.start + near, np.column_stack([answers[near], chosen]).astype(np.int32)

    found = each(best, pieces(len(held.answers), max(_SCORES // tokens, 32)))
    near, candidates = map(np.concatenate, zip(*found, strict=True))
    return held[near], candidates


@kernel
def _add_transitions(
    cells: tuple[Array, Array, Array], pairs: tuple[Array, Array, Array], candidates: Array, sums: Array
) -> None:
    """sums[query, candidate, law, channel] += weight[cell, law] · values[the cell's token → candidate, channel]"""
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
    counts: Counts, topics: Factors, laws: list[PowerLaw], prompts: Prefixes, candidates: Array
) -> dict[str, Array]:
    """By table: (queries, candidates, laws, features)."""
    weights, pairs = np.column_stack([law.weights(prompts) for law in laws]), counts.transitions
    summed = [prompts.matrix(own, len(topics.states)) for own in weights.T]
    vectors = np.stack([matrix @ topics.states for matrix in summed], -1)
    sums = np.zeros((*candidates.shape, len(laws), len(counts.channels)), np.float32)
    cells = (prompts.edges, prompts.tokens, weights)
    _add_transitions(cells, (pairs.starts, pairs.columns, pairs.values), candidates, sums)
    found = {TOPICS: (topics.outputs[candidates] @ vectors)[..., None], TRANSITIONS: sums}
    if counts.repeats:
        held = np.stack(
            [matrix[np.arange(len(prompts))[:, None], candidates].toarray() for matrix in summed], -1
        )
        readiness = np.stack([column[candidates] for column in counts.repeats.values()], -1, dtype=np.float32)
        found[REPEATS] = held[..., None] * readiness[:, :, None]
    return found


def fit_mix(
    counts: Counts, topics: Factors, first: Mix, size: int, prompts: Prefixes, candidates: Array
) -> Mix:
    """Each table in turn steps through the exponents while that pays, with all weights fitted anew."""
    tried = EXPONENTS if any(first.exponents.values()) else EXPONENTS[:1]
    laws = [PowerLaw(exponent, size) for exponent in tried]
    parts = each(
        lambda at: _features(counts, topics, laws, prompts[at], candidates[at]), pieces(len(prompts), 128)
    )
    features = {table: np.concatenate([part[table] for part in parts]) for table in first.exponents}
    priors = np.stack([column[candidates] for column in counts.priors.values()], -1, dtype=np.float32)
    limits = np.array([[(gain := WEIGHTS[name]).start, gain.floor, gain.spread] for name in first.weights]).T

    def fitted(laws: Mapping[str, int], weights: Array) -> tuple[Array, float]:
        chosen = np.concatenate([*(features[table][:, :, law] for table, law in laws.items()), priors], -1)
        return fit_ndcg(margins(chosen, candidates), weights, *limits)

    best = {table: tried.index(exponent) for table, exponent in first.exponents.items()}
    weights, worth = fitted(best, limits[0])
    for table, step in ((table, step) for table in first.exponents for step in (1, -1)):
        while 0 <= (law := best[table] + step) < len(tried):
            found, gained = fitted(best | {table: law}, weights)
            if gained < worth + WORTH_A_CHANGE:
                break
            best[table], weights, worth = law, found, gained
    exponents = {table: tried[law] for table, law in best.items()}
    return Mix(dict(zip(first.weights, weights.tolist(), strict=True)), exponents)


def margins(features: Array, candidates: Array) -> Array:
    """Each negative's (queries, candidates, features) less the answer's. A filler ties in all."""
    found = features[:, 1:] - features[:, :1]
    found[candidates[:, 1:] == candidates[:, :1]] = 0
    return found
