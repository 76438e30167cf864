"""Reading any input as what it is: text, links or walks."""

import os
from dataclasses import replace
from typing import Any

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.core.options import FORMATS
from tru_py.core.vocabulary import Vocabulary
from tru_py.reading.formats import detect_format
from tru_py.reading.request import Input, Reading
from tru_py.reading.sources import expand, skipped_notes
from tru_py.reading.text import read_text
from tru_py.tokenizing.words import is_of_nodes


def listed(inputs: Any) -> list[Any]:
    """One input or several, as a list."""
    return list(inputs) if isinstance(inputs, list | tuple) else [inputs]


def read_input(
    sources: list[Any],
    reading: Reading,
    output: PathLike | None = None,
    vocabulary: Vocabulary | None = None,
    of_nodes: bool = False,
) -> Input:
    """`output` is never read as part of a folder. With `vocabulary`, the data is mapped to its tokens.

    With `of_nodes`, or the vocabulary of a graph, lines of words are walks and never text.
    """
    if reading.format not in (None, *FORMATS):
        raise TruError(f"format must be one of {', '.join(FORMATS)}, not {reading.format!r}")
    paths = [source for source in sources if isinstance(source, str | os.PathLike)]
    found = expand(paths, output, reading.selection)
    given = [*found.sources, *(source for source in sources if not isinstance(source, str | os.PathLike))]
    of_text = vocabulary is not None and not is_of_nodes(vocabulary)
    kind = "text" if of_text else detect_format(given, reading)
    if kind == "text" and (of_nodes or (vocabulary is not None and not of_text)):
        kind = "walks"
    if kind == "text":
        if len(paths) < len(sources):
            raise TruError("text is read from files; graphs, matrices and data frames hold links")
        return read_text(found, reading, vocabulary)
    if reading.tokenizer:
        raise TruError(f"--tokenizer is for text; with --format {kind} each node is a token")
    from tru_py.reading.links import read_links  # these load Polars, which text does without
    from tru_py.reading.walks import read_walks

    read = (read_links if kind == "links" else read_walks)(given, reading, vocabulary)
    return replace(read, notes=(*read.notes, *skipped_notes(found.skipped)))
