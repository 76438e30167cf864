"""A compiled base and a trained tower as one llama model, side by side in the same blocks.

The base's large constant makes every RMSNorm a fixed factor. The tower rides beside it at a scale too small
to move that factor, in residual columns, heads and neurons of its own, so neither part sees the other.
"""

import math
from collections.abc import Mapping
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy, Head, Neurons, Subspace
from tru_py.core.model import ALIGNMENT, Block, Model
from tru_py.core.wedge import DOT_BLEND

TRAINED = "trained"  # the name of the tower's subspace, heads and neurons
Gains = Mapping[str, float]  # by subspace: how much of its logits the grafted model keeps
_PURPOSE = "learned by gradient descent"
# Trained weights need finer types than compiled ones, which are mostly exact. The others take Q8_0.
_TRAINED_STORAGE = dict.fromkeys(("query", "key", "value", "output"), "f16")


def _lengths(model: Model) -> Array:
    """Each token's length as RMSNorm sees it. A large ε counts as a constant too."""
    return np.sqrt(np.einsum("tw,tw->t", model.embedding, model.embedding) + model.width * model.norm_epsilon)


def has_constant(model: Model) -> bool:
    """Whether a constant so dominates RMSNorm that a tower can be grafted on."""
    return "constant" in model.anatomy.subspaces and bool(
        np.ptp(lengths := _lengths(model)) < 0.05 * lengths.min()
    )


def column_names(base: Model) -> Array:
    """The subspace of each residual column."""
    names = np.full(base.width, "other", object)
    for name, subspace in base.anatomy.subspaces.items():
        names[subspace.span] = name
    return names


def _column_gains(base: Model, gains: Gains) -> Array:
    return np.array([gains.get(name, 1.0) for name in column_names(base)], np.float32)


def _scales(base: Model, width: int) -> tuple[float, float, float]:
    """At the grafted `width`: the factor on the base's norms, the residual's RMS, and the tower's scale."""
    length = float(np.median(_lengths(base)))
    return (base.width / width) ** 0.5, length / width**0.5, 2.0 ** round(math.log2(length / 2**13))


def _head_rows(base: Model, heads: int, size: int) -> Array:
    """Where the tower's heads lie: after the base's, each in the fastest pairs of a head."""
    return ((base.heads + np.arange(heads))[:, None] * base.head_size + np.arange(size)).ravel()


def _wedges(low: Block, high: Block, base: Model, tower: Model, heads: int) -> dict[str, Array]:
    if low.wedge is None and high.wedge is None:
        return {}
    wedge = np.zeros((heads, base.head_size, base.head_size), np.float32)
    blend = np.full(heads, DOT_BLEND, np.float32)
    for block, part, first in ((low, base, 0), (high, tower, base.heads)):
        if block.wedge is not None:
            wedge[first : first + part.heads, : part.head_size, : part.head_size] = block.wedge
            blend[first : first + part.heads] = block.blend
    return {"wedge": wedge, "blend": blend}


def _anatomy(base: Model, tower: Model) -> Anatomy:
    old, blocks = base.anatomy, range(len(tower.blocks))
    heads = [
        Head(block, base.heads + index, TRAINED, "context", _PURPOSE, TRAINED, TRAINED)
        for block in blocks
        for index in range(tower.heads)
    ]
    units = [
        Neurons(block, base.units, base.units + tower.units, TRAINED, _PURPOSE, "trained") for block in blocks
    ]
    subspace = Subspace(base.width, base.width + tower.width, _PURPOSE)
    return Anatomy({**old.subspaces, TRAINED: subspace}, (*old.heads, *heads), (*old.units, *units))


