"""A table of users and items, as each user's items in order."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Histories:
    """The items are the tokens. The users are not, and nothing about them is in `vocabulary`.

    Rows of equal time, and all rows of a table without times, keep the table's order.
    """

    vocabulary: Vocabulary
    users: Sequence[str]  # distinct
    starts: Array  # (users + 1,): user i has the rows starts[i] to starts[i + 1]
    items: Array  # (rows,) int32 token ids, each user's oldest first
    times: Array | None = None  # (rows,) f64: seconds since 1970 for dates, else the table's own numbers
    ratings: Array | None = None  # (rows,) f32, as the table gives them; NaN where a cell is empty

    def corpus(self) -> Corpus:
        """Each history as a walk."""
        return Corpus(self.vocabulary, np.insert(self.items, self.starts[1:], self.vocabulary.end))
