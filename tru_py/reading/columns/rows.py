"""The rows of one or more tables, with their columns named for their roles."""

from collections.abc import Iterator

import polars as pl

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few, plural
from tru_py.reading.columns.cells import Columns, as_names, blanked, load, placeholders
from tru_py.reading.columns.headers import ROLES, Roles, named_pairs, ranked, users_and_items, words
from tru_py.reading.columns.numbers import read_numbers, readings
from tru_py.reading.columns.requests import requested_roles, spellings
from tru_py.reading.columns.reshaping import reshaped
from tru_py.reading.columns.roles import Choice, Known
from tru_py.reading.columns.times import on_one_scale, read_times
from tru_py.reading.formats.fields import prose_fields
from tru_py.reading.formats.table import Table, notes_of, subject
from tru_py.reading.request import Reading

MAX_WEIGHT = 1e100  # so that no sum or square of weights overflows
MAX_RATING = 1e38  # ratings are kept in f32
_COUNTING = {
    "weight",
    "count",
    "plays",
    "playcount",
    "quantity",
    "qty",
    "amount",
    "price",
    "value",
    "duration",
}
_WEIGHED = 2_000_000  # rows, from which roles are chosen


def _both_ways(columns: Columns, links: pl.DataFrame) -> pl.DataFrame:
    """Each undirected edge is followed by its reverse. Gephi marks them in the column Type."""
    undirected = pl.repeat(columns.table.undirected, len(links), eager=True)
    for column in columns.frame:
        if column.name.lower() == "type" and column.dtype == pl.String:
            undirected |= (column.str.to_lowercase() == "undirected").fill_null(False)
    if not undirected.any():
        return links
    links = links.with_row_index()
    back = links.filter(undirected & (links["source"] != links["target"]))
    back = back.with_columns(source="target", target="source")
    columns.table.notes.append(f"{plural(len(back), 'undirected edge')}, each a link both ways")
    return pl.concat([links, back]).sort("index", maintain_order=True).drop("index")


def _whole(ends: dict[str, pl.Series]) -> dict[str, pl.Series]:
    """pandas writes the ids of a column that once had a gap as 7.0, and those of the other as 7."""
    floats = [role for role, names in ends.items() if names.str.ends_with(".0").all()]
    if not floats or not all(names.str.contains(r"^\d+(\.0)?$").all() for names in ends.values()):
        return ends
    return ends | {role: ends[role].str.strip_suffix(".0") for role in floats}


def _events(columns: Columns, roles: Roles, nameless: dict[str, list[str]]) -> Columns:
    """Without returns, and the rows that lack a user, an item or a time. A row that ends early is a fault."""
    table, values = columns.table, [roles[role] for role in ("weight", "time") if role in roles]
    columns = Columns(
        table, columns.frame.with_columns(blanked(columns.frame[v]) for v in values), columns.lines
    )
    for role in (role for role in ("source", "target", "time") if role in roles):
        if line := table.cut_short.get(roles[role]):
            raise TruError(f"{table.name}, line {line}: the {ROLES[role]} is missing")
        column = columns.frame[roles[role]]
        column = column if role == "time" else as_names(column).replace(nameless[role], None)
        columns = columns.without(column.is_null(), f"row(s) with no {ROLES[role]}")
    for label in (label for label in columns.frame.columns if {"quantity", "qty"} & {*words(label)}):
        columns = columns.without(
            readings(columns.frame[label])["point"] < 0, f"return(s), with {label} below 0"
        )
    return columns


def _rows_of(
    columns: Columns, roles: Roles, reading: Reading, of_histories: bool, alone: bool
) -> pl.DataFrame:
    called, spelled = ROLES if of_histories else {role: role for role in ROLES}, spellings(reading.columns)
    table, frame = columns.table, columns.frame
    read = _whole({role: columns.names(roles[role], called[role]) for role in ("source", "target")})
    of_users = table.format == "histories" or users_and_items(table.header) == [*map(roles.get, read)]
    if of_users and not of_histories:
        both = plural(int(read["source"].unique().is_in(read["target"].implode()).sum()), "name")
        table.notes.append(f"users and items as one graph, with {both} in common")
    if "weight" in roles:
        cells, most = frame[roles["weight"]], MAX_RATING if of_histories else MAX_WEIGHT
        read["weight"] = read_numbers(columns, cells, called["weight"], spelled.get("weight")).cast(
            pl.Float64
        )
        table.counts.extend([cells.name] * bool(_COUNTING & {*words(cells.name)}))
        columns.refuse(read["weight"].abs() > most, f"the {called['weight']} {{}} is beyond {most:g}", cells)
    if "time" in roles:
        columns.refuse(frame[roles["time"]].is_null(), "the time is missing")
        read["time"] = read_times(columns, frame[roles["time"]], spelled.get("time"), alone)
    return pl.DataFrame(read) if of_histories else _both_ways(columns, pl.DataFrame(read))


