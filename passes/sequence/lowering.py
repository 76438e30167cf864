"""Lowering a circuit and its gains to a two-block llama."""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy
from tru_py.core.model import Block, Model, aligned
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.circuit import RETRIEVERS, Circuit, Gains
from tru_py.passes.sequence.heads import fill_context_heads, fill_retrieval_heads
from tru_py.passes.sequence.limiter import fill_limiters
from tru_py.passes.sequence.memory import fill_memories
from tru_py.passes.sequence.plan import BLOCKS, CONSTANTS, CONTEXT_LENGTH, HEADS
from tru_py.passes.sequence.residual import EPSILON, START_FLAG, Residual


def _marks(circuit: Circuit, gains: Gains) -> tuple[Array, Array]:
    """Marks of length 1, so that all tokens have one norm, and the size of 1 in each salience."""
    keys = np.column_stack([gains[f"{name} key"][:-1] for name in RETRIEVERS])
    saliences = circuit.copying.traits @ keys * (1 - circuit.starts[:, None])
    units = np.maximum(np.abs(saliences).max(axis=0), 1) / 0.7
    marks = np.column_stack([saliences / units, START_FLAG * circuit.starts])
    return np.column_stack([marks, np.sqrt(1 - np.square(marks).sum(axis=1))]), units


def _output_head(circuit: Circuit, gains: Gains) -> Array:
    residual = Residual(circuit.plan)
    head = np.zeros((len(circuit.vocabulary), circuit.plan.width), np.float32)
    head[:, residual.span("prediction")] = circuit.factors.outputs
    head[:, residual.copy] = circuit.copying.codes * circuit.code_lengths(gains, "target")
    head[:, residual.one] = circuit.prior_terms @ gains["prior"]
    return head


def lower(circuit: Circuit, gains: Gains) -> Model:
    plan, residual = circuit.plan, Residual(circuit.plan)
    features = circuit.features(gains)
    tables = circuit.compressed(features)
    marks, saliences = _marks(circuit, gains)
    constants = np.ones((len(marks), CONSTANTS), np.float32)
    embedding = np.hstack([features[:, 1:], tables.codes, constants, marks])
    embedding *= residual.units(embedded=True)

    units = aligned(max(-(-(len(circuit.contexts.keys) + plan.limiters) // BLOCKS), plan.limiters))
    first, second = (Block.idle(plan.width, HEADS * plan.head_size, units) for _ in range(BLOCKS))
    heads = fill_context_heads(first, residual, tables, gains)
    heads += fill_retrieval_heads(second, residual, saliences, gains)
    memories = fill_memories((first, second), circuit, circuit.predictions(gains))
    limiters = fill_limiters(second, residual, circuit.limit)
    return Model(
        vocabulary=circuit.vocabulary,
        embedding=embedding,
        blocks=(
            replace(first, attention_norm=residual.norm(embedded=True), feed_norm=residual.norm()),
            replace(second, attention_norm=residual.norm(), feed_norm=residual.norm(retrieved=True)),
        ),
        output_norm=residual.norm(retrieved=True),
        unembedding=_output_head(circuit, gains),
        heads=HEADS,
        rope_theta=rope.THETA,
        norm_epsilon=EPSILON,
        context_length=CONTEXT_LENGTH,
        anatomy=Anatomy(plan.subspaces, tuple(heads), (*memories, limiters)),
        storage=plan.storage,
    )
