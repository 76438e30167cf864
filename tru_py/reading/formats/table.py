"""Records, whatever kind of file or object they come from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from tru_py.core.wording import left_out

JSON = "JSON records"
SAMPLE = 500  # records that are looked at to tell what a table holds

Record = dict[str, Any]
Batch = tuple[Any, Any]  # the records' line numbers, and the records as a list or a Polars frame


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # for messages
    kind: str  # for the summary, as in "Parquet"
    sample: list[Record]  # the first records
    batches: Callable[[], Iterable[Batch]]
    place: str = "line"  # or "row", where the numbers count the records
    headed: bool = True  # whether the file names its columns
    separator: str | None = None  # of a delimited file
    format: str | None = None  # what it says that it holds; "walks" has one column, of lists
    undirected: bool = False
    nodes: Sequence[str] = ()  # of a graph, which may have nodes with no link
    # These are gathered while it is read.
    notes: list[str] = field(default_factory=list)
    counts: list[str] = field(default_factory=list)  # its column of weights, if that counts and does not rate
    left_out: Counter[str] = field(default_factory=Counter)  # by a phrase such as "row(s) with no user"
    cut_short: dict[str, int] = field(default_factory=dict)  # the first line that ends before each column

    @cached_property
    def header(self) -> list[str]:
        return list({name: None for record in self.sample for name in record})

    def records(self) -> Iterator[tuple[int, Record]]:
        for lines, rows in self.batches():
            yield from zip(lines, rows if isinstance(rows, list) else rows.iter_rows(named=True), strict=True)


def labelled(header: list[str]) -> list[str]:
    """Distinct names for the columns, where some are empty or repeated."""
    first = {name: at for at, name in reversed(list(enumerate(header)))}
    return [name if name and first[name] == at else f"column {at + 1}" for at, name in enumerate(header)]


def subject(tables: list[Table]) -> str:
    return tables[0].name if len(tables) == 1 else "the input"


def notes_of(tables: list[Table]) -> list[str]:
    notes = Counter(note for table in tables for note in table.notes)
    left = sum((table.left_out for table in tables), Counter[str]())
    told = [note + f" (in {count} files)" * (count > 1) for note, count in notes.items()]
    return told + [note for what, count in left.items() for note in left_out(count, what)]
