"""The files that `tru suggest` takes: a node or a walk on each line, or the names of a filter."""

from collections.abc import Callable
from itertools import zip_longest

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


def _lines(path: PathLike) -> list[str]:
    text = "\n".join("".join(source.chunks()) for source in expand([path], Reading()).sources)
    return [line.strip() for line in text.split("\n")]


def _is_header(name: str, known: Callable[[str], bool]) -> bool:
    return (name.lower() in _HEADERS or bool(ranked("item", [name]))) and not known(name)


def read_queries(path: PathLike, known: Callable[[str], bool]) -> list[list[str]]:
    queries = [_query(line, known) for line in _lines(path) if known(line) or line.strip(",;")]
    if not (queries := queries[bool(queries) and _is_header(queries[0][0], known) :]):
        raise TruError(f"{path} names no node")
    return queries


def read_names(path: PathLike, known: Callable[[str], bool]) -> list[str]:
    """A name on each line, all on one line, or a table's column: the first that holds the known names."""
    lines = _lines(path)
    readings = [[[line] for line in lines if line]]
    if not all(map(known, filter(None, lines))):
        readings += [[cells for _, cells in split_rows(lines, mark)] for mark in SEPARATORS]
    if not any(known(cell) for rows in readings for cells in rows for cell in cells):  # 7.0 may be 7
        readings = [[[cell.removesuffix(".0") for cell in cells] for cells in rows] for rows in readings]
    rows = max(readings, key=lambda rows: sum(any(map(known, cells)) for cells in rows))
    headed = [at for at, name in enumerate(rows[0]) if _is_header(name, known)] if rows else []
    if len(rows) < 2:
        return [name for cells in rows for name in cells if name and not headed]
    columns = list(zip_longest(*rows[bool(headed) :], fillvalue=""))
    counts = [len(set(filter(known, column))) for column in columns]
    places = (at for at in [*headed, *range(len(columns))] if at < len(columns))
    return list(filter(None, next(columns[at] for at in places if counts[at] >= 0.9 * max(counts))))
