"""The `tru` command, and the one place where a failure becomes a line and an exit status."""

import sys
from typing import Any, NoReturn

import click

from tru_py.cli.add import add_command
from tru_py.cli.certify import certify_command
from tru_py.cli.compile import compile_command
from tru_py.cli.eval_ct0 import eval_ct0_command
from tru_py.cli.eval_graphs import (
    eval_histories_command,
    eval_links_command,
    eval_pussy_command,
    eval_walks_command,
)
from tru_py.cli.eval_text import eval_text_command
from tru_py.cli.export import export_command
from tru_py.cli.generate import generate_command
from tru_py.cli.inspect import inspect_command
from tru_py.cli.score import score_command
from tru_py.cli.serve import serve_command
from tru_py.cli.start import INTERRUPTED
from tru_py.cli.suggest import suggest_command
from tru_py.cli.terminal import one_line
from tru_py.cli.train import train_command
from tru_py.core.errors import TruError

UNUSABLE = 2


def _fail(message: str, status: int) -> NoReturn:
    click.echo(f"tru: {one_line(message)}", err=True)
    sys.exit(status)


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except TruError as error:
            _fail(str(error), UNUSABLE)
        except BrokenPipeError:
            raise  # click ends quietly when the reader of a pipe has gone
        except OSError as error:
            _fail(f"{error.filename}: {error.strerror}" if error.filename else str(error), UNUSABLE)
        except MemoryError:
            _fail("out of memory", UNUSABLE)
        except KeyboardInterrupt:
            _fail("interrupted", INTERRUPTED)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="tru-py")
def tru() -> None:
    """Compile text or a link graph into a llama-format GGUF, without backpropagation.

    \b
    Example:
      tru compile notes/ -o notes.gguf
      tru generate notes.gguf "The plan is"
    """


@tru.group("eval")
def evaluate() -> None:
    """Score a model or a recipe beside its baselines.

    \b
    Example:
      tru eval text model.gguf test.txt
    """


tru.add_command(compile_command)
tru.add_command(inspect_command)
tru.add_command(generate_command)
tru.add_command(score_command)
evaluate.add_command(eval_text_command)
evaluate.add_command(eval_ct0_command)
tru.add_command(certify_command)
tru.add_command(suggest_command)
tru.add_command(add_command)
tru.add_command(serve_command)
evaluate.add_command(eval_links_command)
evaluate.add_command(eval_walks_command)
evaluate.add_command(eval_histories_command)
evaluate.add_command(eval_pussy_command)
tru.add_command(train_command)
tru.add_command(export_command)
