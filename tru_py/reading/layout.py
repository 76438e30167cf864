"""How a delimited file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass

from tru_py.reading.headers import is_header, named_columns
from tru_py.reading.sources import Source

SAMPLE_CHARACTERS = 1 << 17
SAMPLE_LINES = 1000
MAX_TITLE_ROWS = 20
MAX_COLUMNS = 2000
SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "white space"}
COMMENT = r"^\s*[#%]+(\s|$)"  # "#python" and "%C3%89ire" are names
NUMBER = re.compile(r"[-+−]?(\d+([.,]\d*)?|[.,]\d+)([eE][-+]?\d+)?")
_QUANTITY = re.compile(r"[-+−]?\d[-+\d\s.,:/TZeE]*")  # a number or a date

Row = tuple[int, list[str]]  # a line's number and its cells


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    rows: list[Row]  # the first rows of data
    titles: int  # the rows above them that are neither header nor comment

    @property
    def width(self) -> int:
        return len(self.header) if self.header else _usual_width(self.rows)


def first_lines(source: Source, encoding: str | None) -> list[str]:
    """Whole lines from the top of a file."""
    text = ""
    for chunk in source.chunks(encoding):
        text += chunk
        if len(text) > SAMPLE_CHARACTERS:
            lines = text[:SAMPLE_CHARACTERS].split("\n")
            return lines[: max(1, min(SAMPLE_LINES, len(lines) - 1))]
    return text.split("\n")[:SAMPLE_LINES]


def quoted_rows(lines: Iterable[str], separator: str, strict: bool) -> Iterator[Row]:
    """Rows by the rules of CSV. A fault raises csv.Error with the line on which its row began."""
    spaced = separator == " "
    texts = ((line.replace("\t", " ").strip() if spaced else line) + "\n" for line in lines)
    reader = csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)
    line = 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error as error:
        raise csv.Error(line) from error


def split_rows(lines: list[str], separator: str) -> list[Row]:
    rows: list[Row] = []
    with suppress(csv.Error):  # the whole file is read later, strictly, and the fault is reported then
        rows.extend(row for row in quoted_rows(lines, separator, strict=False) if any(row[1]))
    return rows


def _usual_width(rows: list[Row]) -> int:
    return Counter(len(cells) for _, cells in rows).most_common(1)[0][0] if rows else 0


def _header_row(rows: list[Row], columns: str | None) -> int | None:
    """The header's place. Below more than a few rows as full as itself, "from,to" is just a link."""
    for place, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        if len(cells) <= MAX_COLUMNS and is_header(cells, columns):
            full = sum(sum(map(bool, above)) == sum(map(bool, cells)) for _, above in rows[:place])
            return place if full < 3 else None
    return None


def _separator(splits: dict[str, list[Row]], columns: str | None) -> str:
    def share(separator: str, start: int = 0) -> float:
        rows = splits[separator][start:]
        return sum(len(cells) > 1 for _, cells in rows) / max(len(rows), 1)

    for separator, rows in splits.items():
        if (place := _header_row(rows, columns)) is not None and share(separator, place) > 0.5:
            return separator
    if share(" ") == 1 and all(NUMBER.fullmatch(cell) for _, cells in splits[" "] for cell in cells):
        return " "  # any commas are decimal
    # Names hold spaces more often than commas, and commas more often than semicolons or tabs.
    marks = [mark for mark in splits if mark != " "]
    best = max(map(share, marks))
    return next(mark for mark in marks if share(mark) >= 0.9 * best) if best >= 0.5 else " "


