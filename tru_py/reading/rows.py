"""The rows of one or more tables, with their columns named for their roles."""

from dataclasses import replace

import numpy as np
import polars as pl

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few, left_out, plural
from tru_py.reading.columns import Columns, load
from tru_py.reading.fields import prose_fields
from tru_py.reading.headers import ROLES, Roles, named_ends, requests, users_and_items
from tru_py.reading.numbers import read_numbers
from tru_py.reading.request import Reading
from tru_py.reading.roles import roles_of
from tru_py.reading.table import Table, subject
from tru_py.reading.times import on_one_scale, read_times

MAX_WEIGHT = 1e100  # so that no sum or square of weights overflows
MAX_RATING = 1e38  # ratings are kept in f32


def _unfolded(columns: Columns) -> Columns:
    """A row for each item on a user's line, or for each filled cell of an adjacency matrix."""
    frame, table = columns.frame, columns.table
    if table.format == "walks":
        cells = pl.col("cells").list
        return replace(columns, frame=frame.select(user=cells.first(), item=cells.slice(1))).exploded("item")
    frame = frame.select(column for column in frame if column.count() or column.name[:7] != "column ")
    if frame.width - 1 != len(frame) or sorted(map(str, frame[:, 0])) != sorted(frame.columns[1:]):
        return columns
    values = [read_numbers(columns, column, "weight").cast(pl.Float64).to_numpy() for column in frame[:, 1:]]
    weights, nodes = np.nan_to_num(np.stack(values, axis=1)), pl.Series(frame.columns[1:])
    rows, ends = weights.nonzero()
    links = pl.DataFrame({"source": frame[:, 0][rows], "target": nodes[ends], "weight": weights[rows, ends]})
    return Columns(replace(table, sample=[], nodes=nodes.to_list()), links, columns.lines[rows])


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


def _rows_of(
    columns: Columns, roles: Roles, reading: Reading, of_histories: bool, alone: bool
) -> pl.DataFrame:
    called = ROLES if of_histories else {role: role for role in ROLES}
    spellings = {request.role: request.spelling for request in requests(reading.columns)}
    table, frame = columns.table, columns.frame
    used = ", ".join(f"{called[role]} = {roles[role]}" for role in ROLES if role in roles)
    table.notes.insert(0, f"{table.kind}{'' if table.headed else ', no header'}; {used}")
    labels = dict.fromkeys(table.header + frame.columns)
    if unused := [label for label in labels if label not in roles.values()]:
        table.notes.append(f"unused: {first_few(unused, 8)} (--columns can give them a role)")
    if of_histories and 0 < (nameless := frame[roles["source"]].null_count()) < len(frame):  # guests
        named = frame[roles["source"]].is_not_null()
        columns = Columns(table, frame := frame.filter(named), columns.lines.filter(named))
        table.notes.extend(left_out(nameless, "row(s) with no user"))
    read = _whole({role: columns.names(roles[role], called[role]) for role in ("source", "target")})
    of_users = table.format == "histories" or users_and_items(table.header) == [*map(roles.get, read)]
    if of_users and not of_histories:
        both = plural(int(read["source"].unique().is_in(read["target"].implode()).sum()), "name")
        table.notes.append(f"users and items as one graph, with {both} in common")
    if "weight" in roles:
        cells, most = frame[roles["weight"]], MAX_RATING if of_histories else MAX_WEIGHT
        weights = read_numbers(columns, cells, called["weight"], spellings.get("weight"))
        read["weight"] = weights.cast(pl.Float64)
        columns.refuse(read["weight"].abs() > most, f"the {called['weight']} {{}} is beyond {most:g}", cells)
    if "time" in roles:
        read["time"] = read_times(columns, frame[roles["time"]], spellings.get("time"), alone)
    return pl.DataFrame(read) if of_histories else _both_ways(columns, pl.DataFrame(read))


def read_rows(tables: list[Table], reading: Reading, of_histories: bool) -> tuple[pl.DataFrame, list[str]]:
    """The columns source, target and any weight and time; and the nodes that the tables declare."""
    frames: list[tuple[str, pl.DataFrame]] = []
    nodes: list[str] = []
    for table in tables:
        ends = [] if reading.columns else named_ends(table.header)
        columns = load(table, without={*prose_fields(table)} - {*ends} if ends else ())
        if len(columns.frame) and len((columns := _unfolded(columns)).frame):
            roles = roles_of(columns, reading, of_histories)
            frames.append((table.name, _rows_of(columns, roles, reading, of_histories, len(tables) == 1)))
        nodes += columns.table.nodes
    if not frames:
        raise TruError(f"{subject(tables)} holds no link and no history")
    for role in ("time", "weight")[: 1 + of_histories]:
        if len(names := {role in frame: name for name, frame in frames}) > 1:
            advice = "name one of them, or leave that column out with --columns"
            raise TruError(f"{names[True]} has {ROLES[role]}s but {names[False]} has none; {advice}")
    parts = [frame for _, frame in frames]
    if len(parts) > 1 and "time" in parts[0]:
        times = on_one_scale([(name, frame["time"]) for name, frame in frames])
        parts = [part.with_columns(time=time) for part, time in zip(parts, times, strict=True)]
    return pl.concat(parts, how="diagonal_relaxed"), nodes
