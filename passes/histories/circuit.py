"""The components of a model of histories, and the widest shape of them that fits the size."""

from collections.abc import Iterator, Mapping

from tru_py.core.histories import Histories
from tru_py.core.marks import DISLIKED, marks_of
from tru_py.core.model import ALIGNMENT, aligned
from tru_py.core.options import Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.component import Component, Gain
from tru_py.passes.circuit.decay import Decay
from tru_py.passes.circuit.nodes import END, START, NodeShape, node_circuit
from tru_py.passes.circuit.power_law import LEAST_OWN, PowerLaw
from tru_py.passes.circuit.prior import Prior
from tru_py.passes.circuit.table import Table
from tru_py.passes.common.sizing import first_fitting
from tru_py.passes.histories.weights import REPEATS, TOPICS, TRANSITIONS, Mix, first_mixes

RANK = 256  # of the topics; half as many lose about 1% of NDCG, but nothing where items repeat
CODE_WIDTH = 1088  # wider codes rank hardly better, and every suggestion pays for more
EXACT_WIDTH = 1984  # of all tables of codes together, up to which each item has a coordinate of its own
REPEATS_SHARE = 4  # where the size binds, own codes get this many times the width of the transitions
DISLIKE = Gain(0.2, floor=0.05, spread=0.2)  # it is taken off, so that a dislike never lifts what is like it
POPULAR = "popularity alone"
PURPOSES = {
    TOPICS: "the kinds of item that go with this one",
    TRANSITIONS: "the codes of the very items that went with this one",
    REPEATS: "this item's own code",
}


def gain_name(table: str, closed: bool) -> str:
    return table + ", next visit" * closed


def _widths(shape: NodeShape) -> dict[str, int]:
    widths = {TOPICS: shape.rank, TRANSITIONS: shape.code_width, REPEATS: shape.second_width}
    return {table: width for table, width in widths.items() if width}


def _answering(shape: NodeShape, mix: Mix, closed: bool, dislikes: bool) -> Iterator[Component]:
    """What answers prompts that end on an item, or on the end of a visit."""
    yield Prior("end" if closed else "constant", {gain_name("prior", closed): Gain(1.0, 0.0, 0.5)})
    for table, width in _widths(shape).items():
        law, start = PowerLaw(mix.exponents[table], shape.head_size, first=int(closed)), mix.scale(table)
        spread = 0.5 * max(start, 0.2)
        if not closed:
            yield Table(table, Gain(max(law.own * start, LEAST_OWN), LEAST_OWN, law.own * spread))
        yield Decay(gain_name(table, closed), table, width, law, Gain(start, 0.0, spread), closed)
    if dislikes:
        law = PowerLaw(0.0, shape.head_size, first=1)
        yield Decay(gain_name("dislikes", closed), TOPICS, shape.rank, law, DISLIKE, closed, DISLIKED, -1)


def history_circuit(vocabulary: Vocabulary, shape: NodeShape, mixes: Mapping[bool, Mix]) -> Circuit:
    """`mixes` has that of the next item, and perhaps that of the next visit, whose prompts are closed."""
    dislikes = DISLIKED in marks_of(vocabulary)
    parts = [
        part for closed, mix in sorted(mixes.items()) for part in _answering(shape, mix, closed, dislikes)
    ]
    groups = [{table: (width, PURPOSES[table])} for table, width in _widths(shape).items()]
    return node_circuit(
        vocabulary,
        shape,
        [*parts, Prior("start", {POPULAR: Gain(1.0)})],
        [*groups, START, *[END] * (True in mixes)],
    )


def plan(histories: Histories, options: Options) -> NodeShape:
    """Where the size binds, twice the width at half the bits halves the variance of the codes' noise."""
    vocabulary, repeats, mixes = histories.vocabulary, histories.habits.repeats, first_mixes(histories.habits)
    items = aligned(vocabulary.nodes.stop - vocabulary.nodes.start)
    widest = items if items * (1 + repeats) <= EXACT_WIDTH else min(items, CODE_WIDTH)
    widths = range(widest * (REPEATS_SHARE if repeats else 1), 0, -ALIGNMENT)
    shapes = [
        NodeShape(
            min(RANK // (1 + repeats), widest, width),
            aligned(width // REPEATS_SHARE) if repeats else width,
            min(width, widest) * repeats,
            kind,
        )
        for width in widths
        for kind in (("f32",) if options.precision == "f32" else ("q8_0", "q4_0"))
    ]

    def weight_bytes(shape: NodeShape) -> float:
        return history_circuit(vocabulary, shape, mixes).weight_bytes(len(vocabulary), options.attention)

    return first_fitting(shapes, weight_bytes, vocabulary, options, shapes[-1])