def _titles(rows: list[Row]) -> int:
    """The leading rows that cannot be data: one lone cell, or words above rows of numbers."""
    body = rows[MAX_TITLE_ROWS:] or rows[len(rows) // 2 :]
    numeric = all(_QUANTITY.fullmatch(cell) for _, cells in body for cell in cells if cell)
    for place, (_, cells) in enumerate(rows[:MAX_TITLE_ROWS]):
        worded = not any(map(_QUANTITY.fullmatch, cells[:1])) and len(cells) != _usual_width(body)
        lone = not any(cells[1:]) and (" " in cells[0] or cells[0][:1] == "#")
        if not (lone or (numeric and worded)):
            return place
    return 0


def _names_numbers(rows: list[Row]) -> bool:
    """Whether the first row is all words, and one of them stands above a column of numbers or dates."""
    first = rows[0][1]
    if any(_QUANTITY.fullmatch(cell) or cell.lower().lstrip("+-") in ("nan", "inf") for cell in first):
        return False
    columns = ([cells[at] for _, cells in rows[1:] if cells[at : at + 1] > [""]] for at in range(len(first)))
    return any(
        first[at] and len(column) >= (1 if at > 1 else 5) and all(map(_QUANTITY.fullmatch, column))
        for at, column in enumerate(columns)
    )


def _stands_apart(rows: list[Row]) -> bool:
    """Whether the first row is words, and the one row of many whose two names occur in no other."""
    mentions = Counter(cell for _, cells in rows for cell in cells[:2])
    apart = [all(mentions[cell] == 1 for cell in cells[:2]) for _, cells in rows]
    worded = all(re.fullmatch(r"[^\W\d][\w ]*", cell) for cell in rows[0][1])
    return len(rows) > 10 and worded and apart[0] and sum(apart) == 1


def _preamble(lines: list[str]) -> int:
    """The number of leading lines that are empty or comments, "#like this" too unless names start with #."""
    count = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    return 0 if any(re.search(r'(^|[\s,;|"])#\w', line) for line in lines[count:]) else count


def layout(lines: list[str], columns: str | None = None, tabular: bool = True) -> Layout:
    """Walks are not `tabular`: they have no header, and their rows may have any width."""
    declared = re.fullmatch(r'"?sep=([,;|\t])"?', lines[0], re.IGNORECASE)  # as Excel reads it
    top = max(_preamble(lines), bool(declared))
    body = ["" if at < top or re.match(COMMENT, line) else line for at, line in enumerate(lines)]
    splits = {mark: split_rows(body, mark) for mark in ([declared[1]] if declared else SEPARATORS)}
    separator = declared[1] if declared else _separator(splits, columns)
    rows = splits[separator]
    if not rows or not tabular:
        return Layout(separator, None, rows, 0)
    if (place := _header_row(rows, columns)) is None:
        place = _titles(rows)
        headed = len(rows[place][1]) <= MAX_COLUMNS and (
            _names_numbers(rows[place:]) or _stands_apart(rows[place:])
        )
        if not headed:
            return _under_comments(Layout(separator, None, rows[place:], place), lines, columns)
    return Layout(separator, rows[place][1], rows[place + 1 :], place)


def _under_comments(found: Layout, lines: list[str], columns: str | None) -> Layout:
    """Take the header from a comment such as "# FromNodeId ToNodeId"."""
    for line in reversed(lines[: found.rows[0][0] - 1]):
        for _, cells in split_rows([line.lstrip("#% \t")], found.separator):
            if len(cells) == found.width <= MAX_COLUMNS and is_header(cells, columns):
                return Layout(found.separator, cells, found.rows, found.titles)
    return found


def holds_walks(found: Layout) -> bool:
    """Whether rows are walks: of many lengths, or long and with the same names in every column."""
    if not found.rows or named_columns(found.header or []):
        return False
    rows = [[cell for cell in cells if cell] for _, cells in found.rows]
    widths = Counter(len(cells) for _, cells in found.rows)
    early, late = ({cell for cells in rows for cell in cells[part]} for part in (slice(2), slice(2, None)))
    if all(map(_QUANTITY.fullmatch, late)) and not any(map(_QUANTITY.fullmatch, early)):
        return False  # names, then weights or times
    shared = len(early & late) / max(len(late), 1)
    ragged = len(widths) > 2 and widths[found.width] < 0.8 * len(rows)
    named = not any(map(_QUANTITY.fullmatch, late))
    ends_on_names = sum(cells[-1] in early for cells in rows if len(cells) > 2) > 0.3 * len(rows)
    return ragged or (found.width > 2 and named and shared > 0.3) or (found.width > 4 and ends_on_names)


def holds_numeric_links(found: Layout) -> bool:
    """Whether nearly every row is two to four numbers. The few others are faults for the reader to report."""
    fits = [
        2 <= len(cells) <= 5 and all(_QUANTITY.fullmatch(cell) for cell in cells if cell)
        for _, cells in found.rows
    ]
    return 2 <= found.width <= 4 and sum(fits) > len(fits) / 2
