"""tru suggest"""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import click

import tru_py
from tru_py.cli.terminal import as_text, json_option, one_line, plain, say, say_table
from tru_py.core.errors import TruError
from tru_py.storage.outputs import SUGGESTIONS, check_output, replacing

if TYPE_CHECKING:
    from tru_py.suggesting.answers import Suggestions
    from tru_py.suggesting.suggester import Suggester

_HEADER = ("source", "rank", "target")


def _rows(header: Sequence[str], found: "Suggestions") -> list[tuple[object, ...]]:
    source, has_titles, has_reasons = found.title, "title" in header, "why" in header
    return [
        (
            source,
            rank,
            one.target,
            f"{one.value:.4g}",
            *[one.title or ""] * has_titles,
            *[one.why.text if one.why else ""] * has_reasons,
        )
        for rank, one in enumerate(found.targets, 1)
    ]


def _csv_line(cells: Iterable[object]) -> str:
    texts, line = [as_text(str(cell)) for cell in cells], io.StringIO()
    # A spreadsheet that splits at semicolons or tabs would start a cell, and so a formula, inside a name.
    quoting: Any = csv.QUOTE_ALL if re.search("[;\t\r]", "".join(texts)) else csv.QUOTE_MINIMAL
    csv.writer(line, lineterminator="\n", quoting=quoting).writerow(texts)
    return line.getvalue()


def _csv(header: Sequence[str], answers: Iterable["Suggestions"]) -> Iterator[str]:
    for index, found in enumerate(answers):
        yield _csv_line(header) * (index == 0) + "".join(map(_csv_line, _rows(header, found)))


def _json(answers: Iterable["Suggestions"]) -> Iterator[str]:
    for index, found in enumerate(answers):
        yield (",\n" if index else "[") + json.dumps(found, default=vars)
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
        noun = "users" if of_users else suggester.nodes.noun + "s"
        raise TruError(f"name some {noun}, or give --sources FILE, or --all")
    if sources is not None:
        from tru_py.reading.queries import read_queries

        lines = read_queries(sources, (suggester.users if of_users else suggester).__contains__)
        return [name for line in lines for name in line] if of_users or similar else lines
    if every:
        return list(suggester.users) if of_users else suggester.names
    return [nodes] if (suggester.of_walks and not similar if walk is None else walk) else list(nodes)


def _say_answers(suggester: "Suggester", header: Sequence[str], answers: Iterable["Suggestions"]) -> None:
    """With a title beside its id, and in place of it in a walk."""
    from tru_py.suggesting.answers import UserSuggestions

    order, rows, nodes = (
        sorted(range(len(header)), key=lambda at: 2.5 if header[at] == "title" else at),
        [],
        suggester.nodes,
    )
    for found in answers:
        is_walk = not isinstance(found, UserSuggestions)
        source = " → ".join(nodes.shown(nodes.token(name)) for name in found.walk) if is_walk else found.title
        rows += [[(source, *row[1:])[at] for at in order] for row in _rows(header, found)]
    say_table([header[at] for at in order], rows)


def _listed(suggester: "Suggester", path: str) -> list[str]:
    from tru_py.reading.queries import read_names

    return read_names(path, suggester.__contains__)


@click.command("suggest")
@click.argument("model")
@click.argument("nodes", nargs=-1, metavar="NAME...")
@click.option("-k", type=click.IntRange(1), default=10, help="Targets for each source (default 10).")
@click.option("--new", is_flag=True, help="Leave out a source's own links, or what a history or walk holds.")
@click.option("--again", is_flag=True, help="Keep to what the user has had, or to a source's own links.")
@click.option(
    "--walk/--each",
    default=None,
    help="The names are one walk, one session or a new node's neighbours; or each is a source or a user.",
)
@click.option(
    "--dislike", multiple=True, metavar="ITEM", help="An item that the user or the session dislikes."
)
@click.option("--where", multiple=True, metavar="COLUMN=VALUE", help="Suggest only these, by the catalogue.")
@click.option("--only", metavar="FILE", help="Suggest only the names in this file.")
@click.option("--except", "exclude", metavar="FILE", help="Never suggest the names in this file.")
@click.option("--why", is_flag=True, help="Give a reason for each suggestion.")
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
    model: str, k: int, as_csv: bool, output: str | None, as_json: bool, **asked: Any
) -> None:
    """Rank the likeliest targets of a node, the next steps of a walk, or a user's next items.

    \b
    Example:
      tru suggest graph.gguf alice "New York" -k 5
      tru suggest graph.gguf --all --new -o suggestions.csv
      tru suggest films.gguf --walk Alien Brazil --dislike Grease --where genre=Comedy --why
    """
    histories, columns, similar = asked.pop("histories"), asked.pop("columns"), asked["similar"]
    if as_csv and as_json:
        raise TruError("choose one of --csv and --json")
    wished, disliked = {name: asked.pop(name) for name in ("new", "again", "why")}, asked.pop("dislike")
    filters, files = {"where": asked.pop("where")}, {name: asked.pop(name) for name in ("only", "exclude")}
    if similar and (clash := [name for name, given in (*wished.items(), ("dislike", disliked)) if given]):
        raise TruError(f"choose one of --{clash[0]} and --similar")
    if output is not None:
        check_output(output, SUGGESTIONS, [model, asked["sources"], *histories, *files.values()])
        as_json = as_json or (not as_csv and output.lower().endswith(".json"))
    suggester = tru_py.Suggester(model, histories or None, columns)
    filters |= {name: _listed(suggester, path) for name, path in files.items() if path is not None}
    if disliked and not (asked["nodes"] or asked["sources"] or asked["every"]):
        asked["walk"] = True
    queries = _queries(suggester, **asked)
    if disliked:
        queries = [
            tru_py.Session((), disliked, query) if isinstance(query, str) else tru_py.Session(query, disliked)
            for query in queries
        ]
    answers = (
        suggester.similar(queries, k, **filters)
        if similar
        else suggester.answers(queries, k, **wished, **filters)
    )
    header = (
        *_HEADER,
        "similarity" if similar else "probability",
        *["title"] * bool(suggester.nodes.titles),
        *["why"] * wished["why"],
    )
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
        _say_answers(suggester, header, answers)
    for note in suggester.notes:
        say(one_line(note), err=True)
