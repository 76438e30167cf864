"""What a compile is given."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from tru_py.core.corpus import Corpus
from tru_py.core.histories import Histories
from tru_py.core.links import Links


@dataclass(frozen=True, eq=False)
class Input:
    """`digest` and `counts` depend on the content alone and go into the certificate; the rest does not."""

    format: str  # one of FORMATS
    data: Corpus | Links | Histories
    digest: str  # SHA-256, in hex
    counts: Mapping[str, int]
    notes: tuple[str, ...] = ()  # how the files were read and what was left out, a short line each
    files: Mapping[str, int] = field(default_factory=dict)  # the bytes of each file read, largest first
    skipped: Mapping[str, str] = field(default_factory=dict)  # the reason for each, as in "binary file"
