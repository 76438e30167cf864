"""Lowering attention: the context heads of the first block, and the retrieval heads of the second."""

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Head
from tru_py.core.model import Block
from tru_py.passes.sequence import identity, rope
from tru_py.passes.sequence.attention import FADE, LATEST_SHARE, OFFSETS
from tru_py.passes.sequence.circuit import FADE_RATE, MATCH_SCORE, RETRIEVERS, Gains
from tru_py.passes.sequence.compression import Compressed
from tru_py.passes.sequence.plan import HEADS
from tru_py.passes.sequence.residual import COPY_TARGET, IDENTITY, START_FLAG, Residual
from tru_py.reference.forward import rope_frequencies

SHARPNESS = 40.0  # an offset head scores any other position at least 18 lower
_PURPOSES = {
    "cache": "brings back rare and recent tokens, and their topic",
    "induction": "brings back what followed the last tokens before",
}


def _matrices(block: Block, index: int) -> tuple[Array, ...]:
    """Views of one head's query, key, value and transposed output, each (head size, width)."""
    return tuple(
        np.split(whole, HEADS)[index] for whole in (block.query, block.key, block.value, block.output.T)
    )


def _look_back(query: Array, key: Array, one: int, offset: int) -> None:
    """Score Σ cos(ω·(distance − offset)) over the fast pairs."""
    pairs = np.arange(rope.fading_pair(len(query)) + 1)
    angles = offset * rope_frequencies(rope.THETA, len(query))[pairs]
    query[2 * pairs, one], query[2 * pairs + 1, one] = SHARPNESS * np.cos(angles), -SHARPNESS * np.sin(angles)
    key[2 * pairs, one] = 1


def _fade(query: Array, key: Array, one: int, rate: float) -> int:
    """Score −rate·sin(ω·distance)/ω, from a query at a right angle to the key. Returns the key's row."""
    row = 2 * rope.fading_pair(len(query))
    query[row + 1, one], key[row, one] = rate / rope.FADING_FREQUENCY, 1
    return row


def fill_context_heads(block: Block, residual: Residual, tables: Compressed, gains: Gains) -> list[Head]:
    """One head for each offset, which also brings that token's id, and one for the fading window."""
    plan, heads = residual.plan, []
    for index, (reads, writes) in enumerate(zip(tables.reads, tables.writes, strict=True)):
        query, key, value, output = _matrices(block, index)
        gain = gains["context"][index]
        if index < OFFSETS:
            _look_back(query, key, residual.one, index + 1)
            name, purpose = f"offset {index + 1}", f"adds what the token {index + 1} back predicts"
        else:
            _fade(query, key, residual.one, FADE)
            still, weight = rope.first_still(plan.head_size), LATEST_SHARE
            query[still, residual.one], key[still, residual.marks["start"]] = -np.log(weight), 1 / START_FLAG
            name, purpose, gain = "window", "adds what the last few tokens predict together", gain / weight
        value[: len(reads), residual.marks["start"]] = reads[:, 0] / START_FLAG
        value[: len(reads), : residual.earlier.stop] = reads[:, 1:]
        output[: len(reads), residual.span("prediction")] = gain * writes.T
        if index < plan.depth:
            value[len(reads) :, residual.back(0)] = np.eye(identity.WIDTH)
            output[len(reads) :, residual.back(index + 1)] = IDENTITY * np.eye(identity.WIDTH)
            purpose += ", and brings its id"
        query *= plan.head_size**0.5
        heads.append(Head(0, index, name, "context", purpose, "token", "prediction"))
    return heads


def fill_retrieval_heads(block: Block, residual: Residual, saliences: Array, gains: Gains) -> list[Head]:
    """Two heads for each retriever, one for each half of the copy code.

    `saliences` is the size of 1 in each retriever's mark.
    """
    plan, marks, heads = residual.plan, residual.marks, []
    for index in range(HEADS):
        (query, key, value, output), (which, half) = _matrices(block, index), divmod(index, 2)
        name, subspace = list(RETRIEVERS)[which], f"copy {half + 1}"
        *matches, fade = gains[f"{name} pair"]
        row = _fade(query, key, residual.one, fade * FADE_RATE)
        key[row, marks["start"]] = -1 / START_FLAG  # the start token does not fade
        row = rope.first_still(plan.head_size)
        query[row, residual.one], key[row, marks[name]] = 1, saliences[which]
        key[row, marks["start"]] = gains[f"{name} key"][-1] / START_FLAG
        row += 1
        widths = rope.match_widths(plan.head_size)
        for (asked, found), width, match in zip(RETRIEVERS[name], widths, matches, strict=True):
            if found <= plan.depth:
                part = np.eye(width, identity.WIDTH)
                query[row : row + width, residual.back(asked)] = match * MATCH_SCORE / width * part
                key[row : row + width, residual.back(found)] = part
            row += width
        query *= plan.head_size**0.5
        gain, copied = COPY_TARGET * float(gains["copy"][which]), np.eye(plan.copy_width // 2)
        value[: len(copied), residual.span(subspace)] = copied
        output[: len(copied), residual.span(subspace)] = gain * copied
        heads.append(Head(1, index, name, "retrieval", _PURPOSES[name], subspace, subspace, gain))
    return heads
