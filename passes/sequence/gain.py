"""Gain: how much each component's term counts, fitted on held-back text.

The logits are linear in the gains, so this is a softmax regression whose features are the terms.
"""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, evenly, pieces
from tru_py.passes.common.softmax import SampledBatch, fit_softmax, joined, softmax_rows
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.solution import Solution

QUERIES = 3072  # positions that are asked in one set of runs, at most
EARLY = 128  # positions at the start of a run, which are not asked
NEGATIVES = 1024  # tokens from outside a prompt, which its queries share; fewer bias the gains upward
NEGATIVE_POWER = 0.75  # they are drawn by this power of their count
CANDIDATES = 40  # that a query keeps, drawn by the root of their probability under the first gains
PENALTY = 2.0  # the L2 penalty on a gain that is one spread from its start


def _sampled_batch(circuit: Circuit, prompt: Prompt, targets: Array) -> SampledBatch:
    """Each query's target, and a sample of the other tokens. Retrieval lifts the prompt's, so all count."""
    rng, gains = np.random.default_rng(targets[:8]), circuit.first_gains
    odds = (prompt.solution.counts + 1.0) ** NEGATIVE_POWER
    drawn = np.minimum(1, NEGATIVES * odds / odds.sum())
    drawn[prompt.ids] = drawn[targets] = 1
    tokens = np.flatnonzero(rng.random(len(drawn)) < drawn)
    logits = {name: np.zeros((len(targets), len(tokens)), np.float32) for name in gains}
    for term in circuit.terms(prompt, gains):
        logits[term.gain] += term.vectors.astype(np.float32) @ term.table[tokens].T.astype(np.float32)
    shares = np.sum([gains[name] * part for name, part in logits.items()], axis=0) - np.log(drawn[tokens])
    shares /= 2
    softmax_rows(shares)
    labels = tokens == targets[:, None]
    kept = np.where(labels, 1, np.minimum(1, CANDIDATES * shares))
    rows, columns = np.nonzero(rng.random(kept.shape) < kept)
    features = np.column_stack([part[rows, columns] for part in logits.values()])
    return SampledBatch(
        features, rows, labels[rows, columns] * 1.0, -np.log(kept[rows, columns] * drawn[tokens[columns]])
    )


def sampled_batches(circuit: Circuit, solution: Solution, runs: Sequence[Array]) -> list[SampledBatch]:
    """A few batches from prompts that are these runs."""

    def of_run(run: Array) -> SampledBatch:
        ids = solution.vocabulary.opened(run[None])[0]
        # Early positions have little to copy, and most prompts are longer than they.
        first = min(len(ids) // 4, EARLY) * (not solution.opening.always_restarts)
        queries = first + evenly(len(ids) - 1 - first, QUERIES // len(runs))
        shown = solution.opening.restarted(ids) if solution.opening.always_restarts else ids
        return _sampled_batch(circuit, Prompt(solution, shown, queries), ids[queries + 1])

    solution.compressed  # noqa: B018  (once, before the threads ask for it)
    batches = each(of_run, [run for run in runs if len(run) > 1])
    return [joined(batches[part]) for part in pieces(len(batches), -(-len(batches) // 2))]


def fit_gains(circuit: Circuit, batches: Sequence[SampledBatch], first: Gains) -> Gains:
    starts, floors, spreads = np.array([astuple(gain) for gain in circuit.gains.values()]).T
    weights = np.array(list(first.values()))
    fitted = fit_softmax(batches, np.ones(len(batches)), weights, starts, PENALTY / spreads**2, floors)
    return dict(zip(circuit.gains, fitted.tolist(), strict=True))
