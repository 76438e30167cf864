"""tru generate"""

from collections.abc import Mapping
from typing import Any

import click

import tru_py
from tru_py.cli.terminal import json_option, one_line, plain, say, say_json

_MAX_NAMED = 10


def name_unknown(words: Mapping[str, list[str]]) -> None:
    for word, near in list(words.items())[:_MAX_NAMED]:
        offer = f"; did you mean {', '.join(map(repr, near))}?" if near else ""
        say(one_line(f"tru: the model does not know the word {word!r}{offer}"), err=True)
    if len(words) > _MAX_NAMED:
        say(f"tru: it lacks {len(words) - _MAX_NAMED:,} more of the prompt's words", err=True)


@click.command("generate")
@click.argument("model")
@click.argument("prompt", default="")
@click.option("-n", "--max-tokens", type=int, metavar="N", help="Stop after N tokens (default 128).")
@click.option("-t", "--temperature", "--temp", type=float, help="0 takes the likeliest token.")
@click.option(
    "--top-k", type=int, metavar="K", help="Keep the K likeliest tokens, or with 0 all (default 40)."
)
@click.option("--top-p", type=float, metavar="P", help="Keep the likeliest that sum to P.")
@click.option("--min-p", type=float, metavar="P", help="Drop tokens below P times the likeliest.")
@click.option("--repeat-penalty", type=float, help="Above 1, discourage recent tokens.")
@click.option("--seed", type=int, help="Make the sample repeatable.")
@click.option("--ignore-end", is_flag=True, help="Never choose the end token.")
@json_option
def generate_command(model: str, prompt: str, as_json: bool, **options: Any) -> None:
    """Continue PROMPT, printing the text as it comes. Without one, begin a new document.

    Sampling options default to those that the file carries, and then to llama.cpp's.

    \b
    Example:
      tru generate model.gguf "Once upon a time" -n 64 --seed 1
    """
    stream = tru_py.Stream(model, prompt, **{name: v for name, v in options.items() if v is not None})
    name_unknown(stream.unknown_words)
    if as_json:
        say_json(stream.result())
        return
    click.echo(plain(prompt), nl=False)
    for text in stream:
        click.echo(plain(text), nl=False)
    click.echo()
