"""The roles that `--columns` asks for, and that option as advice."""

import shlex
from typing import NamedTuple

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few
from tru_py.reading.columns.headers import ROLES, Roles, named_ends, named_roles, ranked, users_and_items

# How a column's values are spelled, where they do not show it: `--columns source,target,time:dmy`.
_SPELLINGS = {"weight": ("point", "comma"), "time": ("dmy", "mdy", "point", "comma")}
_SKIPS = ("", "_", "-", "skip", "ignore")


class NamedColumn(NamedTuple):
    """An item of `--columns`."""

    role: str  # "" skips the column
    column: str | None = None  # "_" says that no column has the role
    spelling: str | None = None


def requests(columns: str | None) -> list[NamedColumn]:
    """The items of `--columns`, with user, item and rating as source, target and weight."""
    items, found = [item.strip() for item in columns.split(",")] if columns else [], []
    roles = dict.fromkeys(_SKIPS, "") | {name: role for role in ROLES for name in (role, ROLES[role])}
    given = {roles.get(item.lower()) for item in items}
    if len(items) == 2 and "=" not in "".join(items) and "" not in given and given != {"source", "target"}:
        return [NamedColumn("source", items[0]), NamedColumn("target", items[1])]  # the columns' own names
    for item in items:
        label, _, name = item.partition("=")
        role, _, spelling = label.strip().lower().partition(":")
        if role not in roles or (spelling and spelling not in _SPELLINGS.get(roles[role], ())):
            raise TruError(
                f"cannot read {item!r} in --columns; give each column a role, as in source,target,_,time or "
                "user,item,rating, or name the columns, as in source=Sender,target=Receiver,time:dmy=Date"
            )
        found.append(NamedColumn(roles[role], name.strip() or None, spelling or None))
    used = [request.role for request in found if request.role]
    if len(set(used)) < len(used) or not (
        {"source", "target"} <= {*used} or all(one.column for one in found)
    ):
        raise TruError("--columns needs source and target, or user and item, and each role at most once")
    return found


def spellings(columns: str | None) -> dict[str, str | None]:
    return {request.role: request.spelling for request in requests(columns)}


def implied_format(columns: str | None) -> str | None:
    """By the roles user and item, or by the names of two such columns. A time alone implies nothing."""
    labels = [item.partition("=")[0].strip().lower() for item in (columns or "").split(",")]
    if len(users_and_items(labels)) == 2 or (
        "=" in (columns or "") and {*labels} & {"user", "item", "rating"}
    ):
        return "histories"
    return "links" if any(request.role in ("source", "target") for request in requests(columns)) else None


def is_header(cells: list[str], columns: str | None) -> bool:
    """Whether a row holds the usual names, or the names that `columns` asks for."""
    wanted = {one.column.casefold() for one in requests(columns) if one.column} - {"_"}
    held = {cell.casefold() for cell in cells}
    if wanted:
        return all(name in held or {*name.split("+")} <= held for name in wanted)
    if held & {"name", "title"} and ("id" in held or min(ranked("item", cells).values(), default=9) < 2):
        return True  # a catalogue's
    # u,v and f,t name columns only beside other such names; alone they may as well be a link.
    return bool(ends := named_ends(cells)) and (len(ends[0]) > 1 or len(named_roles(cells)) > 2)


def requested_roles(columns: str | None, labels: list[str], table: str) -> Roles:
    """Roles go by position, unless they name columns or pick from a table with the usual names."""
    items, of_histories, found = requests(columns), implied_format(columns) == "histories", {}
    usual = named_roles(labels, of_histories)
    spelled = {label.casefold(): label for label in reversed(labels)} | {"_": ""}
    picks = (of_histories or len(items) != len(labels)) and all(i.column or i.role in usual for i in items)
    for place, (role, column, _) in enumerate(items):
        if column and column.casefold() not in spelled:
            raise TruError(f"{table} has no column {column!r}; it has {first_few(labels, 20)}")
        if not column and not picks and place >= len(labels):
            raise TruError(f"--columns gives {len(items)} columns, but {table} has {len(labels)}")
        if role:
            found[role] = spelled[column.casefold()] if column else usual[role] if picks else labels[place]
    if len({*found.values()} - {""}) < sum(map(bool, found.values())):
        raise TruError(f"--columns gives two roles to one column of {table}")
    # Of histories, and where an end is not named, the roles that are not named are still chosen.
    is_open = all(item.column for item in items) and (of_histories or not {"source", "target"} <= {*found})
    return found if is_open else dict.fromkeys(ROLES, "") | found


def columns_option(roles: Roles, labels: list[str], of_histories: bool, headed: bool) -> str:
    """The option that gives these roles, ready for a shell."""
    called = {role: ROLES[role] if of_histories else role for role in ROLES if role in roles}
    named = [f"{name}={roles[role] or '_'}" for role, name in called.items()]
    if of_histories and headed and "," not in "".join(named):
        return f"--columns {shlex.quote(','.join(named))}"
    by_label = {roles[role]: name for role, name in called.items()}
    listed = ",".join(by_label.get(label, "_") for label in labels)
    return f"--columns {listed if len(listed) < 40 else listed.rstrip(',_')}"
