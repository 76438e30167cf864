"""Mix: how much each count weighs, and how fast each table fades with age, chosen on held-back rows."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each, evenly, kernel, pieces
from tru_py.metrics.histories import ndcg, only_candidates, ranks_among
from tru_py.passes.common.ndcg import fit_ndcg
from tru_py.passes.sequence.components.base import Gain, Gains
from tru_py.passes.sequence.histories.held_back import HeldBack
from tru_py.passes.sequence.histories.ingest import Cooccurrences
from tru_py.passes.sequence.histories.power_law import PowerLaw
from tru_py.passes.sequence.histories.residual import REPEATS, TOPICS, TRANSITIONS
from tru_py.passes.sequence.histories.shortlist import BATCH, margins, shortlist
from tru_py.passes.sequence.spine import Factors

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
    "lateness": Gain(1.5, spread=3.0),
    "trend": Gain(0.0, spread=0.2),
    "rating": Gain(0.0, spread=0.4),
}
EXPONENTS = (0.0, 0.4, 0.7, 1.0, 1.3, 1.8, 3.0)
FIRST_EXPONENTS = {TOPICS: 1.0, TRANSITIONS: 1.3, REPEATS: 0.4}
WORTH_A_CHANGE = 2.0  # in answers that rank first; less is noise
BALANCES, BALANCING = (1.0, 0.3, 0.1), 1000  # factors on the topics and the prior, and the rows that choose
_NOMINATING = 32  # the newest items of a prompt, whose transitions choose its negatives


@dataclass(frozen=True)
class FittedMix:
    weights: Gains
    exponents: Mapping[str, float]  # by table

    def _of(self, names: Iterable[str]) -> Array:
        """The whole table may have a feature that its rest lacked, as when only held-back ratings differ."""
        return np.array([self.weights.get(name, WEIGHTS[name].start) for name in names], np.float32)

    def sum(self, columns: Mapping[str, Array]) -> Array:
        return (np.column_stack(list(columns.values())) @ self._of(columns)).astype(np.float32)

    def transitions(self, counts: Cooccurrences) -> csr_array:
        return counts.transitions.matrix(counts.transitions.values @ self._of(counts.channels))


def first_mix(counts: Cooccurrences, tables: tuple[str, ...], ordered: bool) -> FittedMix:
    names = [TOPICS, *counts.channels, *counts.repeats, *counts.priors]
    exponents = {table: FIRST_EXPONENTS[table] * ordered for table in tables}
    return FittedMix({name: WEIGHTS[name].start for name in names}, exponents)


def _smooth_and_sparse(
    counts: Cooccurrences, topics: Factors, mix: FittedMix, size: int
) -> Callable[[Prefixes], tuple[Array, Array]]:
    """A function to two parts of the logits: those of the topics and the prior, and those of the counts."""
    laws = {table: PowerLaw(exponent, size) for table, exponent in mix.exponents.items()}
    transitions, prior = mix.transitions(counts), mix.sum(counts.priors)

    def parts(prompts: Prefixes) -> tuple[Array, Array]:
        def summed(table: str, prompts: Prefixes = prompts) -> csr_array:
            return prompts.matrix(laws[table].weights(prompts), len(prior))

        smooth = (mix.weights[TOPICS] * summed(TOPICS) @ topics.states) @ topics.outputs.T
        smooth += prior
        sparse = (summed(TRANSITIONS, prompts.newest(_NOMINATING)) @ transitions).toarray()
        if counts.repeats:
            sparse += summed(REPEATS).toarray() * mix.sum(counts.repeats)
        return smooth, sparse

    return parts


def _balance(parts: Callable[[Prefixes], tuple[Array, Array]], held: HeldBack) -> float:
    """The factor on the smooth part that ranks best. The fit is local, and cannot start far from it."""
    held = held[evenly(len(held.answers), BALANCING)]

    def worths(piece: slice) -> list[float]:
        (smooth, sparse), prompts = parts(held.prompts[piece]), held.prompts[piece]
        tried = (only_candidates(balance * smooth + sparse, prompts, held.repeating) for balance in BALANCES)
        return [ndcg(ranks_among(logits, held.answers[piece])).sum() for logits in tried]

    found = np.sum(each(worths, pieces(len(held.answers), BATCH)), axis=0)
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
    counts: Cooccurrences, topics: Factors, laws: list[PowerLaw], prompts: Prefixes, candidates: Array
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
    counts: Cooccurrences, topics: Factors, first: FittedMix, size: int, held: HeldBack
) -> tuple[FittedMix, HeldBack]:
    """The mix, and the rows whose answers were within its reach.

    Each table in turn steps through the exponents while that pays, with all weights fitted anew.
    """
    parts = _smooth_and_sparse(counts, topics, first, size)
    balance = _balance(parts, held)

    def balanced(piece: slice) -> Array:
        smooth, sparse = parts(held.prompts[piece])
        return balance * smooth + sparse

    near, candidates = shortlist(balanced, held)
    if not len(near):
        return first, held
    held, tried = held[near], EXPONENTS if any(first.exponents.values()) else EXPONENTS[:1]
    laws = [PowerLaw(exponent, size) for exponent in tried]
    batches = each(
        lambda at: _features(counts, topics, laws, held.prompts[at], candidates[at]), pieces(len(near), BATCH)
    )
    features = {table: np.concatenate([batch[table] for batch in batches]) for table in first.exponents}
    priors = np.stack([column[candidates] for column in counts.priors.values()], -1, dtype=np.float32)
    limits = np.array([[(gain := WEIGHTS[name]).start, gain.floor, gain.spread] for name in first.weights]).T
    limits[0] *= [balance if name in (TOPICS, *counts.priors) else 1 for name in first.weights]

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
    return FittedMix(dict(zip(first.weights, weights.tolist(), strict=True)), exponents), held
