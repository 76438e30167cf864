"""How to read an input, and what came of reading it."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tru_py.core.corpus import Corpus
from tru_py.core.histories import Histories
from tru_py.core.links import Links
from tru_py.reading.folders import Selection


@dataclass(frozen=True)
class Reading:
    """The options that say how to read. None leaves the choice to the input."""

    format: str | None = None  # one of FORMATS
    tokenizer: str | None = None  # "bpe", "word", "gpt2", or the path of a tokenizer.json or a GGUF
    columns: str | None = None
    encoding: str | None = None
    text_field: str | None = None
    selection: Selection = field(default_factory=Selection)  # of a folder's files


@dataclass(frozen=True, eq=False)
class Input:
    """`digest` and `counts` depend on the content alone and go into the certificate; the rest does not."""

    format: str
    data: Corpus | Links | Histories
    digest: str  # SHA-256, in hex
    counts: Mapping[str, int]
    notes: tuple[str, ...] = ()  # how the files were read and what was left out, a short line each
    files: Mapping[str, int] = field(default_factory=dict)  # the bytes of each file read, largest first
    skipped: Mapping[str, str] = field(default_factory=dict)  # the reason for each, as in "binary file"
