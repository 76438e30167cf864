"""tru inspect"""

from typing import Any

import click

import tru_py
from tru_py.cli.generate import name_unknown
from tru_py.cli.terminal import json_option, one_line, say, say_json, say_table


@click.command("inspect")
@click.argument("model", metavar="MODEL.gguf")
@click.option("--prompt", metavar="TEXT", help="Explain the prediction after this text, node or walk.")
@click.option(
    "-k", "--top", type=click.IntRange(1, 100), default=5, help="Candidates to explain (default 5)."
)
@click.option("--html", metavar="FILE", help="Also write one self-contained page, with plots.")
@json_option
def inspect_command(model: str, as_json: bool, **options: Any) -> None:
    """Show a model's shape, subspaces, heads and certificate, and explain a prediction.

    \b
    Example:
      tru inspect model.gguf
      tru inspect model.gguf --prompt "TITAN orbits" --html model.html
    """
    from tru_py.inspection.tables import anatomy_tables, certificate_table, explanation_table

    found = tru_py.inspect(model, **options)
    if as_json:
        say_json(found)
        return
    tables = [*anatomy_tables(found), certificate_table(found)]
    if found.explanation:
        tables.append(explanation_table(found.explanation))
        name_unknown(found.explanation.unknown_words)
    for table in tables:
        say(one_line(table.title))
        say_table(table.header, table.rows)
        say()
    say(found.report.conclusion())
