"""Planning the widths of a model of text, from the file's cap and the corpus's length."""

from dataclasses import replace

from tru_py.core.model import ALIGNMENT
from tru_py.core.options import Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.common.sizing import first_fitting, weight_budget
from tru_py.passes.text.circuit import text_circuit
from tru_py.passes.text.identity import id_width
from tru_py.passes.text.shape import TextShape
from tru_py.passes.text.solving.tuning import Tuning

FIXED_SHARE = 0.6  # of the file for the embedding, the output head and attention, at most; the rest is memory
# By default, memories stop where doubling them would lower perplexity by about 1%.
FIRST_MEMORIES = 10_000  # one for every other token, up to this many
TOKENS_A_MEMORY = 40  # and one more for so many tokens
LEAST_TOKENS_A_MEMORY = 22  # under a stated --size; further memories are of lone contexts, and do harm
OVERSIZED_MEMORIES = 16_384  # where the vocabulary alone needs more than the default cap


def plan(vocabulary: Vocabulary, length: int, options: Options, tuning: Tuning) -> TextShape:
    """The widest shape that leaves enough of the file to memories, with as many of those as pay and fit."""
    wanted = tuning.memories * (min(length // 2, FIRST_MEMORIES) + length // TOKENS_A_MEMORY)
    if options.size is not None:
        wanted = max(wanted, length // LEAST_TOKENS_A_MEMORY)
    bits, quantised = id_width(len(vocabulary)), options.precision != "f32"
    shapes = [
        replace(s, id_width=bits, quantised=quantised, rests=vocabulary.adds_start)
        for least, s in tuning.shapes[::-1]
        if length >= least
    ]
    budget = weight_budget(vocabulary, options)

    def weight_bytes(shape: TextShape) -> float:
        return text_circuit(shape).weight_bytes(len(vocabulary), options.attention)

    def filled(shape: TextShape) -> TextShape:
        few, more = (weight_bytes(replace(shape, memories=count)) for count in (2**12, 2**13))
        room = 2**12 * (1 + (budget - few) / (more - few)) - 4 * ALIGNMENT  # each block rounds up
        return replace(shape, memories=max(min(wanted, int(room)), 0))

    roomy = [shape for shape in shapes[:-1] if weight_bytes(shape) <= FIXED_SHARE * budget]
    oversized = replace(shapes[-1], memories=min(wanted, OVERSIZED_MEMORIES))
    return first_fitting([*map(filled, [*roomy, *shapes[-2:]])], weight_bytes, vocabulary, options, oversized)
