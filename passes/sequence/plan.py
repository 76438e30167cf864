"""The size dial: every width of a text model, from the file's cap and the corpus's length."""

from dataclasses import dataclass, replace

from tru_py.core.anatomy import Subspace, lay_out
from tru_py.core.errors import TruError
from tru_py.core.model import ALIGNMENT
from tru_py.core.options import DEFAULT_SIZE, Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.sequence import identity
from tru_py.storage.llama import overhead
from tru_py.storage.tensors import bytes_per_weight
from tru_py.tokenizing.words import is_of_nodes

BLOCKS = 2
HEADS = 4
CONTEXT_LENGTH = 2048
CONSTANTS = 28  # with four marks, they fill one quantised block
FIXED_SHARE = 0.45  # of the file for the embedding, the output head and attention; the rest is memory
_TABLES = ("embedding", "unembedding", "gate", "up", "down")
_HEAD_MATRICES = ("query", "key", "value", "output")


@dataclass(frozen=True)
class Plan:
    rank: int  # of the prediction
    copy_width: int
    head_size: int
    depth: int  # how many tokens back a memory can match
    memories: int = 0  # at most
    tables: str = "q8_0"  # how the embedding, the output head and the memories are stored
    heads: str = "f16"  # how attention is stored

    @property
    def subspaces(self) -> dict[str, Subspace]:
        half = self.copy_width // 2
        return lay_out(
            {
                "prediction": (self.rank, "the next token, as the output head reads it"),
                "copy 1": (half, "a token's faint copy code, then the codes that retrieval brings"),
                "copy 2": (half, "the second half of the same"),
                "token": (identity.WIDTH, "this token's id"),
                **{
                    f"{back} back": (identity.WIDTH, f"faint context codes, then the id {back} back")
                    for back in range(1, self.depth + 1)
                },
                "constant": (CONSTANTS, "makes RMSNorm linear, and stands in for every bias"),
                "marks": (ALIGNMENT - CONSTANTS, "two saliences, the start flag, and a filler for the norm"),
            }
        )

    @property
    def width(self) -> int:
        return self.subspaces["marks"].stop

    @property
    def limiters(self) -> int:
        """The units that bound what retrieval copies."""
        return 2 * self.copy_width

    @property
    def storage(self) -> dict[str, str]:
        return dict.fromkeys(_TABLES, self.tables) | dict.fromkeys(_HEAD_MATRICES, self.heads)

    @property
    def memory_bytes(self) -> float:
        return 3 * self.width * bytes_per_weight(self.tables)

    def fixed_bytes(self, vocabulary: Vocabulary, attention: str) -> float:
        """The size of a file with no memories."""
        inner = HEADS * self.head_size
        wedge = 0 if attention != "clifford" else 4 * HEADS * (self.head_size**2 + ALIGNMENT)
        block = 4 * inner * self.width * bytes_per_weight(self.heads) + wedge + 8 * self.width
        tables = 2 * len(vocabulary) * self.width * bytes_per_weight(self.tables)
        limiters = self.limiters * self.memory_bytes
        return overhead(vocabulary) + tables + BLOCKS * block + limiters + 4 * self.width


# Shapes from the smallest up, each with the least number of tokens that can fill it.
_SHAPES = (
    (0, Plan(32, 32, 64, 1, heads="q8_0")),
    (0, Plan(64, 64, 64, 2, heads="q8_0")),
    (0, Plan(96, 128, 64, 3)),
    (100_000, Plan(128, 192, 96, 3)),
    (400_000, Plan(128, 256, 128, 3)),
    (30_000_000, Plan(192, 256, 128, 3)),
)
# Nodes share their successors less than words do, so walks need a higher rank to match their own counts.
_WALK_SHAPES = ((100_000, Plan(256, 192, 96, 3)), (200_000, Plan(384, 192, 96, 3)))


def plan(vocabulary: Vocabulary, length: int, options: Options) -> Plan:
    """The largest shape that leaves most of the file to memories, and as many of those as fit."""
    choices = (*_SHAPES[:4], *_WALK_SHAPES) if is_of_nodes(vocabulary) else _SHAPES
    shapes = [shape for least, shape in choices if length >= least]
    if options.precision == "f32":
        shapes = [replace(shape, tables="f32", heads="f32") for shape in shapes]
    size = DEFAULT_SIZE if options.size is None else options.size
    step = BLOCKS * ALIGNMENT

    def room(shape: Plan) -> float:
        return size - shape.fixed_bytes(vocabulary, options.attention)

    shape = [shapes[0], *(shape for shape in shapes if room(shape) >= (1 - FIXED_SHARE) * size)][-1]
    wanted = step * (1 + (min(length, 16_384) + length // 24) // step)
    if room(shape) < shape.limiters * shape.memory_bytes:  # the other block is as wide as the limiters
        if options.size is None:  # the vocabulary alone needs more than the default
            return replace(shape, memories=min(wanted, 16_384))
        least = size - room(shape) + shape.limiters * shape.memory_bytes
        raise TruError(
            f"--size is too small for {len(vocabulary):,} tokens; the least is {least // 1000 + 1:.0f}kB"
        )
    unquantised = replace(shape, tables="f16", heads="f16")
    if options.precision != "f32" and room(unquantised) >= wanted * unquantised.memory_bytes:
        shape = unquantised
    fitting = step * int(room(shape) / shape.memory_bytes / step)
    return replace(shape, memories=fitting if options.size is not None else min(fitting, wanted))
