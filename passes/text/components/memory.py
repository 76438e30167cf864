"""N-gram memory: one neuron for each context, which fires when all its ids match and is silent otherwise."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Neurons
from tru_py.core.threads import each, pieces
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import back
from tru_py.passes.text.solving.solution import Solution

# A gate is MARGIN on a match, and each wrong bit takes off PENALTY. At five to eight, Q4_0 and Q5_0 hold both
# exactly, and Q5_1 nearly holds the zeros between them.
MARGIN, PENALTY = 160.0, 256.0
GAINS = {  # one for each of a state's traits
    "memory": Gain(0.9, floor=0.25),
    "memory, rarity": Gain(0.0),
    "memory, length": Gain(0.0),
    "memory, variety": Gain(0.0),
}


def remember(spellings: Array, rows: Array, ids: Array, first: int, allotment: Allotment) -> Neurons:
    """From the neuron `first` on, have each context of `spellings` add its row to the prediction."""
    residual, block, length = allotment.residual, allotment.block, spellings.shape[1]
    penalties, one = PENALTY * (ids - 1), residual.at("constant")

    def fill(piece: slice) -> None:
        neurons = slice(first + piece.start, first + piece.stop)
        for offset, tokens in enumerate(spellings[piece].T):
            block.gate[neurons, residual[back(offset)]] = penalties[tokens]
        # Neighbours share a quantised block, so `up` holds each one's length and `down` its direction.
        lengths = np.sqrt(np.einsum("ij,ij->i", rows[piece], rows[piece]) / rows.shape[1]) + 1e-6
        block.gate[neurons, one], block.up[neurons, one] = MARGIN, lengths
        block.down[residual["prediction"], neurons] = (rows[piece] / (MARGIN * lengths[:, None])).T

    each(fill, pieces(len(rows), 1024))  # a transpose is many times quicker within the CPU's cache
    purpose = f"one neuron for each remembered context of {length} tokens"
    return Neurons(
        allotment.block_index, first, first + len(rows), f"{length}-token memory", purpose, "memory"
    )


class Memory(Component[Solution, Prompt]):
    """A neuron writes what its state predicts beyond its parent. This run holds the contexts from `first` on.

    The first run declares the gains, which all share.
    """

    writes = ("prediction",)

    def __init__(self, depth: int, first: int, neurons: int) -> None:
        self.first, self.neurons, self.name = first, neurons, f"memories from {first}"
        self.reads, self.gains = (
            ["constant", *map(back, range(depth + 1))],
            {} if first else GAINS,
        )

    def _states(self, solution: Solution) -> range:
        first, count = solution.contexts.tokens + self.first, len(solution.contexts)
        return range(min(first, count), min(first + self.neurons, count))

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution, own, states = prompt.solution, self._states(prompt.solution), prompt.states
        sums = np.zeros((len(GAINS), len(states), solution.predictions.shape[1]), np.float32)
        while (states >= own.start).any():
            parents, held = solution.contexts.parents[states], (states >= own.start) & (states < own.stop)
            added = solution.predictions[states] - solution.predictions[parents]
            sums += (solution.state_traits[states].T * held)[:, :, None] * added
            states = parents
        return [
            Term(name, "prediction", rows, solution.outputs) for name, rows in zip(GAINS, sums, strict=True)
        ]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Neurons]:
        contexts, own, runs = solution.contexts, self._states(solution), []
        weights = np.array([gains[name] for name in GAINS], np.float32)
        for level, spellings in zip(contexts.levels, contexts.spellings(), strict=True):
            states = slice(max(level.start, own.start), min(level.stop, own.stop))
            if states.start < states.stop:
                added = solution.predictions[states] - solution.predictions[contexts.parents[states]]
                added *= (solution.state_traits[states] @ weights)[:, None]
                held = spellings[states.start - level.start : states.stop - level.start]
                runs.append(
                    remember(
                        held,
                        added,
                        solution.ids,
                        allotment.neurons.start + states.start - own.start,
                        allotment,
                    )
                )
        return runs
