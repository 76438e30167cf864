"""The components of a model of histories, and the widest shape of them that fits the size."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from tru_py.core.model import ALIGNMENT, Model, aligned
from tru_py.core.options import Options
from tru_py.core.threads import pieces
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.common.sizing import first_fitting
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.components.decay import Decay
from tru_py.passes.sequence.components.popularity import Popularity
from tru_py.passes.sequence.histories.power_law import CONTEXT_LENGTH, THETA, PowerLaw
from tru_py.passes.sequence.histories.residual import TOPICS, HistoryResidual
from tru_py.passes.sequence.histories.solution import HistorySolution
from tru_py.passes.sequence.lowering import assemble
from tru_py.passes.sequence.residual import Residual
from tru_py.passes.sequence.shape import Widths
from tru_py.tokenizing.words import FIRST_WORD

RANK = 256  # of the topics; half as many lose about 1% of NDCG, and the spine's time follows it
CODE_WIDTH = 1088  # wider codes rank hardly better, and every suggestion pays for more
EXACT_WIDTH = 1984  # of all tables of codes together, up to which each item has a coordinate of its own
HEAD_SIZES = (128, 64, 32)  # a larger head follows the power law more closely
MAX_HEADS = 21  # what the widest model needs, so that a wide one never has small heads


@dataclass(frozen=True)
class HistoryShape(Widths):
    tables: str = "q8_0"  # how the embedding and the output head are stored


class HistoryCircuit(Circuit):
    shape: HistoryShape

    @cached_property
    def residual(self) -> Residual:
        return HistoryResidual(self.shape, {name for part in self for name in part.reads})

    @property
    def heads(self) -> int:
        return self.residual.width // self.shape.head_size

    @property
    def storage(self) -> Mapping[str, str]:
        """A row of the block has at most one weight, which Q4_0 holds as well as f16 does."""
        coarse = dict.fromkeys(super().storage, "q4_0") | dict.fromkeys(
            ("embedding", "unembedding"), self.shape.tables
        )
        return coarse if self.shape.quantised else super().storage


def history_circuit(shape: HistoryShape, exponents: Mapping[str, float]) -> HistoryCircuit:
    """`exponents` names the tables, each with the power of age by which it is read."""
    heads = [
        Decay(name, law, part.start, part.stop)
        for name, exponent in exponents.items()
        for law in [PowerLaw(exponent, shape.head_size)]
        for part in pieces(shape.rank if name == TOPICS else shape.copy_width, shape.head_size)
    ]
    return HistoryCircuit([[Popularity(), *heads]], shape)


def plan(vocabulary: Vocabulary, tables: tuple[str, ...], options: Options) -> HistoryShape:
    """Where the size binds, twice the width at half the bits halves the variance of the codes' noise."""
    items = aligned(len(vocabulary) - FIRST_WORD)
    widest = items if items * (len(tables) - 1) <= EXACT_WIDTH else min(items, CODE_WIDTH)
    shapes = [
        HistoryShape(min(RANK, width), width, size, 0, 0, ALIGNMENT, options.precision != "f32", kind)
        for width in range(widest, 0, -ALIGNMENT)
        for size in HEAD_SIZES
        for kind in ("q8_0", "q4_0")
    ]
    circuits = [history_circuit(shape, dict.fromkeys(tables, 0.0)) for shape in shapes]
    circuits = [
        circuit
        for circuit in circuits
        if sum(part.has_head for part in circuit) <= circuit.heads <= MAX_HEADS
    ]

    def weight_bytes(circuit: Circuit) -> float:
        return circuit.weight_bytes(len(vocabulary), options.attention)

    return first_fitting(circuits, weight_bytes, vocabulary, options, circuits[-1]).shape


def lower(circuit: Circuit, solution: HistorySolution, gains: Gains) -> Model:
    tables = (np.zeros((len(solution.vocabulary), circuit.residual.width), np.float32) for _ in range(2))
    return replace(
        assemble(circuit, solution, gains, *tables), rope_theta=THETA, context_length=CONTEXT_LENGTH
    )
