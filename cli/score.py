"""tru score"""

import json
from typing import Any

import click

import tru_py
from tru_py.cli.terminal import as_text, one_line, text_options

_HEADER = ("log_probability", "tokens", "unknown", "perplexity", "file", "line")


def _cell(value: object) -> str:
    if isinstance(value, str):  # a spreadsheet would read on from an opening quote, across cells
        return "'" * value.startswith('"') + as_text(one_line(value))
    return "" if value is None else f"{value:.4f}" if isinstance(value, float) else str(value)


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
@text_options
@click.option("--json", "as_json", is_flag=True, help="Print JSON Lines instead of TSV.")
def score_command(model: str, inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """The natural log-probability, tokens and perplexity of each document. Without FILE, read standard input.

    \b
    Example:
      tru score model.gguf sentences.txt --lines
    """
    for index, found in enumerate(tru_py.score(model, inputs or "-", **options)):
        row = {name: getattr(found, name) for name in _HEADER}
        if not index and not as_json:
            click.echo("\t".join(row))
        click.echo(json.dumps(row, allow_nan=False) if as_json else "\t".join(map(_cell, row.values())))
