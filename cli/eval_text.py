"""tru eval text"""

from typing import Any

import click

import tru_py
from tru_py.cli.terminal import json_option, progress, say, say_json, say_table, text_options

_BASELINES = {"unigram": "unigram of this text", "bigram": "bigram of --train"}


@click.command("text")
@click.argument("model")
@click.argument("inputs", nargs=-1, required=True, metavar="FILE...")
@click.option("--train", multiple=True, metavar="FILE", help="The compiled text, for a bigram baseline.")
@click.option("--window", "-c", type=int, metavar="N", help="Tokens a window (default 512).")
@click.option(
    "--all", "every_token", is_flag=True, help="Score every token, in windows that overlap by half."
)
@click.option(
    "--precision", type=click.Choice(["f64", "f32"]), default="f64", help="f32 takes half the time."
)
@text_options
@json_option
def eval_text_command(model: str, inputs: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Perplexity, bits per byte and top-1 accuracy, at the positions that llama-perplexity scores.

    \b
    Example:
      tru eval text model.gguf test.txt --train train.txt
    """
    with progress():
        result = tru_py.evaluate_text(model, inputs, **options)
    if as_json:
        say_json(result)
        return
    rows = [["model", *(score.value for score in result.scores)]]
    for name in result.scores[0].baselines:
        rows.append([_BASELINES[name], *(score.baselines[name] for score in result.scores)])
    say_table(["", "perplexity", "bits per byte", "top-1"], rows)
    where = "every position" if result.positions == "all" else "llama-perplexity's positions"
    unknown = f", {result.unknown:,} of them unknown," if result.unknown else ""
    say(f"{result.tokens:,} tokens{unknown} at {where} in windows of {result.window:,}")
