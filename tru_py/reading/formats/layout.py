"""How a delimited file is laid out, judged from its first lines."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import chain
from typing import Any

from tru_py.reading.columns.headers import named_roles
from tru_py.reading.columns.requests import is_header
from tru_py.reading.formats.fields import is_prose, names_text
from tru_py.reading.request import Reading
from tru_py.reading.sources.source import MAX_RECORD

SEPARATORS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "white space", "::": "::"}
MAX_COLUMNS = 2000
_SAMPLE_CHARACTERS = 1 << 19
_SAMPLE_LINES = 1000
_MAX_TITLE_ROWS = 20
_COMMENT = re.compile(r"\s*[#%]+(\s|$)|```\w*$")  # "#python" and "%C3%89ire" are names
_MARKS = "\t;,|"  # names hold commas more often than semicolons or tabs
# Marks that separate nothing: those in a quoted cell of several words, and a decimal comma.
_WITHIN = re.compile(r'(?<![^\s,;|])"(?!\w+")([^"]|"")*+"(?![^\s,;|])|(?<=[;\t])-?\d+,(?=\d)')
_NUMBER = re.compile(r"[-+−]?(\d*[.,])?\d+([eE][-+]?\d+)?")
_SPACED_LINK = re.compile(rf"[^\s,;|]+ +[^\s,;|]+( +{_NUMBER.pattern})+")
_QUANTITY = re.compile(r"(?i)[-+−]?(\d[-+\d\s.,:/TZe]*|nan|inf)")  # a number or a date

Row = tuple[int, list[str]]  # a line's number and its cells


@dataclass(frozen=True)
class Layout:
    separator: str
    header: list[str] | None
    rows: list[list[str]]  # the first rows of data
    start: int  # the line on which they begin
    titles: int  # the rows above them that are neither header nor comment
    comments: list[str]  # the lines above them that are comments

    @cached_property
    def width(self) -> int:
        return len(self.header) if self.header else _usual_width(self.rows)

    def is_even(self) -> bool:
        """Whether most rows have the same cells. The few others are faults for the reader to report."""
        return self.width > 1 and sum(len(row) == self.width for row in self.rows) > len(self.rows) / 2

    def is_numeric(self) -> bool:
        return sum(_are_quantities(row) for row in self.rows) > len(self.rows) / 2

    def is_ragged(self) -> bool:
        """Whether rows have many lengths, and not because weights or times are missing after two names."""
        rows = [[cell for cell in row if cell] for row in self.rows]
        ends, rest = ([cell for row in rows for cell in row[part]] for part in (slice(2), slice(2, None)))
        lengths = Counter(map(len, rows))
        uneven = len(lengths) > 2 and max(lengths.values()) < 0.8 * len(rows)
        return (
            uneven and not self.header and (any(map(_QUANTITY.fullmatch, ends)) or not _are_quantities(rest))
        )


def csv_reader(chunks: Iterable[str], separator: str, strict: bool = True, **dialect: Any) -> Any:
    """Each chunk is whole lines."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))
    other, delimiter = {" ": ("\t", " "), "::": ("::", "\t")}.get(separator, (separator, separator))
    lines = chain.from_iterable(io.StringIO(chunk.replace(other, delimiter)) for chunk in chunks)
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict, **dialect)


def split_rows(lines: list[str], separator: str) -> list[Row]:
    rows, line = [], 1
    text = "\n".join(line.rstrip() if separator == " " else line for line in lines)
    reader = csv_reader([text], separator, strict=False)
    with suppress(csv.Error):  # the whole file is read later, strictly, and the fault is reported then
        for cells in reader:
            rows.append((line, [cell.strip() for cell in cells]))
            line = reader.line_num + 1
    return [row for row in rows if any(row[1])]


def _are_quantities(cells: Iterable[str]) -> bool:
    return all(_QUANTITY.fullmatch(cell) for cell in cells if cell)


def _usual_width(rows: list[list[str]]) -> int:
    return Counter(map(len, rows)).most_common(1)[0][0] if rows else 0


def _named_header(rows: list[Row], reading: Reading) -> int | None:
    """The header's place. Below more than a few rows as full as itself, "from,to" is just a link."""
    fields = {field.strip().casefold() for field in (reading.text_field or "text").split(",")}
    for place, (_, cells) in enumerate(rows[:_MAX_TITLE_ROWS]):
        full = sum(sum(map(bool, above)) == sum(map(bool, cells)) for _, above in rows[:place])
        of_text = not full and fields <= {cell.casefold() for cell in cells}
        if of_text or (len(cells) <= MAX_COLUMNS and is_header(cells, reading.columns)):
            return place if full < 3 else None
    return None


