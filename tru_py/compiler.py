"""From an input to a certified GGUF."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tru_py.certification.shipping import compile_input
from tru_py.core.aliases import PathLike
from tru_py.core.compiled import Score
from tru_py.core.options import Options, parse_size
from tru_py.core.progress import timed
from tru_py.core.shards import spread_over
from tru_py.reading.folders import Selection
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.outputs import GGUF, check_output


@dataclass(frozen=True)
class Summary:
    """What a compile read and wrote."""

    output: str
    format: str
    recipe: str
    attention: str
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    shape: Mapping[str, int]
    bytes: int
    scores: tuple[Score, ...]
    seconds: Mapping[str, float]  # by stage


def compile(
    inputs: Any,
    output: PathLike,
    *,
    recipe: str = "predictive",
    size: str | int | None = None,
    tokenizer: PathLike | None = None,
    format: str | None = None,
    columns: str | None = None,
    encoding: str | None = None,
    text_field: str | None = None,
    attention: str = "dot",
    precision: str = "auto",
    scheduler: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    no_ignore: bool = False,
) -> Summary:
    """Compile `inputs` into the GGUF file `output`. The options are those of `tru compile`.

    `inputs` is a path or a list of paths ("-" is standard input), a networkx graph, a SciPy sparse matrix
    or a data frame.
    """
    options = Options(recipe, None if size is None else parse_size(size), attention, precision)
    selection = Selection(tuple(listed(include)), tuple(listed(exclude)), no_ignore)
    reading = Reading(
        format, os.fspath(tokenizer) if tokenizer else None, columns, encoding, text_field, selection
    )
    sources = listed(inputs)
    check_output(output, GGUF, [*sources, tokenizer])
    with spread_over(scheduler), timed() as seconds:
        read = read_input(sources, reading, output)
        compiled = compile_input(read, output, options)
    return Summary(
        output=os.fspath(output),
        format=read.format,
        recipe=options.recipe,
        attention=options.attention,
        counts=read.counts,
        notes=read.notes,
        shape=compiled.model.shape(),
        bytes=os.path.getsize(output),
        scores=compiled.scores,
        seconds=seconds,
    )
