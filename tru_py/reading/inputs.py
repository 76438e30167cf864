"""Reading any input as what it is: text, links or walks."""

from typing import Any

from tru_py.aliases import PathLike
from tru_py.errors import TruError
from tru_py.options import FORMATS
from tru_py.reading.request import Input, Reading
from tru_py.reading.sources import expand
from tru_py.reading.text import read_text
from tru_py.vocabulary import Vocabulary


def read_input(
    sources: list[Any], reading: Reading, output: PathLike | None = None, vocabulary: Vocabulary | None = None
) -> Input:
    """`output` is never read as part of a folder. With `vocabulary`, the data is mapped to its tokens."""
    if reading.format not in (None, *FORMATS):
        raise TruError(f"format must be one of {', '.join(FORMATS)}, not {reading.format!r}")
    found = expand(sources, output)
    return read_text(found, reading, vocabulary)
