"""The options that say how to read an input. None leaves the choice to the input."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Reading:
    format: str | None = None  # one of FORMATS
    tokenizer: str | None = None  # "bpe", "word", "gpt2", or the path of a tokenizer.json or a GGUF
    columns: str | None = None
    encoding: str | None = None
    text_field: str | None = None
    where: tuple[str, ...] = ()  # conditions on rows, as in "event=purchase"
    include: tuple[str, ...] = ()  # patterns as in .gitignore, relative to a folder that is named
    exclude: tuple[str, ...] = ()
    no_ignore: bool = False
    distinct: bool = False  # whether a repeated passage or document of a text counts once
    items: Any = None  # a catalogue: a path or a data frame
    whole_words: bool = False  # whether each unknown word is one token; llama.cpp splits and joins them
