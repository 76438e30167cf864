"""tru export"""

import click

import tru_py
from tru_py.cli.terminal import json_option, megabytes, say_json, say_labelled
from tru_py.core.errors import TruError


@click.command("export")
@click.argument("model")
@click.option("-o", "--output", metavar="FOLDER", help="New, empty, or an earlier export.")
@click.option(
    "--embeddings", metavar="FILE", help="Write the nodes' vectors: .parquet, or word2vec's .bin or text."
)
@json_option
def export_command(model: str, output: str | None, embeddings: str | None, as_json: bool) -> None:
    """Write MODEL as safetensors, a config and a tokenizer, for transformers; or the vectors of its nodes.

    \b
    Example:
      tru export model.gguf -o model
      tru export films.gguf --embeddings films.parquet
    """
    if (output is None) == (embeddings is None):
        raise TruError("name a folder with -o, or a file with --embeddings")
    if output is not None:
        result: object = (written := tru_py.export(model, output))
        line = f"{output}, {megabytes(sum(written.files.values()))}: {', '.join(written.files)}"
    elif embeddings is not None:
        count, width = tru_py.export_embeddings(model, embeddings)
        result, line = (
            {"output": embeddings, "vectors": count, "width": width},
            f"{embeddings}: {count:,} vectors of width {width}",
        )
    if as_json:
        say_json(result)
    else:
        say_labelled([("wrote", line)])
