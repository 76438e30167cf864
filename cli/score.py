"""tru score"""

import json
import math
import sys
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import as_text, one_line, plain, text_options

if TYPE_CHECKING:
    from tru_py.scoring import TextScore

_HEADER = ("log_probability", "tokens", "unknown", "perplexity", "file", "line")
_TOKEN_HEADER = ("file", "line", "offset", "token", "log_probability")
_MARKS = {math.log(1e-5): "red", math.log(1e-3): "yellow"}  # below each log-probability


def _cell(value: object) -> str:
    if isinstance(value, str):  # a spreadsheet would read on from an opening quote, across cells
        return "'" * value.startswith('"') + as_text(one_line(value))
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


def _marked(found: "TextScore") -> str:
    """The text, with its surprising tokens underlined and in colour."""
    text, parts, done = f"{found.text}\n", [f"{one_line(found.file)}:{found.line}: "], 0
    for token in found.by_token or ():
        colour = next((colour for most, colour in _MARKS.items() if token.log_probability < most), None)
        shown = plain(token.text.replace("\n", "↵\n") if colour else token.text)
        parts += [
            plain(text[done : token.offset]),
            click.style(shown, colour, underline=True) if colour else shown,
        ]
        done = token.offset + len(token.text)
    return "".join(parts).removesuffix("\n")


def _tsv(found: "TextScore", row: dict[str, Any], headed: bool) -> str:
    """A row for the text, or one for each of its tokens."""
    if found.by_token is None:
        rows = [list(row)] * headed + [list(row.values())]
    else:
        places = (
            [found.file, found.line, one.offset, one.text, one.log_probability] for one in found.by_token
        )
        rows = [*[list(_TOKEN_HEADER)] * headed, *places]
    return "".join("\t".join(map(_cell, cells)) + "\n" for cells in rows)


@click.command("score")
@click.argument("model")
@click.argument("inputs", nargs=-1, metavar="[FILE]...")
@click.option("--lines", is_flag=True, help="Score each line on its own.")
@click.option(
    "--end",
    type=click.Choice(["line", "document", "none"]),
    default="line",
    help="What is scored after a text: a line break (default), that and the end token, or nothing.",
)
@click.option("--window", "-c", type=int, metavar="N", help="Tokens a window of a long text (default 512).")
@click.option(
    "--precision", type=click.Choice(["f32", "f64"]), default="f32", help="f64 takes twice as long."
)
@click.option("--tokens", is_flag=True, help="Score each token. In a terminal, mark the surprising ones.")
@click.option("--with-text", is_flag=True, help="Add each document's or line's text to its row.")
@click.option("--static", is_flag=True, help="Leave out the copying heads, so that repeating earns nothing.")
@text_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of TSV.")
def score_command(model: str, inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """The natural log-probability, tokens and perplexity of each document. Without FILE, read standard input.

    \b
    Example:
      tru score model.gguf sentences.txt --lines
    """
    marks = options["tokens"] and not as_json and sys.stdout.isatty()
    options["with_text"] |= marks
    header = (*_HEADER, *["text"] * options["with_text"], *["by_token"] * options["tokens"])
    for index, found in enumerate(tru_py.score(model, inputs or "-", **options)):
        row = {name: getattr(found, name) for name in header}
        if as_json or marks:
            click.echo(_marked(found) if marks else json.dumps(row, allow_nan=False, default=vars))
        else:
            click.echo(_tsv(found, row, not index), nl=False)
