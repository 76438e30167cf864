"""Printing: results to standard output, progress to standard error, and users' text kept as text."""

import json
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

import click

from tru_py.core.progress import listening

json_option = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
where_option = click.option(
    "--where", multiple=True, metavar="COLUMN=VALUE", help="Read only these rows; also !=, <, <=, > and >=."
)
CLIFFORD_NOTE = "llama.cpp, Ollama and transformers refuse Clifford attention; they run `rotor`"
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_FORMULA = re.compile(r"(?!-\d+\Z)\s*[=+\-@＝＋－＠]|[\t\r\n]")


def folder_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        click.option("--no-ignore", is_flag=True, help="Also read what a folder's .gitignore names."),
        click.option("--exclude", multiple=True, metavar="GLOB", help="Skip these files of a folder."),
        click.option("--include", multiple=True, metavar="GLOB", help="Read only these files of a folder."),
    ):
        command = option(command)
    return command


def text_options(command: Callable[..., None]) -> Callable[..., None]:
    field = click.option("--text-field", metavar="NAME", help="The fields or columns that hold the text.")
    note = "The text's encoding, as in cp1252. Detected by default."
    return click.option("--encoding", metavar="NAME", help=note)(field(command))


def as_text(name: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"'{name}" if _FORMULA.match(name) else name


def plain(text: str) -> str:
    """`text` with the characters that would steer a terminal spelled out. Tabs and line breaks stay."""
    return _CONTROLS.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    return plain(text).replace("\n", "\\n").replace("\t", "\\t")


def say(text: str = "", *, err: bool = False) -> None:
    click.echo(plain(text), err=err)


def say_labelled(lines: Sequence[tuple[str, str]]) -> None:
    """Print a summary: each line after a short label, which may be empty."""
    for label, line in lines:
        say(f"{label:<6}{one_line(line)}")


def megabytes(size: int) -> str:
    return f"{size / 1e6:,.1f} MB" if size >= 1e6 else f"{size / 1e3:.0f} kB"


def say_json(result: Any) -> None:
    """Print dataclasses and plain values as JSON."""
    click.echo(json.dumps(result, indent=2, allow_nan=False, default=asdict))


def say_table(header: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    """Print aligned columns. Floats get three decimals, and None a dash."""
    from rich.cells import cell_len

    def show(cell: Any) -> str:
        return "-" if cell is None else f"{cell:.3f}" if isinstance(cell, float) else one_line(str(cell))

    lines = [[show(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        cells = (cell + " " * (width - cell_len(cell)) for cell, width in zip(line, widths, strict=True))
        click.echo("  ".join(cells).rstrip())


@contextmanager
def progress() -> Iterator[None]:
    """Show the running stage: a spinner on a terminal, else a line for each stage that took a while."""
    if sys.stderr.isatty():
        from rich.console import Console

        with Console(stderr=True).status("") as status, listening(lambda name, _: status.update(name)):
            yield
        return

    def report(name: str, seconds: float | None) -> None:
        if seconds is not None and seconds >= 2:
            say(f"{name}: {seconds:.1f} s", err=True)

    with listening(report):
        yield
