"""The first weights of a tower: fresh blocks that write nothing yet, over a table from the compiled base."""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy
from tru_py.core.model import Model
from tru_py.reference.forward import Forward
from tru_py.training.fresh import Random, fresh_block, noise, with_fresh_wedges
from tru_py.training.settings import PIN, Shape

HEAD_SIZE = 48


def _token_vectors(base: Model, probabilities: Array) -> Array:
    """The right singular vectors of the logits that the base gives after one token, without its blocks.

    They are centred, and have unit variance, under the tokens' frequencies.
    """
    sides = Forward(base, np.float32).normalise(base.embedding, base.output_norm), base.output_head
    used = (np.ptp(sides[0], axis=0) > 0) & (np.ptp(sides[1], axis=0) > 0)
    left, right = (side[:, used] - probabilities @ side[:, used] for side in sides)
    roots = [np.linalg.qr(np.sqrt(probabilities)[:, None] * side).R for side in (left, right)]
    rotations, values, _ = np.linalg.svd(roots[0] @ roots[1].T)
    kept = values > 1e-3 * values.max(initial=0)
    return right @ (roots[0].T @ rotations[:, kept] / values[kept])


def first_tower(base: Model, counts: Array, shape: Shape, attention: str, random: Random) -> Model:
    """`counts` are those of each token in the training text.

    The table is tied. Its last column meets PIN at the output, where it is the tower's bias.
    """
    probabilities = (counts + 0.5) / (counts + 0.5).sum()
    vectors, prior = _token_vectors(base, probabilities)[:, : shape.width // 2], np.log(probabilities)
    table = noise(random, len(counts), shape.width, spread=0.3)
    table[:, : vectors.shape[1]], table[:, -1] = vectors, prior - prior.mean()
    read_out = np.append(np.full(shape.width - 1, 0.03), 1 / PIN).astype(np.float32)
    size = min(HEAD_SIZE, base.head_size)
    blocks = [
        fresh_block(shape, shape.heads * size, random, 0.0)
        for _ in range(max(shape.blocks, len(base.blocks)))
    ]
    tower = replace(
        base,
        embedding=table,
        blocks=tuple(blocks),
        output_norm=read_out,
        unembedding=None,
        heads=shape.heads,
        rope_theta=base.rope_theta ** (size / base.head_size),  # the fastest pairs of the base's heads
        context_length=min(shape.context, base.context_length),
        anatomy=Anatomy(),
    )
    return with_fresh_wedges(tower, attention, random)


def pinned(tower: Model) -> Model:
    """The trained tower with its last coordinate held at PIN by the weights themselves."""
    free = np.arange(tower.width) < tower.width - 1
    blocks = [replace(b, output=b.output * free[:, None], down=b.down * free[:, None]) for b in tower.blocks]
    embedding = np.where(free, tower.embedding, np.float32(PIN))
    return replace(tower, embedding=embedding, blocks=tuple(blocks), unembedding=tower.output_head)
