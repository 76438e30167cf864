"""tru inspect"""

from typing import Any

import click

import tru_py
from tru_py.cli.generate import name_unknown
from tru_py.cli.terminal import json_option, one_line, say, say_json, say_table


@click.command("inspect")
@click.argument("model", metavar="MODEL.gguf")
@click.option("--prompt", metavar="TEXT", help="Explain the prediction after this text, node, walk or user.")
@click.option(
    "-k", "--top", type=click.IntRange(1, 100), default=5, help="Candidates to explain (default 5)."
)
@click.option("--why", metavar="TOKEN", help="Explain this candidate, even if it lost.")
@click.option(
    "--source", multiple=True, metavar="CORPUS", help="Count the phrases in this text, and cite its lines."
)
@click.option("--tables", is_flag=True, help="With --prompt, show the model's tables too.")
@click.option("--html", metavar="FILE", help="Also write one self-contained page, with plots.")
@json_option
def inspect_command(model: str, as_json: bool, tables: bool, source: tuple[str, ...], **options: Any) -> None:
    """Explain a prediction, or show a model's shape, subspaces, heads and certificate.

    \b
    Example:
      tru inspect model.gguf
      tru inspect model.gguf --prompt "TITAN orbits" --why SATURN --source corpus.txt
    """
    from tru_py.inspection.tables import anatomy_tables, certificate_table, evidence_tables, explanation_table

    found = tru_py.inspect(model, source=source or None, **options)
    if as_json:
        say_json(found)
        return
    shown = [*anatomy_tables(found), certificate_table(found)] if tables or not found.explanation else []
    if found.explanation:
        shown = [explanation_table(found.explanation), *evidence_tables(found.explanation), *shown]
        name_unknown(found.explanation.unknown_words)
    for table in shown:
        say(one_line(table.title))
        say_table(table.header, table.rows)
        say()
    say(found.report.conclusion())
