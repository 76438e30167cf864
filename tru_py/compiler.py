"""From an input to a certified GGUF."""

import os
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from tru_py.certification.build import certified
from tru_py.certification.report import brief
from tru_py.certification.structure import Subject
from tru_py.certification.verify import examine
from tru_py.core.aliases import PathLike
from tru_py.core.compiled import Compiled, Score
from tru_py.core.errors import TruError
from tru_py.core.histories import TABLE, Histories
from tru_py.core.input import Input
from tru_py.core.kinds import KINDS
from tru_py.core.options import Options, parse_size
from tru_py.core.progress import stage, timed
from tru_py.core.shards import spread_over
from tru_py.core.threads import serial_blas
from tru_py.passes.common.clifford import with_attention
from tru_py.reading.inputs import listed, read_input
from tru_py.reading.request import Reading
from tru_py.storage.container import write_container
from tru_py.storage.histories import write_histories
from tru_py.storage.outputs import GGUF, HISTORIES, beside, check_output, replacing, writing_beside
from tru_py.storage.parser import read_container


@dataclass(frozen=True)
class Summary:
    """What a compile read and wrote. After a dry run there is no output, shape or score."""

    output: str | None
    format: str
    recipe: str
    attention: str
    counts: Mapping[str, int]
    notes: tuple[str, ...]
    files: Mapping[str, int]  # the bytes of each file read, largest first
    skipped: Mapping[str, str]  # the reason for each
    shape: Mapping[str, int]
    bytes: int
    scores: tuple[Score, ...]
    seconds: Mapping[str, float]  # by stage
    histories: str | None = None  # the file beside the model that holds its users


def run_recipe(kind: str, data: Any, options: Options) -> Compiled:
    recipes = KINDS[kind].recipes
    if options.recipe not in recipes:
        raise TruError(f"--recipe {options.recipe} is not for {kind}; choose {' or '.join(recipes)}")
    with serial_blas():
        compiled = recipes[options.recipe](data, options)
        model = with_attention(compiled.model, options.attention)
    return replace(compiled, model=replace(model, storage={}) if options.precision == "f32" else model)


def _must_hold(built: Subject, written: Path) -> None:
    for check in examine(read_container(written), "the compiled model", built=built)[0].checks:
        if check.verdict == "fails":
            raise TruError(
                f"the compiled model fails its certificate, so nothing was written: {check.predicate} is "
                f"{brief(check.value)} and must be {check.bound} ({check.note})"
            )


def compile_input(
    read: Input, output: PathLike, options: Options, users: Histories | None = None
) -> Compiled:
    """Run the recipe, and write its model if every predicate holds on the written file.

    The `users` go beside it. A failure leaves both old files intact.
    """
    compiled = run_recipe(read.format, read.data, options)
    with stage("certificate"), serial_blas():
        built = certified(compiled, read, options)
    with stage("write and certify"), serial_blas(), writing_beside(output), ExitStack() as written:
        if users is not None:
            write_histories(users, written.enter_context(replacing(beside(output), HISTORIES)))
        write_container(built.container, output, partial(_must_hold, built))
    return compiled


def _write(read: Input, output: str, options: Options, sources: Sequence[Any]) -> Compiled:
    if not isinstance(read.data, Histories):
        return compile_input(read, output, options)
    check_output(beside(output), HISTORIES, sources)
    tied = replace(read.data, vocabulary=read.data.vocabulary.with_entries({TABLE: read.digest}))
    return compile_input(replace(read, data=tied), output, options, tied)


def compile(
    inputs: Any,
    output: PathLike | None = None,
    *,
    recipe: str = "predictive",
    size: str | int | None = None,
    tokenizer: PathLike | None = None,
    format: str | None = None,
    columns: str | None = None,
    items: Any = None,
    encoding: str | None = None,
    text_field: str | None = None,
    where: str | Sequence[str] = (),
    attention: str = "dot",
    precision: str = "auto",
    scheduler: str | None = None,
    include: str | Sequence[str] = (),
    exclude: str | Sequence[str] = (),
    no_ignore: bool = False,
    dry_run: bool = False,
) -> Summary:
    """Compile `inputs` into the GGUF file `output`. The options are those of `tru compile`.

    `inputs` is a path or a list of paths ("-" is standard input), strings in a `Text`, a networkx graph,
    a SciPy sparse matrix or a data frame. A `dry_run` only reads it, and needs no `output`.
    """
    options = Options(recipe, None if size is None else parse_size(size), attention, precision)
    patterns = tuple(listed(where)), tuple(listed(include)), tuple(listed(exclude))
    named = os.fspath(tokenizer) if tokenizer else None
    reading = Reading(
        format, named, columns, encoding, text_field, *patterns, no_ignore, recipe == "predictive", items
    )
    sources = listed(inputs)
    if output is not None:
        check_output(output, GGUF, [*sources, tokenizer, items])
    elif not dry_run:
        raise TruError("name the file to write with -o, or only read the input with --dry-run")
    written = None if dry_run or output is None else os.fspath(output)
    with spread_over(scheduler), timed() as seconds:
        read = read_input(sources, reading, output)
        compiled = None if written is None else _write(read, written, options, sources)
    return Summary(
        output=written,
        format=read.format,
        recipe=options.recipe,
        attention=options.attention,
        counts=read.counts,
        notes=(*read.notes, *(compiled.notes if compiled else ())),
        files=read.files,
        skipped=read.skipped,
        shape=compiled.model.shape() if compiled else {},
        bytes=os.path.getsize(written) if written else 0,
        scores=compiled.scores if compiled else (),
        seconds=seconds,
        histories=beside(written) if written and isinstance(read.data, Histories) else None,
    )
