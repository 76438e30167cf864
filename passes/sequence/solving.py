"""The passes that solve a circuit's tables from spans of a corpus, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.progress import stage
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.common.kneser_ney import KneserNey, kneser_ney
from tru_py.passes.sequence.attention import Regression, regress
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.cut_words import cut_word_counts, spared_memories
from tru_py.passes.sequence.ingest import count_followers, pair_counts
from tru_py.passes.sequence.opening import Opening, opening_of
from tru_py.passes.sequence.retrieval import copying
from tru_py.passes.sequence.selection import choose_contexts
from tru_py.passes.sequence.solution import Solution
from tru_py.passes.sequence.spine import Factors, first_factors, refine
from tru_py.passes.sequence.stream import sample
from tru_py.passes.sequence.tuning import TEXT, WALKS, Tuning
from tru_py.tokenizing.words import is_of_nodes

# Samples grow with the memories, and so with --size. Doubling either lowers perplexity by under 1%.
CHOICE_TOKENS = 128  # for each memory, from which contexts are chosen
REGRESSION_TOKENS = 64  # for each memory, on which the attention tables are solved
LEAST_SAMPLE = 3_000_000  # tokens; copy codes are drawn from this many
SMALL = 4_000_000  # tokens; up to here, an update chooses the contexts again, and repeats are not thinned
DISCOUNT_SCALE = 0.9  # of Kneser-Ney's discounts, since the spine's ridge shrinks rare followers too
MOST_DISCOUNTED = 0.65  # of a count, so that what followed a context once still leads there
SWEEPS, LARGE_SWEEPS = 6, 4  # of the spine; in a large corpus, the attention pass does more of that work
# The regression starts from these shares of a token's and a memory's row, which leaves room for its tables.
TOKEN_SHARE, MEMORY_SHARE = 0.8, 0.6


@dataclass(frozen=True, eq=False)
class Solved:
    """A solution, and what it takes to solve on from it."""

    solution: Solution
    followers: csr_array  # (states, tokens) counts
    factors: Factors
    figures: dict[str, dict[str, Any]]


def _tuning(corpus: Corpus) -> Tuning:
    return WALKS if is_of_nodes(corpus.vocabulary) else TEXT


def _sample(corpus: Corpus, spans: Sequence[slice], most: int, opening: Opening) -> Array:
    return sample(corpus, spans, max(most, LEAST_SAMPLE), opening.token)


def _contexts(corpus: Corpus, spans: Sequence[slice], circuit: Circuit, opening: Opening) -> Contexts:
    ids, vocabulary = _sample(corpus, spans, CHOICE_TOKENS * circuit.memories, opening), corpus.vocabulary
    depth, most = circuit.shape.depth, circuit.memories - spared_memories(vocabulary, circuit.memories)
    return choose_contexts(ids, len(vocabulary), vocabulary.end, corpus.line_breaks, depth, most)


@stage("mix")
def _mix(corpus: Corpus, followers: csr_array, contexts: Contexts) -> KneserNey:
    added = cut_word_counts(corpus.vocabulary, pair_counts(followers, contexts))
    added.resize((len(contexts), contexts.tokens))
    return kneser_ney(followers[: len(contexts)] + added, contexts, DISCOUNT_SCALE, MOST_DISCOUNTED)


def _spine_predictions(contexts: Contexts, factors: Factors) -> Array:
    shares = np.where(np.arange(len(contexts)) < contexts.tokens, TOKEN_SHARE, MEMORY_SHARE)
    return contexts.accumulate(factors.states * shares[:, None].astype(np.float32))


def solve(corpus: Corpus, spans: Sequence[slice], circuit: Circuit) -> Solved:
    opening, shape = opening_of(corpus), circuit.shape
    with stage("ingest"):
        contexts = _contexts(corpus, spans, circuit, opening)
        followers = count_followers(corpus, spans, contexts, opening.token, len(corpus.ids) > SMALL)
    mixed = _mix(corpus, followers, contexts)
    with stage("spine"):
        factors, spine_figures = first_factors(mixed, shape.rank)
        factors = refine(
            mixed, factors, SWEEPS if len(corpus.ids) <= SMALL else LARGE_SWEEPS, _tuning(corpus).ridge
        )
    with stage("attention"):
        ids = _sample(corpus, spans, REGRESSION_TOKENS * circuit.memories, opening)
        nothing = np.zeros((len(circuit.tables), *factors.outputs.shape), np.float32)
        start = Regression(nothing, _spine_predictions(contexts, factors), factors.outputs)
        regression = regress(ids, opening, contexts, mixed.prior, circuit.tables, start, _tuning(corpus))
    with stage("retrieval"):
        counts = followers.sum(axis=0)
        copied = copying(_sample(corpus, spans, 0, opening), counts, shape.copy_width - 1)
    solution = Solution(
        corpus.vocabulary, circuit.holding(len(contexts.keys)).residual, opening, counts, mixed.prior,
        contexts, circuit.tables, regression, copied,
    )  # fmt: skip
    return Solved(solution, followers, factors, {"spine": spine_figures})


def update(corpus: Corpus, spans: Sequence[slice], circuit: Circuit, solved: Solved) -> Solved:
    """Add the `spans` that `solved` lacks, and solve the spine on from where it stands.

    What the regression added stays. A further pass over so few passages would only bend it to them.
    """
    old, opening = solved.solution, solved.solution.opening
    corrections = old.regression.predictions - _spine_predictions(old.contexts, solved.factors)
    with stage("ingest"):
        if len(corpus.ids) <= SMALL:
            whole = [slice(0, len(corpus.ids))]
            contexts = _contexts(corpus, whole, circuit, opening)
            followers = count_followers(corpus, whole, contexts, opening.token)
        else:
            contexts = old.contexts
            followers = solved.followers + count_followers(corpus, spans, contexts, opening.token, True)
    mixed = _mix(corpus, followers, contexts)
    with stage("spine"):
        # A new context starts as its longest ending that was a state before.
        before = old.contexts.nearest(contexts)
        is_new = (before == before[contexts.parents]) & (np.arange(len(before)) >= contexts.tokens)
        rows = solved.factors.states[before] * ~is_new[:, None]
        factors = refine(
            mixed, replace(solved.factors, states=rows), int(len(corpus.ids) <= SMALL), _tuning(corpus).ridge
        )
    predictions = _spine_predictions(contexts, factors) + corrections[before]
    regression = Regression(
        old.regression.tables, predictions, old.outputs + factors.outputs - solved.factors.outputs
    )
    solution = replace(
        old, residual=circuit.holding(len(contexts.keys)).residual, counts=followers.sum(axis=0),
        prior=mixed.prior, contexts=contexts, regression=regression,
    )  # fmt: skip
    return Solved(solution, followers, factors, solved.figures)
