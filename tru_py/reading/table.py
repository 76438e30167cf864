"""Records, whatever kind of file or object they come from."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

if TYPE_CHECKING:
    import polars as pl

JSON = "JSON records"
SAMPLE = 500  # records that are looked at to tell what a table holds

Record: TypeAlias = dict[str, Any]
Batch: TypeAlias = "tuple[Any, list[Record] | pl.DataFrame]"  # the records' line numbers, and the records


@dataclass(frozen=True, eq=False)
class Table:
    name: str  # for messages
    kind: str  # for the summary, as in "Parquet"
    sample: list[Record]  # the first records
    batches: Callable[[], Iterable[Batch]]
    notes: list[str] = field(default_factory=list)  # gathered while it is read
    place: str = "line"  # or "row", where the numbers count the records
    headed: bool = True  # whether the file names its columns
    separator: str | None = None  # of a delimited file
    format: str | None = None  # what it says that it holds; "walks" has one column, of lists
    undirected: bool = False
    nodes: Sequence[str] = ()  # of a graph, which may have nodes with no link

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
    return [note + f" (in {count} files)" * (count > 1) for note, count in notes.items()]
