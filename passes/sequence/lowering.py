"""Lowering a circuit, its solution and its gains to a llama."""

from dataclasses import replace
from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy, Head, Neurons
from tru_py.core.model import Block, Model
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Allotment, Gains
from tru_py.passes.sequence.residual import COPY_TARGET, EPSILON
from tru_py.passes.sequence.retrieval import TRAIT_BOUND
from tru_py.passes.sequence.solution import Solution

CONTEXT_LENGTH = 2048


def _shared_tables(solution: Solution) -> tuple[Array, Array]:
    """The embedding and the output head, with what no single component owns."""
    residual = solution.residual
    embedding, unembedding = np.zeros((2, len(solution.vocabulary), residual.width), np.float32)
    embedding[:, residual["token"]] = solution.ids
    embedding[:, residual.at("constant")] = 1
    embedding[:, residual.at("start")] = solution.starts
    embedding[:, residual["traits"]] = solution.traits / TRAIT_BOUND
    unembedding[:, residual["prediction"]] = solution.outputs
    if "copy" in residual.subspaces:
        embedding[:, residual["copy and match"]] = solution.sources
        unembedding[:, residual["copy and match"]] = solution.targets
    return embedding, unembedding


def lower(circuit: Circuit, solution: Solution, gains: Gains) -> Model:
    return assemble(circuit, solution, gains, *_shared_tables(solution))


def assemble(circuit: Circuit, solution: Any, gains: Gains, embedding: Array, unembedding: Array) -> Model:
    """Have each component fill in its allotment, and its part of these two tables."""
    residual, shape = solution.residual, solution.residual.shape
    blocks: list[Block] = []
    parts: list[Head | Neurons] = []
    written: set[str] = set()
    for index, components in enumerate(circuit.blocks):
        block, head, neuron = Block.idle(residual.width, circuit.heads * shape.head_size, shape.neurons), 0, 0
        for component in components:
            neurons = slice(neuron, neuron + component.neurons(shape))
            allotment = Allotment(embedding, unembedding, block, index, head, shape.head_size, neurons)
            parts += component.lower(solution, gains, allotment)
            head, neuron = head + component.has_head, neurons.stop
        attention_norm = residual.norm(written)
        written |= {name for component in components if component.has_head for name in component.writes}
        units = residual.units(written)[:, None]
        for name in {name for component in components if not component.has_head for name in component.writes}:
            block.down[residual[name]] *= units[residual[name]]
        block = replace(block, query=block.query * shape.head_size**0.5, output=block.output * units)
        blocks.append(replace(block, attention_norm=attention_norm, feed_norm=residual.norm(written)))
    # Keys weigh the start flag against the constant. Stored as -1, it gives both weights one sign, and only
    # then are they equal in every quantised type.
    for reading in (embedding, unembedding, *(part for b in blocks for part in (b.query, b.key, b.value))):
        reading[:, residual.at("start")] *= -1
    heads = [part for part in parts if isinstance(part, Head)]
    heads = [head if head.gain is None else replace(head, gain=COPY_TARGET * head.gain) for head in heads]
    runs = [part for part in parts if isinstance(part, Neurons)]
    return Model(
        vocabulary=solution.vocabulary,
        embedding=embedding * residual.units(()),
        blocks=tuple(blocks),
        output_norm=residual.norm(written),
        unembedding=unembedding,
        heads=circuit.heads,
        rope_theta=rope.THETA,
        norm_epsilon=EPSILON,
        context_length=CONTEXT_LENGTH,
        anatomy=Anatomy(residual.subspaces, tuple(heads), tuple(runs)),
        storage=circuit.storage,
    )
