"""What a table shows of its users' habits. A model keeps them, since they decide how a history is spelled."""

from dataclasses import dataclass

from pydantic import TypeAdapter, ValidationError

from tru_py.core.errors import TruError
from tru_py.core.vocabulary import Vocabulary

KEY = "tokenizer.tru.habits"


@dataclass(frozen=True)
class Habits:
    ordered: bool = True  # whether recent rows count most
    ordered_ties: bool = True  # whether the table's own order means anything among rows of one time
    repeats: bool = True  # whether items come back, as groceries do and films do not
    visit_gap: float | None = None  # a longer gap between two rows ends a visit; None without visits
    neutral: float | None = None  # a rating below this is a dislike; None without dislikes


_JSON = TypeAdapter(Habits)


def with_habits(vocabulary: Vocabulary, habits: Habits) -> Vocabulary:
    return vocabulary.with_entries({KEY: _JSON.dump_json(habits).decode()})


def habits_of(vocabulary: Vocabulary) -> Habits:
    """A model that keeps none reads a plain list of items."""
    try:
        return _JSON.validate_json(vocabulary.entries[KEY]) if KEY in vocabulary.entries else Habits()
    except ValidationError as error:
        raise TruError(f"the model's entry {KEY} is unusable") from error
