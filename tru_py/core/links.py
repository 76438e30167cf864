"""Links as they were read, and the graph that sums them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Links:
    """Links between tokens of `vocabulary`, oldest first when `timed`."""

    vocabulary: Vocabulary
    sources: Array  # (links,) token ids
    targets: Array
    weights: Array  # (links,) positive and finite
    times: Array | None = None  # (links,) f64: seconds since 1970, or else the table's own numbers

    @property
    def timed(self) -> bool:
        return self.times is not None

    def __len__(self) -> int:
        return len(self.sources)

    def select(self, chosen: Array | slice) -> Self:
        times = None if self.times is None else self.times[chosen]
        return replace(
            self,
            sources=self.sources[chosen],
            targets=self.targets[chosen],
            weights=self.weights[chosen],
            times=times,
        )

    def faded(self, half_life: float) -> Array:
        """Each link's share of its weight, halved for each `half_life` of the links that came after it."""
        later = np.arange(len(self))[::-1] if self.timed else np.zeros(len(self))
        return np.exp2(-later / max(half_life * len(self), 1))

    def summed(self, weights: Array | None = None) -> csr_array:
        """The (tokens, tokens) matrix of summed weights, sources in rows."""
        size = len(self.vocabulary)
        values = np.asarray(self.weights if weights is None else weights, np.float64)
        return csr_array((values, (self.sources, self.targets)), shape=(size, size))
