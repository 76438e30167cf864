"""The components of a model of links, and the widest shape of them that fits the size."""

from tru_py.core.marks import ACTIVE, FROM, TO, marks_of
from tru_py.core.model import ALIGNMENT, aligned
from tru_py.core.options import Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.component import Component, Gain
from tru_py.passes.circuit.decay import Decay
from tru_py.passes.circuit.nodes import END, NodeShape, node_circuit
from tru_py.passes.circuit.power_law import PowerLaw
from tru_py.passes.circuit.prior import Prior
from tru_py.passes.circuit.table import FAINT, Table
from tru_py.passes.common.sizing import first_fitting
from tru_py.storage.llama import overhead

TOPICS, LIFTS, CODES, ACTIVITY = "topics", "lifts", "codes", "activity"
PRIOR, CLOSED_PRIOR, NEWCOMER = "prior", "prior, after the end", "newcomer"
RANK = 128  # of the topics
CODE_WIDTH = 768  # wider codes keep hardly more of the table
PARTNER_WEIGHTS = 2**23  # past so many, the nodes' own codes are half as wide
EXACT_WIDTH = 1024  # up to which each node has a coordinate of its own
AMPLE_WIDTH = 512  # of topics and codes together; less loses a twentieth of a large graph's MRR, or more
FIXED = Gain(1.0, spread=1e-6)
# By mark: the exponent of age, and the gain. A repeat is likely in messages, and unlikely in ratings.
CONTACTS = {
    TO: (0.6, Gain(3.0, spread=8.0)),
    FROM: (0.6, Gain(4.0, spread=8.0)),
    ACTIVE: (0.5, Gain(1.0, spread=3.0)),
}


def link_circuit(vocabulary: Vocabulary, shape: NodeShape) -> Circuit:
    """A lone source gives its row of the table. After the end token, heads read the whole prompt."""
    tables = {
        TOPICS: (shape.rank, "the source's likely targets, in factors that all nodes share"),
        LIFTS: (shape.code_width, "the codes of the very nodes that it is likely to link to"),
    }
    groups, size = [{name: table} for name, table in tables.items() if table[0]], shape.head_size
    closed = {CLOSED_PRIOR: Gain(0.8, 0.0, 0.5), NEWCOMER: Gain(-1.0, spread=3.0)}
    parts: list[Component] = [Prior("constant", {PRIOR: FIXED}), Prior("end", closed), Table(ACTIVITY, FIXED)]
    for (name,) in groups:
        mean = PowerLaw(0.0, size, first=1, rest=1.0)
        parts += [
            Table(name, FIXED),
            Decay(f"{name} of the prompt", name, tables[name][0], mean, Gain(1.4, 0.1, 0.7), closed=True),
        ]
    if marks_of(vocabulary):
        groups.append({CODES: (shape.second_width, "this node's own code")})
        parts.append(Table(CODES, FAINT))
        for mark, (exponent, gain) in CONTACTS.items():
            law = PowerLaw(exponent, size, first=2, step=2)
            parts.append(
                Decay(
                    f"links {mark}" if mark != ACTIVE else "active nodes",
                    CODES,
                    shape.second_width,
                    law,
                    gain,
                    True,
                    mark,
                )
            )
    # No token has both of these, so the embedding's block stores each as f16 would.
    last = {**END, ACTIVITY: (1, "how likely the source is to link at all")}
    return node_circuit(vocabulary, shape, parts, [*groups, last])


def _shapes(vocabulary: Vocabulary, options: Options) -> list[NodeShape]:
    """From the best to the smallest. An exact table needs no topics."""
    nodes, live = aligned(vocabulary.nodes.stop - vocabulary.nodes.start), bool(marks_of(vocabulary))
    widths = [(0, nodes)] * (nodes <= EXACT_WIDTH)
    for total in range(min(RANK + CODE_WIDTH, nodes - ALIGNMENT * bool(widths)), 0, -ALIGNMENT):
        widths.append((rank := min(RANK, aligned(total // 2)), total - rank))
    partners = (
        min(aligned(len(vocabulary)), CODE_WIDTH // (1 + (CODE_WIDTH * nodes > PARTNER_WEIGHTS))) * live
    )
    return [
        NodeShape(rank, codes, min(partners, rank + codes) if rank else partners, kind)
        for rank, codes in widths
        for kind in (("f32",) if options.precision == "f32" else ("q8_0", "q4_0"))
    ]


def plan(vocabulary: Vocabulary, options: Options) -> tuple[NodeShape, tuple[str, ...]]:
    """The shape, and a line for the summary where the size holds too little of the graph."""
    shapes = _shapes(vocabulary, options)

    def weight_bytes(shape: NodeShape) -> float:
        return link_circuit(vocabulary, shape).weight_bytes(len(vocabulary), options.attention)

    shape = first_fitting(shapes, weight_bytes, vocabulary, options, shapes[-1])
    ample = [one for one in shapes if one.rank + one.code_width >= AMPLE_WIDTH] or shapes[:1]
    if shape.rank + shape.code_width >= ample[-1].rank + ample[-1].code_width:
        return shape, ()
    size = -(-(weight_bytes(ample[-1]) + overhead(vocabulary)) // 1e6)
    return shape, (
        f"this size holds only part of what the links predict; --size {size:.0f}MB holds far more",
    )
