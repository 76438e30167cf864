"""The files that `tru suggest` takes: a node or a walk on each line, or the names of a filter."""

from collections.abc import Callable

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
from tru_py.reading.columns.headers import ranked
from tru_py.reading.formats.layout import SEPARATORS, split_rows
from tru_py.reading.request import Reading
from tru_py.reading.sources.paths import expand

_HEADERS = {"source", "sources", "from", "node", "nodes", "name", "id", "user", "users", "user_id", "userid"}


def _query(line: str, known: Callable[[str], bool]) -> list[str]:
    """The line as one name, or else split by the separator that gives the largest share of known names."""
    readings = [[line]]
    if not known(line):
        readings += [
            [cell for cell in cells if cell] for mark in SEPARATORS for _, cells in split_rows([line], mark)
        ]
    return max(readings, key=lambda names: sum(map(known, names)) / len(names))


def _lines(path: PathLike, known: Callable[[str], bool]) -> list[list[str]]:
    text = "\n".join("".join(source.chunks()) for source in expand([path], Reading()).sources)
    lines = [line.strip() for line in text.split("\n")]
    queries = [_query(line, known) for line in lines if known(line) or line.strip(",;")]
    if queries and queries[0][0].lower() in _HEADERS and not known(queries[0][0]):
        del queries[0]
    return queries


def read_queries(path: PathLike, known: Callable[[str], bool]) -> list[list[str]]:
    if not (queries := _lines(path, known)):
        raise TruError(f"{path} names no node")
    return queries


def read_names(path: PathLike, known: Callable[[str], bool]) -> list[str]:
    """A name on each line, all on one line, or a table's column: the first that holds the known names."""
    lines = _lines(path, known)
    if len(lines) == 1 and not ranked("item", lines[0]):
        return lines[0]
    columns = [
        [line[at] for line in lines if at < len(line)] for at in range(max(map(len, lines), default=0))
    ]
    counts = [len(set(filter(known, column))) for column in columns]
    named = [lines[0].index(label) for label in ranked("item", lines[0]) if not known(label)] if lines else []
    column = next(
        (columns[at] for at in [*named, *range(len(columns))] if counts[at] >= 0.9 * max(counts)), []
    )
    return column[bool(named) :]