def graft(base: Model, tower: Model, gains: Gains) -> Model:
    """The model whose logits are the tower's and those of each subspace of the base, times their gains."""
    width = base.width + tower.width
    counts = range(base.heads + tower.heads, width + 1)  # those past the two parts' own stay idle
    heads = next(n for n in counts if width % n == 0 and n * base.head_size % ALIGNMENT == 0)
    narrowing, rms, scale = _scales(base, width)
    rows = _head_rows(base, tower.heads, tower.head_size)

    def reading(low: Array, high: Array) -> Array:
        joined = np.zeros((heads * base.head_size, width), np.float32)
        joined[: len(low), : base.width], joined[rows, base.width :] = low, high
        return joined

    def join(low: Block, high: Block) -> Block:
        # The tower's inputs stay at `scale`: queries, keys and gates undo it, and values and ups pass it on.
        return Block(
            attention_norm=np.concatenate([low.attention_norm * narrowing, high.attention_norm * rms]),
            query=reading(low.query, high.query * (base.head_size / tower.head_size) ** 0.5 / scale),
            key=reading(low.key, high.key / scale),
            value=reading(low.value, high.value),
            output=reading(low.output.T, high.output.T).T,
            feed_norm=np.concatenate([low.feed_norm * narrowing, high.feed_norm * rms]),
            gate=block_diag(low.gate, high.gate / scale),
            up=block_diag(low.up, high.up),
            down=block_diag(low.down, high.down),
            **_wedges(low, high, base, tower, heads),
        )

    idle = Block.idle(base.width, base.heads * base.head_size, base.units)
    lows = base.blocks + (idle,) * (len(tower.blocks) - len(base.blocks))
    read_outs = base.output_norm * narrowing * _column_gains(base, gains), tower.output_norm * gains[TRAINED]
    return replace(
        base,
        embedding=np.hstack([base.embedding, tower.embedding * scale]),
        blocks=tuple(join(low, high) for low, high in zip(lows, tower.blocks, strict=True)),
        output_norm=np.concatenate([read_outs[0], read_outs[1] * rms / scale]),
        unembedding=np.hstack([base.output_head, tower.output_head]),
        heads=heads,
        norm_epsilon=base.norm_epsilon * narrowing**2,
        context_length=tower.context_length,
        anatomy=_anatomy(base, tower),
        storage={
            name: _TRAINED_STORAGE.get(name, "q8_0") for name, kind in base.storage.items() if kind != "f32"
        },
    )


def _cut(block: Block, columns: slice, rows: Array | slice, units: slice, factor: float) -> Block:
    return Block(
        attention_norm=block.attention_norm[columns] / factor,
        query=block.query[rows, columns],
        key=block.key[rows, columns],
        value=block.value[rows, columns],
        output=block.output[columns, rows],
        feed_norm=block.feed_norm[columns] / factor,
        gate=block.gate[units, columns],
        up=block.up[units, columns],
        down=block.down[columns, units],
    )


def _with_wedge_of(whole: Block, part: Block, heads: slice, size: int) -> Block:
    if whole.wedge is None or whole.blend is None or (whole.blend[heads] == DOT_BLEND).all():
        return part
    return replace(part, wedge=whole.wedge[heads, :size, :size], blend=whole.blend[heads])


def _base_of(model: Model, gains: Gains) -> Model:
    anatomy = model.anatomy
    columns = slice(anatomy.subspaces[TRAINED].start)
    heads = min(head.index for head in anatomy.heads if head.name == TRAINED)
    units = slice(min(run.start for run in anatomy.units if run.name == TRAINED))
    narrowing = (columns.stop / model.width) ** 0.5
    cuts = [_cut(block, columns, slice(heads * model.head_size), units, narrowing) for block in model.blocks]
    base = replace(
        model,
        embedding=model.embedding[:, columns],
        blocks=tuple(
            _with_wedge_of(block, cut, slice(heads), model.head_size)
            for block, cut in zip(model.blocks, cuts, strict=True)
        ),
        unembedding=model.output_head[:, columns],
        heads=heads,
        norm_epsilon=model.norm_epsilon / narrowing**2,
        anatomy=Anatomy(
            {name: subspace for name, subspace in anatomy.subspaces.items() if name != TRAINED},
            tuple(head for head in anatomy.heads if head.name != TRAINED),
            tuple(run for run in anatomy.units if run.name != TRAINED),
        ),
    )
    return replace(base, output_norm=model.output_norm[columns] / narrowing / _column_gains(base, gains))


def ungraft(model: Model, gains: Gains, head_size: int) -> tuple[Model, Model]:
    """The base and the tower that `graft` joined with these gains. `head_size` is the tower's.

    The tower comes back tied, as it is trained.
    """
    base = _base_of(model, gains)
    heads = sum(head.name == TRAINED and head.block == 0 for head in model.anatomy.heads)
    _, rms, scale = _scales(base, model.width)
    columns, rows = slice(base.width, None), _head_rows(base, heads, head_size)

    def cut(block: Block) -> Block:
        part = _cut(block, columns, rows, slice(base.units, None), rms)
        query = part.query * scale * (head_size / base.head_size) ** 0.5
        part = replace(part, query=query, key=part.key * scale, gate=part.gate * scale)
        return _with_wedge_of(block, part, slice(base.heads, base.heads + heads), head_size)

    return base, replace(
        model,
        embedding=model.output_head[:, columns],
        blocks=tuple(map(cut, model.blocks)),
        output_norm=model.output_norm[columns] * scale / rms / gains[TRAINED],
        unembedding=None,
        heads=heads,
        rope_theta=model.rope_theta ** (head_size / base.head_size),
        anatomy=Anatomy(),
    )