def _separator(body: list[str]) -> str:
    """The mark that all rows have equally often. Quotes mislead the sniffer, so it sees none."""
    text = re.sub("[\"']", "", _WITHIN.sub("0", "\n".join(body)))
    lines = [line[:2000].strip(" ") for line in text.split("\n") if line.strip()][:100]
    if not lines or (lines[0].isidentifier() and names_text(lines[0])):  # the header of a lone column
        return ","
    if all(re.match(r"\d+::", line) for line in lines):
        return "::"
    marks, names = "".join(mark for mark in _MARKS if mark in lines[0]), lines[0].split()
    numbers = " " in lines[-1] and all(_NUMBER.fullmatch(cell) for line in lines for cell in line.split())
    numbers |= all(_SPACED_LINK.fullmatch(line) for line in lines)
    if numbers or (not marks and len(named_roles(names)) == len(names) > 1):  # any commas are decimal
        return " "
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_MARKS)
    try:
        return sniffer.sniff("\n".join(lines), marks).delimiter
    except csv.Error:  # it knows no walks, titles or white space
        return next((mark for mark in _MARKS if sum(mark in line for line in lines) > len(lines) / 2), " ")


def _titles(rows: list[list[str]]) -> int:
    """The leading rows that cannot be data: one lone cell, or words above numbers."""
    body = rows[_MAX_TITLE_ROWS:] or rows[len(rows) // 2 :]
    numeric, width = all(map(_are_quantities, body)), _usual_width(body)
    for place, cells in enumerate(rows[:_MAX_TITLE_ROWS]):
        lone = width > 1 and not any(cells[1:]) and (" " in cells[0] or cells[0][:1] == "#")
        if not (lone or (numeric and len(cells) != width and not _QUANTITY.fullmatch(cells[0]))):
            return place
    return 0


def _is_header_by_type(first: list[str], rows: list[list[str]]) -> bool:
    """Whether a row of words stands above a column of numbers, dates, numbered names or prose."""
    if len(first) > 2 and not first[0] and all(first[1:]) and len({row[0] for row in rows}) == len(rows):
        return True  # pandas leaves the name of its index empty
    if len(first) > MAX_COLUMNS or any(_QUANTITY.fullmatch(cell) or is_prose([cell]) for cell in first):
        return False
    recurs = not set(filter(None, first)).isdisjoint(chain.from_iterable(rows))
    for at, name in enumerate(first):
        column = [row[at] for row in rows if row[at : at + 1] > [""]]
        numbered = not recurs and not re.search(r"\d", name) and all(re.search(r"\d", c) for c in column)
        typed = len(column) >= (1 if at > 1 else 5) and (numbered or _are_quantities(column))
        if name and (typed or (is_prose(column, name) and not is_prose([name], "text"))):
            return True
    return False


def _widened(header: list[str], rows: list[list[str]]) -> list[str]:
    """If every row is wider, R has left its row names unnamed, or the last name stands for many features."""
    extra = min(("\0".join(row).rstrip("\0").count("\0") + 1 for row in rows), default=0) - len(header)
    if extra == 1 and all(row[0] == str(number) for number, row in enumerate(rows, 1)):
        return ["", *header]
    return header + [""] * extra * (len(header) > 2 and header[-1] not in named_roles(header).values())


def _preamble(lines: list[str]) -> int:
    """The number of leading lines that are empty or comments, "#like this" too unless names start with #."""
    count = next((at for at, line in enumerate(lines) if line.strip()[:1] not in ("", "#")), 0)
    return 0 if any(re.search(r'(^|[\s,;|"])#\w', line) for line in lines[count:]) else count


def layout(head: str, reading: Reading) -> Layout:
    lines = head[:_SAMPLE_CHARACTERS].split("\n")
    lines = lines[: max(1, min(_SAMPLE_LINES, len(lines) - (len(head) > _SAMPLE_CHARACTERS)))]
    declared = re.fullmatch(r'"?sep=([,;|\t])"?', lines[0], re.IGNORECASE)  # as Excel reads it
    top = max(_preamble(lines), bool(declared))
    body = ["" if at < top or _COMMENT.match(line) else line for at, line in enumerate(lines)]
    separator = declared[1] if declared else _separator(body)
    numbered, of_walks = split_rows(body, separator), reading.format == "walks"  # these have no header
    rows = [cells for _, cells in numbered]
    named = None if of_walks else _named_header(numbered, reading)
    titles = 0 if of_walks else _titles(rows) if named is None else named
    start, rows = numbered[titles][0] if rows else len(lines) + 1, rows[titles:]
    comments = [line for line in lines[: start - 1] if line.lstrip()[:1] in ("#", "%")]
    if named is not None or (rows and not of_walks and _is_header_by_type(rows[0], rows[1:])):
        below = start + 1 + "".join(rows[0]).count("\n")
        return Layout(separator, _widened(rows[0], rows[1:]), rows[1:], below, titles, comments)
    for comment in reversed(comments):  # SNAP has its header in one: "# FromNodeId ToNodeId"
        for _, cells in split_rows([comment.lstrip("#% \t")], separator):
            if len(cells) == _usual_width(rows) <= MAX_COLUMNS and is_header(cells, reading.columns):
                return Layout(separator, cells, rows, start, titles, comments)
    return Layout(separator, None, rows, start, titles, comments)