def _described(choice: Choice, roles: Roles, table: Table) -> list[str]:
    used = ", ".join(f"{ROLES[r] if choice.of_histories else r} = {roles[r]}" for r in ROLES if r in roles)
    taken = {part for label in roles.values() for part in (label, *label.split("+"))} | {*choice.passed_over}
    taken |= {"type"} if table.nodes else set()  # which says whether an edge is directed
    unused = [label for label in dict.fromkeys(table.header + choice.frame.columns) if label not in taken]
    return [
        f"{table.kind}{'' if table.headed else ', no header'}; {used}",
        *(f"passed over: {label}, which {reason}" for label, reason in choice.passed_over.items()),
        *[f"unused: {first_few(unused, 8)} (for --columns or --where)"] * bool(unused),
    ]


def _rows_of_alike(
    alike: list[Columns], reading: Reading, of_histories: bool, whole: bool, alone: bool, known: Known | None
) -> Iterator[tuple[str, pl.DataFrame]]:
    """Of tables with the same columns, whose roles are chosen once from all their rows."""
    table, joined = alike[0].table, pl.concat([columns.frame for columns in alike], how="vertical_relaxed")
    if joined.width < 2:
        alike[0].refuse(pl.Series([True]), "a row needs two names, separated by a comma, a tab or a space")
    given = requested_roles(reading.columns, joined.columns, table.name) if reading.columns else {}
    choice = Choice(table, joined.head(_WEIGHED), of_histories, bool(reading.format), whole, given, known)
    roles, ends = choice.complete(), ("source", "target") * of_histories
    nameless = {role: placeholders(as_names(choice.frame[roles[role]])) for role in ends}
    for columns in alike:
        columns.table.notes[:0] = _described(choice, roles, columns.table)
        if columns.frame[roles["target"]].dtype == pl.List:
            columns = columns.exploded(roles["target"])
        if len((columns := _events(columns, roles, nameless) if of_histories else columns).frame):
            yield columns.table.name, _rows_of(columns, roles, reading, of_histories, alone)


def _loaded(table: Table, reading: Reading) -> Columns:
    """Beside named ends, prose such as reviews is not held in memory."""
    named = {label for pair in named_pairs(table.header) for label in pair}
    prose = {*prose_fields(table)} - named - {*ranked("item", table.header)}
    columns = load(table, without=prose if named and not reading.columns else ())
    return reshaped(columns, bool(reading.columns)) if len(columns.frame) else columns


def read_rows(
    tables: list[Table], reading: Reading, of_histories: bool, whole: bool, known: Known | None = None
) -> tuple[pl.DataFrame, list[str]]:
    """The columns source, target and any weight and time; and the nodes that the tables declare.

    The tables are not `whole` if they only add to a model, and then need not make sense by themselves.
    With `known` they are later rows: there may be none, and their times are compared with the model's own.
    """
    loaded, groups = [_loaded(table, reading) for table in tables], dict[tuple[str, ...], list[Columns]]()
    for columns in (columns for columns in loaded if len(columns.frame)):
        groups.setdefault(tuple(columns.frame.columns), []).append(columns)
    how = reading, of_histories, whole and len(groups) == 1, len(tables) == 1 and known is None, known
    if not (frames := [named for alike in groups.values() for named in _rows_of_alike(alike, *how)]):
        if known is not None:
            return pl.DataFrame(schema=["source", "target"]), []
        left = "".join(f"; {note}" for note in notes_of(tables) if note.startswith("left out"))
        raise TruError(f"{subject(tables)} holds no link and no history{left}")
    nodes = [node for columns in loaded for node in columns.table.nodes]
    for role in ("time", "weight")[: 1 + of_histories]:
        if len(names := {role in frame: name for name, frame in frames}) > 1:
            advice = "name one of them, or leave that column out with --columns"
            raise TruError(f"{names[True]} has {ROLES[role]}s but {names[False]} has none; {advice}")
    parts = [frame for _, frame in frames]
    if len(parts) > 1 and "time" in parts[0]:
        times = on_one_scale([(name, frame["time"]) for name, frame in frames])
        parts = [part.with_columns(time=time) for part, time in zip(parts, times, strict=True)]
    return pl.concat(parts, how="diagonal_relaxed"), nodes
