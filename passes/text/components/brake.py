"""The loop brake: where the last tokens have just come several times, the logits flatten.

Sampling cuts off the tail, which makes a likely repeat certain, and retrieval then trusts it the more.
"""

from collections.abc import Sequence

import numpy as np

from tru_py.core.anatomy import Head, Neurons
from tru_py.core.model import aligned
from tru_py.passes.circuit.component import Allotment, Component, Gain, Gains, Term
from tru_py.passes.text.components.matching import Matching
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import TextShape
from tru_py.passes.text.solving.solution import Solution

ONSET = 5 / 8  # the share of attention that still rests when the brake begins; Q4_0 holds eighths exactly
SLOPE = 64.0  # of the gates, so steep that SiLU is linear past the onset
STRENGTH = 4.0  # the least gain. Real text would choose less, but a sample is not real text
SHARES = {"copy": 0.3, "prediction": 0.7}  # of the gain, by the subspace that it scales down


class Brake(Component[Solution, Prompt]):
    """Its head counts recent repeats: after n of them, the share 3 / (n + 3) of its attention rests.

    A neuron for each coordinate multiplies that by how far this share is below the onset.
    """

    name = "loop brake"
    heads = 1
    writes = ("rested", *SHARES)

    def __init__(self, matching: Matching, shape: TextShape) -> None:
        self.matching, self.reads = matching, matching.reads
        self.neurons, self.gains = (
            aligned(shape.copy_width + shape.rank),
            {self.name: Gain(STRENGTH, STRENGTH)},
        )

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        gates = SLOPE * (ONSET - self.matching.attention(prompt) @ prompt.solution.starts[prompt.ids])
        pressure, found = -(gates / (1 + np.exp(-gates)) / SLOPE)[:, None], []
        for subspace, share in SHARES.items():
            if terms := [term for term in earlier if term.subspace.startswith(subspace)]:
                vectors = sum(gains[term.gain] * term.vectors for term in terms)
                found.append(Term(self.name, "braked", share * pressure * vectors, terms[0].table))
        return found

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head | Neurons]:
        residual, block, (head,), first = (
            allotment.residual,
            allotment.block,
            allotment.heads,
            allotment.neurons.start,
        )
        self.matching.lower(solution, residual, head)
        head.value[0, residual.at("start")] = head.output[0, residual.at("rested")] = 1
        stop = first
        for subspace, share in SHARES.items():
            scaled = np.r_[residual[subspace]]
            neurons, stop = stop + np.arange(len(scaled)), stop + len(scaled)
            block.gate[neurons, residual.at("constant")], block.gate[neurons, residual.at("rested")] = (
                SLOPE * ONSET,
                -SLOPE,
            )
            block.up[neurons, scaled], block.down[scaled, neurons] = 1, -share * gains[self.name] / SLOPE
        counting, braking = (
            "counts the recent repeats of the last tokens",
            "scales the prediction and copying down after several repeats",
        )
        return [
            Head(*head.place, "repeat count", "context", counting, "start", "rested", directed=True),
            Neurons(allotment.block_index, first, stop, self.name, braking, "damping"),
        ]
