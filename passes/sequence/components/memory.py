"""N-gram memory: one neuron for each context, which fires when all its ids match and is silent otherwise."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Neurons
from tru_py.core.threads import pieces
from tru_py.passes.sequence.components.base import Allotment, Component, Gains, Term
from tru_py.passes.sequence.components.token import COUNTED
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.residual import back
from tru_py.passes.sequence.shape import Widths
from tru_py.passes.sequence.solution import Solution

# A gate is MARGIN on a match, and each wrong bit takes off PENALTY. At five to eight, Q4_0 and Q5_0 hold both
# exactly, and Q5_1 nearly holds the zeros between them.
MARGIN, PENALTY = 160.0, 256.0


class Memory(Component):
    """A neuron writes what its state predicts beyond its parent. Each block holds a run of the states, after
    `before` blocks that are full of them. `shares` is the component that has the first neurons of this block.
    """

    name = "memory"
    writes = ("prediction",)
    gains = {"memory": COUNTED}

    def __init__(self, depth: int, before: int = 0, shares: Component | None = None) -> None:
        self.depth, self.before, self.shares = depth, before, shares

    @property
    def reads(self) -> Sequence[str]:
        return ["constant", *map(back, range(self.depth + 1))]

    def neurons(self, shape: Widths) -> int:
        return max(shape.neurons - (self.shares.neurons(shape) if self.shares else 0), 0)

    def _states(self, solution: Solution) -> range:
        shape, contexts = solution.residual.shape, solution.contexts
        first = contexts.tokens + self.before * shape.neurons
        return range(min(first, len(contexts)), min(first + self.neurons(shape), len(contexts)))

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution, own = prompt.solution, self._states(prompt.solution)
        longest = [prompt.states]  # then the longest below the end of this run, and below its start
        for stop in (own.stop, own.start):
            states = longest[-1]
            while (states >= stop).any():
                states = np.where(states >= stop, solution.contexts.parents[states], states)
            longest.append(states)
        predictions = solution.regression.predictions
        return [
            Term("memory", "prediction", predictions[longest[1]] - predictions[longest[2]], solution.outputs)
        ]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Neurons]:
        contexts, residual, block, own = (
            solution.contexts,
            solution.residual,
            allotment.block,
            self._states(solution),
        )
        penalties, predictions = PENALTY * (solution.ids - 1), solution.regression.predictions
        runs, shift, one = [], allotment.neurons.start - own.start, residual.at("constant")
        for level, spellings in zip(contexts.levels, contexts.spellings(), strict=True):
            first, stop, length = max(level.start, own.start), min(level.stop, own.stop), spellings.shape[1]
            if first >= stop:
                continue
            neurons = slice(first + shift, stop + shift)
            for offset, tokens in enumerate(spellings[first - level.start : stop - level.start].T):
                block.gate[neurons, residual[back(offset)]] = penalties[tokens]
            added = predictions[first:stop] - predictions[contexts.parents[first:stop]]
            # Neighbours share a quantised block, so `up` holds each one's length and `down` its direction.
            lengths = np.sqrt(np.mean(added * added, axis=1)) + 1e-6
            block.gate[neurons, one], block.up[neurons, one] = MARGIN, gains["memory"] * lengths
            added /= MARGIN * lengths[:, None]
            for piece in pieces(len(added), 256):  # a transpose is many times quicker within the CPU's cache
                block.down[residual["prediction"], neurons][:, piece] = added[piece].T
            name, purpose = (
                f"{length}-token memory",
                f"one neuron for each remembered context of {length} tokens",
            )
            runs.append(Neurons(allotment.block_index, neurons.start, neurons.stop, name, purpose, "memory"))
        return runs
