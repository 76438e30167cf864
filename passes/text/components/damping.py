"""Damping: where a long match was found, the other logits count for less."""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Neurons
from tru_py.core.model import aligned
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import COPY_SOURCE, COPY_TARGET
from tru_py.passes.text.solving.solution import Solution

SLOPE = 64.0  # of the gate in the match's share, so steep that SiLU is linear in it


class Damping(Component[Solution, Prompt]):
    """A neuron for each coordinate multiplies it by the share of `head`'s attention that did not rest."""

    name = "damping"
    reads = ("match", "prediction", "constant")
    writes = ("prediction", "constant")
    gains = {"damping": Gain(0.35, floor=0.0), "damping, prior": Gain(0.0, floor=0.0)}

    def __init__(self, head: str, rank: int) -> None:
        self.head, self.neurons = head, aligned(rank + 1)

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        share = next(term.vectors[:, -1:] for term in earlier if term.gain == self.head)
        prediction = sum(gains[term.gain] * term.vectors for term in earlier if term.subspace == "prediction")
        prior = np.sum(
            [gains[term.gain] * term.table for term in earlier if term.subspace == "constant"], axis=0
        )
        return [
            Term("damping", "prediction", -share * prediction, prompt.solution.outputs),
            Term("damping, prior", "constant", -share, prior),
        ]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Neurons]:
        residual, block, first = allotment.residual, allotment.block, allotment.neurons.start
        damped = np.r_[residual["prediction"], residual["constant"]]
        neurons, slope = first + np.arange(len(damped)), SLOPE / gains[self.head]
        block.gate[neurons, residual.at("match")] = slope
        block.gate[neurons, residual.at("constant")] = -slope * COPY_SOURCE / COPY_TARGET  # the token's own 1
        block.up[neurons, damped] = 1
        block.down[damped, neurons] = -gains["damping"] / SLOPE
        block.down[damped[-1], neurons[-1]] = -gains["damping, prior"] / SLOPE
        purpose = "scales the prediction and the prior down where a long match was found"
        return [Neurons(allotment.block_index, first, first + len(damped), self.name, purpose, "damping")]
