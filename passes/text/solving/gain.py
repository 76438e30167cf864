"""The held-back text on which the gains are fitted, as batches of sampled candidates."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, evenly, pieces
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.gain import sampled_batch
from tru_py.passes.common.softmax import SampledBatch, joined
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.solving.solution import Solution

QUERIES = 3072  # positions that are asked in one set of runs, at most
EARLY = 128  # positions at the start of a run, which are not asked
NEGATIVES = 1024  # tokens from outside a prompt, which its queries share; fewer bias the gains upward
NEGATIVE_POWER = 0.75  # they are drawn by this power of their count


def _sampled_batch(circuit: Circuit, prompt: Prompt, targets: Array) -> SampledBatch:
    """Retrieval lifts the prompt's tokens, so all of those are drawn."""
    odds = (prompt.solution.counts + 1.0) ** NEGATIVE_POWER
    drawn = np.minimum(1, NEGATIVES * odds / odds.sum())
    drawn[prompt.ids] = 1
    return sampled_batch(circuit, prompt, targets, drawn)


def sampled_batches(circuit: Circuit, solution: Solution, runs: Sequence[Array]) -> list[SampledBatch]:
    """A few batches from prompts that are these runs."""

    def of_run(run: Array) -> SampledBatch:
        ids = solution.vocabulary.opened(run[None])[0]
        # Early positions have little to copy, and most prompts are longer than they.
        first = min(len(ids) // 4, EARLY) * (not solution.opening.always_restarts)
        queries = first + evenly(len(ids) - 1 - first, QUERIES // len(runs))
        shown = solution.opening.restarted(ids) if solution.opening.always_restarts else ids
        return _sampled_batch(circuit, Prompt(solution, shown, queries), ids[queries + 1])

    solution.table_rows  # noqa: B018  (once, before the threads ask for it)
    batches = each(of_run, [run for run in runs if len(run) > 1])
    return [joined(batches[part]) for part in pieces(len(batches), -(-len(batches) // 2))]
