"""The passes that solve a circuit's tables from spans of a corpus, in order."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.special import xlogy

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.progress import stage
from tru_py.core.threads import meanwhile
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.common.kneser_ney import KneserNey, kneser_ney
from tru_py.passes.common.least_squares import Factors
from tru_py.passes.text.counting.followers import count_followers, pair_counts
from tru_py.passes.text.counting.opening import Opening, opening_of
from tru_py.passes.text.counting.selection import choose_contexts
from tru_py.passes.text.counting.stream import sample
from tru_py.passes.text.shape import TextShape
from tru_py.passes.text.solving.copy_codes import copy_codes
from tru_py.passes.text.solving.regression import regress
from tru_py.passes.text.solving.solution import Solution
from tru_py.passes.text.solving.spine import first_factors, refine
from tru_py.passes.text.solving.tuning import Tuning

# Samples grow with the memories, and so with --size.
CHOICE_TOKENS = 128  # for each memory, from which contexts are chosen; twice as many gain under 1%
REGRESSION_TOKENS = 22  # for each memory, times the entropy^1.5, since prose gains more from them than code
LEAST_SAMPLE = 3_000_000  # tokens; copy codes are drawn from this many
SMALL = 4_000_000  # tokens; up to here, an update chooses the contexts again, and repeats are not thinned
RIDGE_POWER, RIDGE_LEVELS = 0.25, 3  # the ridge grows with the corpus, up to so many million tokens
DISCOUNT_SCALE = 0.8  # of Kneser-Ney's discounts, since the spine's ridge shrinks rare followers too
MOST_DISCOUNTED = 0.65  # of a count, so that what followed a context once still leads there
SWEEPS, LARGE_SWEEPS = 6, 4  # of the spine; in a large corpus, the attention pass does more of that work
# The regression starts from these shares of a token's and a memory's row, which leaves room for its tables.
TOKEN_SHARE, MEMORY_SHARE = 0.85, 0.6


@dataclass(frozen=True, eq=False)
class Task:
    corpus: Corpus
    shape: TextShape
    circuit: Circuit
    tuning: Tuning

    @cached_property
    def opening(self) -> Opening:
        return opening_of(self.corpus)

    @property
    def is_small(self) -> bool:
        return len(self.corpus.ids) <= SMALL

    @property
    def ridge(self) -> float:
        """In a larger corpus, more of what a rare context shows is chance."""
        return self.tuning.ridge * min(len(self.corpus.ids) / 1e6, RIDGE_LEVELS) ** RIDGE_POWER

    def sample(self, spans: Sequence[slice], tokens_a_memory: float) -> Array:
        most = max(int(tokens_a_memory * self.shape.memories), LEAST_SAMPLE)
        return sample(self.corpus, spans, most, self.opening.token)

    def contexts(self, spans: Sequence[slice]) -> Contexts:
        ids, vocabulary = self.sample(spans, CHOICE_TOKENS), self.corpus.vocabulary
        return choose_contexts(ids, len(vocabulary), vocabulary.end, self.shape.depth, self.shape.memories)

    def followers(self, spans: Sequence[slice], contexts: Contexts) -> csr_array:
        return count_followers(self.corpus, spans, contexts, self.opening.token, not self.is_small)


@dataclass(frozen=True, eq=False)
class Solved:
    """A solution, and what it takes to solve on from it."""

    solution: Solution
    followers: csr_array  # (states, tokens) counts
    factors: Factors
    spine: dict[str, Any]  # its figures


@stage("mix")
def _mix(followers: csr_array, contexts: Contexts) -> KneserNey:
    return kneser_ney(followers[: len(contexts)], contexts, DISCOUNT_SCALE, MOST_DISCOUNTED)


def _spine_predictions(contexts: Contexts, rows: Array) -> Array:
    shares = np.where(np.arange(len(contexts)) < contexts.tokens, TOKEN_SHARE, MEMORY_SHARE)
    return contexts.accumulate(rows * shares[:, None].astype(np.float32))


def _entropy(followers: csr_array) -> float:
    """Of a token after its state, in nats."""
    counts, totals = followers.data, followers.sum(axis=1)
    return float(xlogy(totals, totals).sum() - xlogy(counts, counts).sum()) / max(int(counts.sum()), 1)


def _state_traits(mixed: KneserNey) -> Array:
    """What tells how far a state's row can be trusted. Each lies within about ±1."""
    totals, levels = np.maximum(mixed.totals, 1), mixed.contexts.levels
    lengths = np.repeat(np.arange(len(levels)), [level.stop - level.start for level in levels])
    variety = np.diff(mixed.discounted.indptr) / totals
    return np.column_stack(
        [np.ones(len(totals)), 3 / np.sqrt(totals + 3) - 0.5, lengths - 1.5, 2 * variety - 1]
    ).astype(np.float32)


