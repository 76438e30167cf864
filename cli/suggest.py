"""tru suggest"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import as_text, json_option, one_line, plain, say, say_table
from tru_py.core.errors import TruError
from tru_py.storage.outputs import SUGGESTIONS, check_output, replacing

if TYPE_CHECKING:
    from tru_py.suggestions import Suggester, Suggestions

_HEADER = ("source", "rank", "target")


def _rows(found: "Suggestions") -> list[tuple[str, int, str, str]]:
    return [(found.title, rank, one.target, f"{one.value:.4g}") for rank, one in enumerate(found.targets, 1)]


def _csv_line(cells: Iterable[object]) -> str:
    texts, line = [as_text(str(cell)) for cell in cells], io.StringIO()
    # A spreadsheet that splits at semicolons or tabs would start a cell, and so a formula, inside a name.
    quoting: Any = csv.QUOTE_ALL if re.search("[;\t\r]", "".join(texts)) else csv.QUOTE_MINIMAL
    csv.writer(line, lineterminator="\n", quoting=quoting).writerow(texts)
    return line.getvalue()


def _csv(header: Sequence[str], answers: Iterable["Suggestions"]) -> Iterator[str]:
    for index, found in enumerate(answers):
        yield _csv_line(header) * (index == 0) + "".join(map(_csv_line, _rows(found)))


def _json(answers: Iterable["Suggestions"]) -> Iterator[str]:
    for index, found in enumerate(answers):
        yield (",\n" if index else "[") + json.dumps(asdict(found))
    yield "]\n"


def _queries(
    suggester: "Suggester",
    nodes: tuple[str, ...],
    sources: str | None,
    every: bool,
    walk: bool | None,
    similar: bool,
) -> Sequence[Any]:
    of_users = suggester.of_histories and not (walk or similar)
    if similar and walk:
        raise TruError("choose one of --walk and --similar")
    if suggester.of_histories and walk and every:
        raise TruError("--all asks for every user, and --walk for a session; choose one")
    ways = bool(nodes) + (sources is not None) + every
    if ways > 1 or not (ways or (walk and suggester.of_histories)):
        noun = "users" if of_users else suggester.noun + "s"
        raise TruError(f"name some {noun}, or give --sources FILE, or --all")
    if sources is not None:
        from tru_py.reading.queries import read_queries

        lines = read_queries(sources, (suggester.users if of_users else suggester).__contains__)
        return [name for line in lines for name in line] if of_users or similar else lines
    if every:
        return list(suggester.users) if of_users else suggester.names
    return [nodes] if (suggester.of_walks and not similar if walk is None else walk) else list(nodes)


@click.command("suggest")
@click.argument("model")
@click.argument("nodes", nargs=-1, metavar="NAME...")
@click.option("-k", type=click.IntRange(1), default=10, help="Targets for each source (default 10).")
@click.option("--new", is_flag=True, help="Leave out a source's own links, or what a history or walk holds.")
@click.option(
    "--walk/--each",
    default=None,
    help="The names are one walk or session, or each a source or user. By default, as the model's input was.",
)
@click.option("--similar", is_flag=True, help="List the items or nodes that are most like each one named.")
@click.option(
    "--sources", metavar="FILE", help="Read a source, user or walk from each line; - is standard input."
)
@click.option("--all", "every", is_flag=True, help="Ask for every node, or for every user.")
@click.option(
    "--histories",
    multiple=True,
    metavar="TABLE",
    help="Take the users from this table, not the compiled one.",
)
@click.option("--columns", metavar="ROLES", help="That table's columns, as in user,item,time.")
@click.option("--csv", "as_csv", is_flag=True, help="Print the result as CSV.")
@click.option("-o", "--output", metavar="FILE", help="Write CSV to this file, or JSON if it ends in .json.")
@json_option
def suggest_command(
    model: str, k: int, new: bool, as_csv: bool, output: str | None, as_json: bool, **asked: Any
) -> None:
    """Rank the likeliest targets of a node, the next steps of a walk, or a user's next items.

    \b
    Example:
      tru suggest graph.gguf alice "New York" -k 5
      tru suggest graph.gguf --all --new -o suggestions.csv
      tru suggest films.gguf --walk Alien Brazil
    """
    histories, columns, similar = asked.pop("histories"), asked.pop("columns"), asked["similar"]
    if as_csv and as_json:
        raise TruError("choose one of --csv and --json")
    if similar and new:
        raise TruError("choose one of --new and --similar")
    if output is not None:
        check_output(output, SUGGESTIONS, [model, asked["sources"], *histories])
        as_json = as_json or (not as_csv and output.lower().endswith(".json"))
    suggester = tru_py.Suggester(model, histories or None, columns)
    queries = _queries(suggester, **asked)
    answers = suggester.similar(queries, k) if similar else suggester.answers(queries, k, new)
    header = (*_HEADER, "similarity" if similar else "probability")
    texts = _json(answers) if as_json else _csv(header, answers)
    if output is not None:
        with (
            replacing(output, SUGGESTIONS) as scratch,
            scratch.open("w", encoding="utf-8", newline="") as file,
        ):
            file.writelines(texts)
    elif as_json or as_csv:
        for text in texts:
            click.echo(plain(text), nl=False)
    else:
        say_table(header, [row for found in answers for row in _rows(found)])
    for note in suggester.notes:
        say(one_line(note), err=True)
