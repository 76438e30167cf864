"""Planning a sequence model's widths, from the file's cap and the corpus's length."""

from collections.abc import Callable
from dataclasses import replace

from tru_py.core.model import ALIGNMENT
from tru_py.core.options import Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.common.sizing import first_fitting, weight_budget
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.cut_words import spared_memories
from tru_py.passes.sequence.identity import id_width
from tru_py.passes.sequence.shape import Widths
from tru_py.tokenizing.words import is_of_nodes

FIXED_SHARE = 0.6  # of the file for the embedding, the output head and attention, at most; the rest is memory
# By default, memories stop where doubling them would lower perplexity by about 1%.
FIRST_MEMORIES = 10_000  # one for every other token, up to this many
TOKENS_A_MEMORY = 45  # and one more for so many tokens
WALK_FACTOR = 2  # walks gain from so many times more, as tables help them less
LEAST_TOKENS_A_MEMORY = 22  # under a stated --size; further memories are of lone contexts, and do harm
OVERSIZED_MEMORIES = 16_384  # where the vocabulary alone needs more than the default cap

# Shapes from the smallest up, each with the least number of tokens that can fill it.
_SHAPES = (
    (0, Widths(32, 32, 64, 1)),
    (0, Widths(64, 64, 64, 3)),
    (50_000, Widths(96, 128, 128, 3)),
    (200_000, Widths(128, 128, 128, 3)),
    (5_000_000, Widths(192, 128, 128, 3)),
)
# Nodes share their successors less than words do, so walks need a higher rank to match their own counts.
_WALK_SHAPES = ((100_000, Widths(256, 128, 128, 3)), (200_000, Widths(384, 128, 128, 3)))


def plan(
    circuit_of: Callable[[Widths], Circuit],
    vocabulary: Vocabulary,
    length: int,
    depth: int | None,
    options: Options,
) -> Circuit:
    """The widest circuit that leaves enough of the file to memories, with as many of those as pay and fit.

    `depth` is that of a list, where every context that gains is worth a memory.
    """
    choices = (*_SHAPES[:4], *_WALK_SHAPES) if is_of_nodes(vocabulary) else _SHAPES
    shapes = [shape for least, shape in choices if length >= least]
    wanted = min(length // 2, FIRST_MEMORIES) + length // TOKENS_A_MEMORY
    if is_of_nodes(vocabulary):
        wanted *= WALK_FACTOR
    wanted += spared_memories(vocabulary, wanted)
    if options.size is not None:
        wanted = max(wanted, length // LEAST_TOKENS_A_MEMORY)
    if depth is not None:
        shapes, wanted = [*shapes, replace(_SHAPES[3][1], depth=depth)], 2 * length
    bits, quantised = id_width(len(vocabulary)), options.precision != "f32"
    circuits = [circuit_of(replace(shape, id_width=bits, quantised=quantised)) for shape in reversed(shapes)]
    budget = weight_budget(vocabulary, options)

    def weight_bytes(circuit: Circuit) -> float:
        return circuit.weight_bytes(len(vocabulary), options.attention)

    def filled(circuit: Circuit) -> Circuit:
        one = weight_bytes(replace(circuit, shape=replace(circuit.shape, neurons=1))) - weight_bytes(circuit)
        neurons = int((budget - weight_bytes(circuit)) / one) - 2 * ALIGNMENT  # holding() rounds up
        return circuit.holding(min(wanted, len(circuit.blocks) * neurons - circuit.fixed_neurons))

    roomy = [circuit for circuit in circuits if weight_bytes(circuit) <= FIXED_SHARE * budget]
    oversized = circuits[-1].holding(min(wanted, OVERSIZED_MEMORIES))
    return first_fitting([*map(filled, [*roomy, circuits[-1]])], weight_bytes, vocabulary, options, oversized)
