"""Which columns of a table hold what. Where no name tells, the values must leave no real doubt."""

import re
from typing import NoReturn

import polars as pl

from tru_py.core.errors import TruError
from tru_py.reading.columns import Columns
from tru_py.reading.fields import mean_words
from tru_py.reading.headers import Roles, key, named_roles, requested_roles, users_and_items, words
from tru_py.reading.numbers import first_numbers
from tru_py.reading.request import Reading
from tru_py.reading.times import holds_dates, unix_unit

_USUAL_WEIGHT = 10  # counts and ratings have a median no higher
_EVIDENCE = 100  # distinct values that it takes to call a rising column a clock
_PHRASE = 4  # words
_HEADING = re.compile(r"[^\W\d][^\d/@]*\d?")  # a name that could head a column
_OF_ROWS = re.compile(r"|unnamed0|column\d+|index|indexlevel0|key|row|no|label|type")  # these count nothing
_OF_TRUTH = re.compile(r"(is|has)?(label|class|y|sign|truth|exists|positive|clicked|click|liked|)")


def _ask(columns: Columns, doubt: str, *choices: Roles, more: str = "") -> NoReturn:
    options = []
    for roles in choices:
        by_label = {label: role for role, label in roles.items()}
        listed = ",".join(by_label.get(label, "_") for label in columns.frame.columns)
        options.append(f"--columns {listed if len(listed) < 40 else listed.rstrip(',_')}")
    raise TruError(f"{columns.table.name}: {doubt}; choose {' or '.join(options)}{more}")


def _quantity(columns: Columns, ends: Roles, label: str) -> str | None:
    """ "weight", "time", or None where the values could be either or are neither."""
    if holds_dates(column := columns.frame[label]):
        return "time"
    if (numbers := first_numbers(column)) is None:
        return None
    rises, falls = int((numbers.diff() > 0).sum()), int((numbers.diff() < 0).sum())
    rising = rises + falls >= _EVIDENCE and falls <= 0.05 * (rises + falls)
    links = columns.frame[[ends["source"], ends["target"]]]
    if unix_unit(numbers) or (rising and links.is_duplicated().any()):  # a list sorted by weight repeats none
        return "time"
    counting = rises and not falls and (numbers == numbers.round().clip(0, 1e6)).sum() == len(column)
    return "weight" if not counting and (numbers > _USUAL_WEIGHT).sum() <= len(numbers) / 2 else None


def _with_quantities(columns: Columns, roles: Roles, labels: list[str]) -> Roles:
    """`roles`, and one for each of `labels` from its values."""
    guesses = {label: _quantity(columns, roles, label) for label in labels}
    for label in sorted(labels, key=lambda label: guesses[label] is None):
        if guesses[label] is None and first_numbers(columns.frame[label]) is None:
            choices = [roles, roles | {"target": label}]
            _ask(columns, f"{label} holds names too", *choices, more=" or --format walks")
        role = guesses[label] or ("weight" if "time" in roles else None)
        if role is None or role in roles:
            choices = [roles | {"weight": label}, roles | {"time": label}, roles]
            _ask(columns, f"{label} could be a weight or a time, or neither", *choices)
        roles = roles | {role: label}
    return roles


def _first_two(columns: Columns, free: list[str], asked: bool) -> Roles:
    """The first two columns as the ends, unless the table reads as well in another way."""
    if not 2 <= len(free) <= 4 or holds_dates(columns.frame[free[0]]):
        advice = "say so with --columns, as in source,target,_,time, or use --text-field or --format walks"
        raise TruError(f"cannot tell which columns of {columns.table.name} hold the links; {advice}")
    ends = {"source": free[0], "target": free[1]}
    sources, targets = (columns.names(label, role) for role, label in ends.items())
    numbers = [names.head(1000).cast(pl.Int64, strict=False) for names in (sources, targets)]
    if len(free) > 2 and len(sources) > 3 and numbers[0].diff()[1:].eq_missing(1).all():
        _ask(columns, f"{free[0]} may only number the rows", {"source": free[1], "target": free[2]}, ends)
    top = [sources[0], targets[0]]
    worded = not columns.table.headed and all(map(_HEADING.fullmatch, top))
    if worded and len(sources) > 2 and pl.concat([sources, targets]).is_in(top).sum() == 2:
        more = f" if it is a link, or --columns '{','.join(top)}' if it is the header"
        _ask(columns, "the names of its first row occur in no other", ends, more=more)
    of_kinds = users_and_items(free[:2]) or all("id" in words(label) for label in free[:2])
    if of_kinds and not asked and not any(column.null_count() for column in numbers):
        more = " if they are, or --format histories if they are a user and an item"
        _ask(columns, f"{free[0]} 1 and {free[1]} 1 may be the same node", ends, more=more)
    return ends


def _telling(columns: Columns, roles: Roles, free: list[str], of_histories: bool) -> list[str]:
    """The columns of unusual name that yet count: the only dates, or the only numbers beside the ends."""
    free = [label for label in free if "id" not in words(label) and not columns.table.nodes]
    for label in filter(lambda label: _OF_TRUTH.fullmatch(key(label)), free):
        if (values := first_numbers(columns.frame[label])) is not None and set(values) in ({0, 1}, {-1, 1}):
            _ask(columns, f"{label} may tell which rows are true", roles | {"weight": label}, roles)
    free = [label for label in free if not _OF_ROWS.fullmatch(key(label)) and "time" not in roles]
    numbers = {label: values for label in free if (values := first_numbers(columns.frame[label])) is not None}
    times = [label for label in free if holds_dates(columns.frame[label])]
    if of_histories:  # their other numbers are more often prices or categories than ratings
        times, numbers = times or [label for label in numbers if unix_unit(numbers[label])], {}
    return times if len(times) == 1 else list(numbers) if len(free) == 1 and len(roles) == 2 else []


def _check_names(columns: Columns, roles: Roles) -> None:
    """Phrases that each occur once may be text that is too short to be known for prose."""
    ends = columns.frame[[roles["source"], roles["target"]]].head(1_000_000).get_columns()
    for column, other in (ends, ends[::-1]) if all(end.dtype == pl.String for end in ends) else ():
        phrases = len(column) > 2 and mean_words(column.head(500).drop_nulls().to_list()) >= _PHRASE
        if phrases and column.n_unique() > 0.9 * len(column) and not column.is_in(other.implode()).any():
            _ask(columns, f"{column.name} may hold text", roles, more=f" or --text-field '{column.name}'")


def roles_of(columns: Columns, reading: Reading, of_histories: bool) -> Roles:
    frame, table = columns.frame, columns.table
    if frame.width < 2:
        columns.refuse(pl.Series([True]), "a row needs two names, separated by a comma, a tab or a space")
    if reading.columns:
        return requested_roles(reading.columns, frame.columns, table.name)
    roles = named_roles(frame.columns, of_histories)
    free = [column.name for column in frame if column.name not in roles.values() and column.count()]
    if "source" in roles:
        free = _telling(columns, roles, free, of_histories)
    else:
        if table.headed and len(free) > 2 and free[0] in ("column 1", "Unnamed: 0"):  # the index of pandas
            del free[0]
        roles, free = _first_two(columns, free, bool(reading.format)) | roles, free[2:]
    if not reading.format and not of_histories and not table.nodes:
        _check_names(columns, roles)
    return _with_quantities(columns, roles, free)
