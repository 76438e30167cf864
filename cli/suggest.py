"""tru suggest"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import as_text, json_option, plain, say_table
from tru_py.core.errors import TruError
from tru_py.storage.outputs import SUGGESTIONS, check_output, replacing

if TYPE_CHECKING:
    from tru_py.suggestions import Suggestions

_HEADER = ("source", "rank", "target", "probability")


def _rows(found: "Suggestions") -> list[tuple[str, int, str, str]]:
    source = " → ".join(found.walk)
    return [(source, rank, one.target, f"{one.probability:.4g}") for rank, one in enumerate(found.targets, 1)]


def _csv_line(cells: Iterable[object]) -> str:
    texts, line = [as_text(str(cell)) for cell in cells], io.StringIO()
    # A spreadsheet that splits at semicolons or tabs would start a cell, and so a formula, inside a name.
    quoting: Any = csv.QUOTE_ALL if re.search("[;\t\r]", "".join(texts)) else csv.QUOTE_MINIMAL
    csv.writer(line, lineterminator="\n", quoting=quoting).writerow(texts)
    return line.getvalue()


def _csv(answers: Iterable["Suggestions"]) -> Iterator[str]:
    for index, found in enumerate(answers):
        yield _csv_line(_HEADER) * (index == 0) + "".join(map(_csv_line, _rows(found)))


def _json(answers: Iterable["Suggestions"]) -> Iterator[str]:
    for index, found in enumerate(answers):
        yield (",\n" if index else "[") + json.dumps(asdict(found))
    yield "]\n"


def _queries(
    suggester: Any, nodes: tuple[str, ...], sources: str | None, every: bool, walk: bool | None
) -> list[Any]:
    if bool(nodes) + (sources is not None) + every != 1:
        raise TruError("name some nodes, or give --sources FILE, or --all")
    if sources is not None:
        from tru_py.reading.queries import read_queries

        return read_queries(sources, suggester.__contains__)
    if every:
        return suggester.names
    return [nodes] if (suggester.of_walks if walk is None else walk) else list(nodes)


@click.command("suggest")
@click.argument("model")
@click.argument("nodes", nargs=-1, metavar="NODE...")
@click.option("-k", type=click.IntRange(1), default=10, help="Targets for each source (default 10).")
@click.option("--new", is_flag=True, help="Leave out the targets that the source already links to.")
@click.option(
    "--walk/--each",
    default=None,
    help="The nodes are one walk, or each a source. By default, as the model's input was.",
)
@click.option(
    "--sources", metavar="FILE", help="Read a source or a walk from each line; - is standard input."
)
@click.option("--all", "every", is_flag=True, help="Ask for every node.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
@click.option("-o", "--output", metavar="FILE", help="Write CSV to this file, or JSON if it ends in .json.")
@json_option
def suggest_command(
    model: str, k: int, new: bool, as_csv: bool, output: str | None, as_json: bool, **asked: Any
) -> None:
    """Rank the likeliest targets of a node, or the next steps of a walk.

    \b
    Example:
      tru suggest graph.gguf alice "New York" -k 5
      tru suggest graph.gguf --all --new -o suggestions.csv
    """
    if as_csv and as_json:
        raise TruError("choose one of --csv and --json")
    if output is not None:
        check_output(output, SUGGESTIONS, [model, asked["sources"]])
        as_json = as_json or (not as_csv and output.lower().endswith(".json"))
    suggester = tru_py.Suggester(model)
    answers = suggester.answers(_queries(suggester, **asked), k, new)
    if output is not None:
        with (
            replacing(output, SUGGESTIONS) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            file.writelines((_json if as_json else _csv)(answers))
    elif as_json or as_csv:
        for text in (_json if as_json else _csv)(answers):
            click.echo(plain(text), nl=False)
    else:
        say_table(_HEADER, [row for found in answers for row in _rows(found)])
