"""How much each count weighs and how fast each table fades, and what those are before any fit."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.habits import Habits
from tru_py.passes.circuit.component import Gain, Gains

TOPICS, TRANSITIONS, REPEATS = "topics", "transitions", "repeats"
# Of the features, in logits. The starts are about what tables of products and of films are fitted to.
NEXT_ITEM = {
    TOPICS: Gain(0.9, floor=0.0, spread=0.4),
    "beside": Gain(1.0, spread=3.0),
    "later": Gain(9.0, floor=0.0, spread=5.0),
    "next": Gain(2.0, spread=4.0),
    "earlier": Gain(0.0, spread=4.0),
    "at once": Gain(0.0, spread=4.0),
    "liked": Gain(0.0, spread=4.0),
    "regressed": Gain(40.0, floor=0.0, spread=40.0),
    "repeat": Gain(2.0, spread=2.0),
    "staple": Gain(0.0, spread=3.0),
    "popularity": Gain(0.3, spread=0.3),
    "late popularity": Gain(0.25, spread=0.3),
    "lateness": Gain(1.5, spread=3.0),
    "trend": Gain(0.0, spread=0.2),
    "rating": Gain(0.0, spread=0.4),
}
# The next visit reads the transitions as the next item's mix has summed them.
NEXT_VISIT = NEXT_ITEM | {
    TOPICS: Gain(0.3, floor=0.0, spread=0.4),
    TRANSITIONS: Gain(0.3, floor=0.0, spread=0.4),
    "repeat": Gain(7.0, spread=4.0),
    "staple": Gain(7.0, spread=6.0),
    "trend": Gain(0.2, spread=0.4),
}
FIRST_EXPONENTS = {
    False: {TOPICS: 1.0, TRANSITIONS: 1.3, REPEATS: 0.4},
    True: {TOPICS: 0.4, TRANSITIONS: 0.7, REPEATS: 0.4},
}


@dataclass(frozen=True)
class Mix:
    closed: bool  # whether it is the next visit's
    exponents: Mapping[str, float]  # by table
    fitted: Gains = field(default_factory=dict)

    @property
    def limits(self) -> Mapping[str, Gain]:
        return NEXT_VISIT if self.closed else NEXT_ITEM

    def weights(self, names: Iterable[str]) -> Array:
        """The whole table may have a feature that its rest lacked, as when only held-back ratings differ."""
        return np.array([self.fitted.get(name, self.limits[name].start) for name in names], np.float32)

    def sum(self, columns: Mapping[str, Array]) -> Array:
        return (np.column_stack(list(columns.values())) @ self.weights(columns)).astype(np.float32)

    def scale(self, table: str) -> float:
        """Of a table whose weights are not summed into it."""
        return float(self.weights([table])[0]) if table in self.limits else 1.0


def first_mixes(habits: Habits) -> dict[bool, Mix]:
    tables = (TOPICS, TRANSITIONS, REPEATS)[: 2 + habits.repeats]
    return {
        closed: Mix(closed, {table: FIRST_EXPONENTS[closed][table] * habits.ordered for table in tables})
        for closed in (False, True)[: 1 + (habits.visit_gap is not None)]
    }
