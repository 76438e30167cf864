"""Lowering a circuit, its solution and its gains to a llama."""

from dataclasses import replace
from typing import Any

import numpy as np

from tru_py.core.anatomy import Anatomy, Head, Neurons
from tru_py.core.model import Block, Model
from tru_py.core.threads import each, pieces
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.component import Allotment, Gains, HeadWeights
from tru_py.passes.circuit.residual import EPSILON


def lower(circuit: Circuit, solution: Any, gains: Gains) -> Model:
    """Have each component fill in its allotment. `solution` has the vocabulary, and what they read."""
    residual, size = circuit.residual, circuit.head_size
    embedding, unembedding = (
        np.zeros((len(solution.vocabulary), residual.width), np.float32) for _ in range(2)
    )
    each(
        lambda table: table.fill(0), (embedding, unembedding)
    )  # fresh pages are slow to touch, and this shares them out
    blocks: list[Block] = []
    parts: list[Head | Neurons] = []
    written: set[str] = set()
    for index, components in enumerate(circuit.blocks):
        block, neuron = Block.idle(residual.width, circuit.heads * size, circuit.neurons), 0
        free = [
            HeadWeights(
                block.query[rows], block.key[rows], block.value[rows], block.output.T[rows], (index, at)
            )
            for at, rows in enumerate(pieces(len(block.query), size))
        ]
        attention_norm = residual.norm(written)
        written |= {name for component in components if component.heads for name in component.writes}
        units = residual.units(written)
        for component in components:
            heads, free = free[: component.heads], free[component.heads :]
            neurons = slice(neuron, neuron := neuron + component.neurons)
            allotment = Allotment(residual, embedding, unembedding, block, index, heads, neurons)
            parts += component.lower(solution, gains, allotment)
        for name in {name for component in components if component.neurons for name in component.writes}:
            block.down[residual[name]] *= units[residual[name], None]
        block.query[:] *= size**0.5
        block.output[:] *= units[:, None]
        blocks.append(replace(block, attention_norm=attention_norm, feed_norm=residual.norm(written)))
    if residual.sizes:
        embedding *= residual.units(())
    # Keys take the start flag from the constant, and a quantised block holds only one of 1 and -1 exactly.
    # So the sign goes to the norm, which is never quantised.
    for block in blocks:
        for reading in (block.attention_norm, block.query, block.key, block.value):
            reading[..., residual.at("start")] *= -1
    anatomy = Anatomy(
        residual.subspaces,
        tuple(part for part in parts if isinstance(part, Head)),
        tuple(part for part in parts if isinstance(part, Neurons)),
    )
    return Model(
        vocabulary=solution.vocabulary,
        embedding=embedding,
        blocks=tuple(blocks),
        output_norm=residual.norm(written),
        unembedding=unembedding,
        heads=circuit.heads,
        rope_theta=circuit.rope_theta,
        norm_epsilon=EPSILON,
        context_length=circuit.context_length,
        anatomy=anatomy,
        storage={name: kind for name, kind in circuit.storage.items() if kind != "f32"},
    )
