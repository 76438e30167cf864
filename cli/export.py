"""tru export"""

import click

import tru_py
from tru_py.cli.terminal import json_option, megabytes, say_json, say_labelled


@click.command("export")
@click.argument("model")
@click.option("-o", "--output", required=True, metavar="FOLDER", help="New, empty, or an earlier export.")
@json_option
def export_command(model: str, output: str, as_json: bool) -> None:
    """Write MODEL as safetensors, a config and a tokenizer, for transformers.

    \b
    Example:
      tru export model.gguf -o model
    """
    result = tru_py.export(model, output)
    if as_json:
        say_json(result)
    else:
        say_labelled(
            [("wrote", f"{output}, {megabytes(sum(result.files.values()))}: {', '.join(result.files)}")]
        )
