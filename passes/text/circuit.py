"""The components of a model of text or walks, by block.

The retrieval heads' scores were tuned together on development splits of prose, manuals and code. They vary
little between corpora, so a compile fits only each head's gain.
"""

from collections.abc import Sequence

from tru_py.core.model import aligned
from tru_py.passes.circuit.circuit import Circuit, stored_as
from tru_py.passes.circuit.component import Component, Gain
from tru_py.passes.common.sizing import off_super_block
from tru_py.passes.text import rope
from tru_py.passes.text.components.brake import Brake
from tru_py.passes.text.components.damping import Damping
from tru_py.passes.text.components.identity import Identity
from tru_py.passes.text.components.matching import Matching
from tru_py.passes.text.components.memory import Memory
from tru_py.passes.text.components.offset import OffsetHead
from tru_py.passes.text.components.prior import Prior
from tru_py.passes.text.components.retrieval import Retrieval
from tru_py.passes.text.components.token import Token
from tru_py.passes.text.components.window import WindowHead
from tru_py.passes.text.shape import TextShape, text_residual

CONTEXT_LENGTH = 2048
OFFSETS = (
    OffsetHead(1, rate=2.2, gain=0.75),
    OffsetHead(2, rate=1.5, gain=0.75),
    OffsetHead(3, rate=1.2, gain=0.7),
)
WINDOW = WindowHead(keep=0.92, rate=0.5, gain=0.95)
# It rests after a rare token. Otherwise a topic's rare tokens call each other up without end in a sample.
TOPIC_CACHE = Matching(
    {(0, 1): 2.1, (0, 0): -0.6}, 0.013, (0.0, 11.0, 2.3), rest=2.1, rest_traits=(3.0, 2.2, 0.8)
)
INDUCTION = Matching(
    {(0, 1): 13.4, (1, 2): 3.6, (2, 3): 2.6}, 0.008, (0.1, 0.25, 0.65), 13.0, (-1.35, 0.9, -0.75)
)
LONG_MATCH = Matching(
    {(0, 1): 8.0, (1, 2): 2.05, (2, 3): 1.85}, 0.0, (1.6, -2.35, -0.2), 12.4, (0.05, -1.1, -0.9)
)
# A common token recurs in any text, so its repeats count for less.
REPEAT_COUNT = Matching(
    {(0, 1): 14.0, (1, 2): 0.7, (2, 3): 0.5}, 0.02, (0.0, 0.0, 0.0), 15.8, (0.0, -1.2, 0.0)
)
RETRIEVAL = (
    (
        "topic cache",
        "brings back the rare tokens of the passage, and so its topic",
        Gain(6.0, 0.0, 0.6),
        TOPIC_CACHE,
        "copy",
    ),
    ("induction", "brings back what followed the last token before", Gain(3.5, 0.0, 1.5), INDUCTION, "copy"),
    # Damping divides by this gain, hence its floor.
    (
        "long match",
        "brings back what followed the last three tokens before",
        Gain(4.8, 0.25, 0.7),
        LONG_MATCH,
        "copy and match",
    ),
)


def circuit_of(blocks: Sequence[Sequence[Component]], shape: TextShape) -> Circuit:
    # Gates and `up` are exact in Q4_0, and its rounding of `down` costs less than halving the memories would.
    storage = stored_as("q8_0", "q8_0", "q4_0") if shape.quantised else stored_as("f32", "f32", "f32")
    return Circuit(blocks, text_residual(shape), shape.head_size, rope.THETA, CONTEXT_LENGTH, storage)


def text_circuit(shape: TextShape) -> Circuit:
    """The memories are shared out so that both blocks have as many neurons."""
    retrieval = [
        Retrieval(name, job, gain, matching.within(shape), into)
        for name, job, gain, matching, into in RETRIEVAL
    ]
    # The brake counts repeats by how little of its attention rests.
    scaling = [*[Brake(REPEAT_COUNT.within(shape), shape)] * shape.rests, Damping("long match", shape.rank)]
    fixed = sum(part.neurons for part in scaling)
    first = off_super_block(aligned(max(-(-(shape.memories + fixed) // 2), fixed)))
    blocks: Sequence[Sequence[Component]] = (
        (Identity(), Prior(), Token(), *OFFSETS[: shape.depth], WINDOW, Memory(shape.depth, 0, first)),
        (*retrieval, *scaling, Memory(shape.depth, first, first - fixed)),
    )
    return circuit_of(blocks, shape)
