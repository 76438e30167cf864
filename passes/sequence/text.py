"""The components of a model of text or walks, by block.

The retrieval heads' scores were tuned together on development splits of prose, manuals and code. They vary
little between corpora, so a compile fits only each head's gain.
"""

from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gain
from tru_py.passes.sequence.components.copying import Retrieval
from tru_py.passes.sequence.components.damping import Damping
from tru_py.passes.sequence.components.memory import Memory
from tru_py.passes.sequence.components.offset import OffsetHead
from tru_py.passes.sequence.components.prior import Prior
from tru_py.passes.sequence.components.token import Token
from tru_py.passes.sequence.components.window import WindowHead
from tru_py.passes.sequence.shape import Widths

OFFSETS = (
    OffsetHead(1, rate=2.2, gain=0.75),
    OffsetHead(2, rate=1.5, gain=0.75),
    OffsetHead(3, rate=1.2, gain=0.7),
)
WINDOW = WindowHead(keep=0.92, rate=0.5, gain=0.95)
TOPIC_CACHE = Retrieval(
    "topic cache",
    "brings back the rare tokens of the passage, and so its topic",
    Gain(6.0, floor=0.0, spread=0.6),
    matches={(0, 1): 2.1, (0, 0): -0.6},
    fade=0.013,
    key_traits=(0.0, 11.0, 2.3),
    rest=2.1,
    # It rests after a rare token. Otherwise a topic's rare tokens call each other up without end in a sample.
    rest_traits=(3.0, 2.2, 0.8),
)
INDUCTION = Retrieval(
    "induction",
    "brings back what followed the last token before",
    Gain(3.5, floor=0.0, spread=1.5),
    matches={(0, 1): 13.4, (1, 2): 3.6, (2, 3): 2.6},
    fade=0.008,
    key_traits=(0.1, 0.25, 0.65),
    rest=13.0,
    rest_traits=(-1.35, 0.9, -0.75),
)
LONG_MATCH = Retrieval(
    "long match",
    "brings back what followed the last three tokens before",
    Gain(4.8, floor=0.25, spread=0.7),  # damping divides by it
    matches={(0, 1): 8.0, (1, 2): 2.05, (2, 3): 1.85},
    fade=0.0,
    key_traits=(1.6, -2.35, -0.2),
    rest=12.4,
    rest_traits=(0.05, -1.1, -0.9),
    subspace="copy and match",
)
DAMPING = Damping(LONG_MATCH.name)
# Sampling that cuts off the tail makes a likely repeat certain, and induction then trusts it more. So the
# tail stays, and the penalty is strong. It divides a logit, so it falls mostly on a confident repeat.
SAMPLING = {"temperature": 0.9, "top_p": 1.0, "min_p": 0.02, "repeat_penalty": 1.7, "penalty_window": 96}


def text_circuit(shape: Widths) -> Circuit:
    offsets = [*OFFSETS, *map(OffsetHead, range(len(OFFSETS) + 1, shape.depth + 1))][: shape.depth]
    blocks = (
        (Prior(), Token(), *offsets, WINDOW, Memory(shape.depth)),
        (TOPIC_CACHE, INDUCTION, LONG_MATCH, DAMPING, Memory(shape.depth, 1, DAMPING)),
    )
    return Circuit(blocks, shape)