def solve(task: Task, spans: Sequence[slice]) -> Solved:
    tables = {part.name: table for part in task.circuit if (table := getattr(part, "table", None))}
    with stage("ingest"):
        contexts = task.contexts(spans)
        followers = task.followers(spans, contexts)
    mixed = _mix(followers, contexts)
    counts = followers.sum(axis=0)
    with (
        stage("spine"),
        meanwhile(lambda: copy_codes(task.sample(spans, 0), counts, task.shape.copy_width - 1)) as codes,
    ):
        factors, spine_figures = first_factors(mixed, task.shape.rank)
        factors = refine(mixed, factors, SWEEPS if task.is_small else LARGE_SWEEPS, task.ridge)
    with stage("regression"):
        start = Factors(_spine_predictions(contexts, factors.states), factors.outputs)
        ids = task.sample(spans, REGRESSION_TOKENS * _entropy(followers) ** 1.5)
        regression = regress(ids, task.opening, contexts, mixed.prior, [*tables.values()], start, task.tuning)
    shape = replace(task.shape, memories=len(contexts.keys))
    with stage("compression"):
        parts = (
            pair_counts(followers, contexts),
            mixed.prior,
            contexts,
            _state_traits(mixed),
            regression.predictions,
            regression.outputs,
            codes.result(),
        )
        solution = Solution(task.corpus.vocabulary, task.opening, shape, *parts, {})
        return Solved(solution.with_tables(tables, regression.tables), followers, factors, spine_figures)


def update(task: Task, spans: Sequence[slice], solved: Solved) -> Solution:
    """Add the `spans` that `solved` lacks, and solve the spine on from where it stands.

    What the regression added stays. A further pass over so few passages would only bend it to them.
    """
    if not spans:
        return solved.solution
    old, whole = solved.solution, [slice(0, len(task.corpus.ids))]
    contexts = task.contexts(whole) if task.is_small else old.contexts
    followers = (
        task.followers(whole, contexts)
        if task.is_small
        else solved.followers + task.followers(spans, contexts)
    )
    mixed = _mix(followers, contexts)
    # A new context starts as its longest ending that was a state before.
    before = old.contexts.nearest(contexts)
    start = replace(solved.factors, states=solved.factors.states[before])
    start.states[(before == before[contexts.parents]) & (np.arange(len(before)) >= contexts.tokens)] = 0
    factors = refine(mixed, start, int(task.is_small), task.ridge)
    predictions = _spine_predictions(contexts, np.subtract(factors.states, start.states, out=start.states))
    predictions += old.predictions.take(before, axis=0, out=factors.states, mode="clip")
    outputs = old.outputs + factors.outputs - solved.factors.outputs
    return replace(
        old,
        shape=replace(task.shape, memories=len(contexts.keys)),
        pairs=pair_counts(followers, contexts),
        prior=mixed.prior,
        contexts=contexts,
        state_traits=_state_traits(mixed),
        predictions=predictions,
        outputs=outputs,
    )
