"""tru add"""

from typing import Any

import click

import tru_py
from tru_py.cli.terminal import json_option, say_json, say_labelled, where_option
from tru_py.core.wording import plural


@click.command("add")
@click.argument("model")
@click.argument("tables", nargs=-1, required=True, metavar="TABLE...")
@click.option(
    "--columns", metavar="ROLES", help="The table's columns, as in source,target,time or user,item,time."
)
@click.option("--encoding", metavar="NAME", help="The table's encoding. Detected by default.")
@where_option
@json_option
def add_command(model: str, tables: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Record later links, or users' later rows, beside a model. `tru suggest` uses them at once.

    \b
    Example:
      tru add graph.gguf today.csv
    """
    added = tru_py.add(model, tables, **options)
    if as_json:
        say_json(added)
        return
    outcome = ("added", f"{added.new:,} to {added.file}" if added.new else "nothing: no row is new")
    say_labelled([("read", plural(added.rows, "row")), *(("", note) for note in added.notes), outcome])
