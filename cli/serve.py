"""tru serve"""

import os

import click

import tru_py
from tru_py.cli.terminal import one_line, say


@click.command("serve")
@click.argument("model")
@click.option("--port", type=click.IntRange(0, 65535), default=8000, help="Default 8000; 0 takes a free one.")
@click.option("--host", default="127.0.0.1", help="Any address but loopback needs a secret in TRU_TOKEN.")
def serve_command(model: str, port: int, host: str) -> None:
    """Answer /suggest, /similar and /score over HTTP, with a page at /. It follows the model's files.

    \b
    Example:
      tru serve films.gguf --port 8000
      curl "localhost:8000/suggest?user=196&k=5&why=true"
    """
    token = os.environ.get("TRU_TOKEN") or None
    tru_py.serve(model, port=port, host=host, token=token, say=lambda line: say(one_line(line), err=True))
