"""A file of questions for `tru suggest`: a node or a walk on each line."""

from collections.abc import Callable

from tru_py.core.aliases import PathLike
from tru_py.core.errors import TruError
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


def read_queries(path: PathLike, known: Callable[[str], bool]) -> list[list[str]]:
    text = "\n".join("".join(source.chunks()) for source in expand([path], Reading()).sources)
    lines = [line.strip() for line in text.split("\n")]
    queries = [_query(line, known) for line in lines if known(line) or line.strip(",;")]
    if queries and queries[0][0].lower() in _HEADERS and not known(queries[0][0]):
        del queries[0]
    if not queries:
        raise TruError(f"{path} names no node")
    return queries
