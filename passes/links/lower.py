"""Lowering: the two sides become the embedding and the output head of a llama whose one block is idle.

A prompt of one node gives attention nothing to look at, so no head is built.
"""

from dataclasses import dataclass

import numpy as np

from tru_py.core.anatomy import Anatomy, Subspace, lay_out
from tru_py.core.model import ALIGNMENT, Block, Model, aligned
from tru_py.core.options import Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.common.sizing import first_fitting
from tru_py.passes.links.mix import LogitTable
from tru_py.passes.links.spine import factorise
from tru_py.storage.tensors import bytes_per_weight
from tru_py.tokenizing.words import FIRST_WORD

MAX_WIDTH = 2048
AMPLE_WIDTH = 512  # wider pays only while a side stays within AMPLE_WEIGHTS
AMPLE_WEIGHTS = 2**24
# The embedding is this small beside √ε = 1 that RMSNorm scales every row alike, to a part in 10⁴.
_SMALL = 2.0**-8
_UNIT = 4.0  # the constant's size: the prior then fills a Q8_0 block no more than its neighbours do
_NEVER = -100.0  # the prior of the tokens that are not nodes
_BLOCK_WEIGHTS = 7 * ALIGNMENT + 3  # of the idle block and the norms, for each unit of width


@dataclass(frozen=True)
class LinkShape:
    width: int
    storage: str


def plan(vocabulary: Vocabulary, options: Options) -> LinkShape:
    """The width that the graph can use, in f16 if the size allows, else as much of it as Q8_0 holds."""
    tokens = len(vocabulary)
    ample = np.clip(aligned(AMPLE_WEIGHTS // tokens), AMPLE_WIDTH, MAX_WIDTH)
    wanted = int(min(aligned(tokens - FIRST_WORD + 2), ample))
    best, narrowest = ("f32", "f32") if options.precision == "f32" else ("f16", "q8_0")
    shapes = [
        LinkShape(wanted, best),
        *(LinkShape(width, narrowest) for width in range(wanted, 0, -ALIGNMENT)),
    ]

    def weight_bytes(shape: LinkShape) -> float:
        return shape.width * (2 * tokens * bytes_per_weight(shape.storage) + 4 * _BLOCK_WEIGHTS)

    return first_fitting(shapes, weight_bytes, vocabulary, options, shapes[-1])


def lower(table: LogitTable, vocabulary: Vocabulary, shape: LinkShape) -> tuple[Model, dict]:
    """The model, and the figures of its spine."""
    width = shape.width
    sides = factorise(table, width - 2, width)
    embedding, head = sides.left, sides.right
    head[:FIRST_WORD] = 0
    embedding[:, -2] = np.clip(table.offsets - table.activity @ table.offsets, -20, 20) / _UNIT
    head[:, -2] = embedding[:, -1] = _UNIT
    head[:, -1] = (table.prior - table.popularity @ table.prior) / _UNIT
    head[:FIRST_WORD, -1] = _NEVER / _UNIT
    embedding *= _SMALL
    parts = {
        "shared": (sides.shared, "the source's likely targets, in factors that all nodes share"),
        "busy sources": (sides.sources, "one dimension for each busy source; the head holds its lifts"),
        "busy targets": (sides.targets, "the source's lift for each busy target"),
    }
    subspaces = lay_out({name: part for name, part in parts.items() if part[0]}) | {
        "activity": Subspace(width - 2, width - 1, "how likely the source is to link at all"),
        "constant": Subspace(width - 1, width, "carries the prior: how likely each node is as any target"),
    }
    model = Model(
        vocabulary=vocabulary,
        embedding=embedding,
        blocks=(Block.idle(width, ALIGNMENT),),
        output_norm=np.full(width, 1 / _SMALL, np.float32),
        unembedding=head,
        heads=1,
        rope_theta=1e4,
        norm_epsilon=1.0,
        context_length=2048,
        anatomy=Anatomy(subspaces),
        storage={} if shape.storage == "f32" else dict.fromkeys(("embedding", "unembedding"), shape.storage),
    )
    exact = {"exact_sources": sides.sources, "exact_targets": sides.targets}
    return model, {"spine": sides.figures, "lower": exact} if sides.figures else {"lower": exact}
