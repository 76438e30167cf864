"""The roles of a link table's columns, from their names or from `--columns`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field

from tru_py.core.errors import TruError

ROLES = ("source", "target", "weight", "time")
# How a column's values are spelled, where they do not show it: `--columns source,target,time:dmy`.
SPELLINGS = {"weight": ("point", "comma"), "time": ("dmy", "mdy", "point", "comma")}
_SKIPS = ("", "_", "-", "skip", "ignore")

# Earlier names win where a table has several.
_PAIRS = """source/target src/dst src/dest src/tgt src/trg src/target source/destination source/dest
    from/to sender/receiver sender/recipient origin/destination origin/dest head/tail subject/object
    parent/child follower/followee follower/followed follower/following citing/cited caller/callee
    user/item user/friend user/product user/movie customer/product person/friend rater/ratee voter/candidate
    start/end von/nach quelle/ziel origen/destino source/cible f/t s/t u/v"""
_ENDS = [pair.split("/") for pair in _PAIRS.split()]
_NAMES = {
    "weight": """weight weights w count counts strength rating score amount value frequency freq quantity qty
        stake n gewicht peso poids""",
    "time": """time timestamp datetime ts unixts unixtime epoch date createdat created when sentat sent height
        block h t day month year start datum zeit fecha""",
}
# Words that tell the role within a longer name, as in "Amount (USD)".
_TELLING = {"weight": ("weight", "amount", "count"), "time": ("timestamp", "date", "time")}
_FILLERS = {"id", "node", "vertex", "name", "edge", "link"}
_NOUNS = {"node", "vertex", "id", "user", "person", "protein", "gene", "author", "page", "item", "character"}


@dataclass(frozen=True)
class Roles:
    columns: dict[str, int]
    spellings: dict[str, str] = field(default_factory=dict)


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name[:200]).casefold())


def _key(name: str) -> str:
    """ "FromNodeId", "from_id" and "From" are all "from"."""
    joined = "".join(word for word in _words(name) if word not in _FILLERS)
    return re.sub("(?<=...)(nodeid|node|id)$", "", joined)


def is_identifier(name: str) -> bool:
    """Whether a column only numbers the rows or names something."""
    return _key(name) in ("", "unnamed0", "index", "key", "row", "no", "label", "type") or "id" in _words(
        name
    )


def _ends(header: Sequence[str]) -> tuple[int, int] | None:
    keys, words = [_key(name) for name in header], [_words(name) for name in header]
    for first, second in _ENDS:
        if first in keys and second in keys:
            return keys.index(first), keys.index(second)
    # Two names that differ in one word, as particle_from and particle_to do.
    twins = [(first, second, False) for first, second in _ENDS[:12]] + [("1", "2", True), ("a", "b", True)]
    for first, second, needs_noun in twins:
        for index, name in enumerate(words):
            twin = [second if word == first else word for word in name]
            if first in name and twin in words and (not needs_noun or (len(name) == 2 and name[0] in _NOUNS)):
                return index, words.index(twin)
    return None


def named_columns(header: Sequence[str]) -> dict[str, int]:
    """The columns that the usual names give. Empty unless the names give both ends of a link."""
    if (ends := _ends(header)) is None:
        return {}
    return with_quantities({"source": ends[0], "target": ends[1]}, header)


def with_quantities(columns: dict[str, int], header: Sequence[str]) -> dict[str, int]:
    """`columns`, and the weight and time that `header` names among the others."""
    columns = dict(columns)
    for role, listed in _NAMES.items():
        names = listed.split()
        free = {index: name for index, name in enumerate(header) if index not in columns.values()}
        found = [index for usual in names for index, name in free.items() if _key(name) == usual]
        found += [index for word in _TELLING[role] for index, name in free.items() if word in _words(name)]
        if found:
            columns[role] = found[0]
    return columns


def is_header(cells: Sequence[str], columns: str | None = None) -> bool:
    """Whether a row holds the usual names, or the names that `columns` asks for."""
    cells = [cell.casefold() for cell in cells]
    wanted = {name.casefold() for _, name, _ in _requests(columns) if name} if columns else set()
    if wanted:
        return wanted <= set(cells)
    # u,v and f,t name columns only beside other such names; alone they may as well be a link.
    found = named_columns(cells)
    return bool(found) and (len(found) > 2 or len(cells[found["source"]]) > 1)


def _requests(columns: str) -> list[tuple[str, str | None, str | None]]:
    """Each item of `--columns` as its role ("" to skip), its column's name and its spelling."""
    requests = []
    items = [item.strip() for item in columns.split(",")]
    all_names = not any("=" in item or item.lower() in _SKIPS for item in items) and not {
        "source",
        "target",
    } <= {item.lower() for item in items}
    if all_names and len(items) == 2:  # just the two columns' own names
        return [(role, name, None) for role, name in zip(ROLES, items, strict=False)]
    for item in items:
        label, _, name = item.partition("=")
        role, _, spelling = label.strip().lower().partition(":")
        if role not in (*ROLES, *_SKIPS) or (spelling and spelling not in SPELLINGS.get(role, ())):
            raise TruError(
                f"cannot read {item!r} in --columns; give each column a role, as in source,target,_,time, "
                "or name the columns, as in source=Sender,target=Receiver,time:dmy=Date"
            )
        requests.append((role if role in ROLES else "", name.strip() or None, spelling or None))
    roles = [role for role, _, _ in requests if role]
    if len(set(roles)) < len(roles) or not {"source", "target"} <= set(roles):
        raise TruError("--columns needs source and target, and each role at most once")
    return requests


def requested_roles(columns: str, header: Sequence[str] | None, width: int, table: str) -> Roles:
    """Roles go by position, unless they name columns or pick from a wider table with the usual names."""
    requests, usual = _requests(columns), named_columns(header or [])
    names = [name.casefold() for name in header or []]
    by_position = len(requests) == width or not all(role in usual for role, name, _ in requests if not name)
    found = {}
    for place, (role, name, _) in enumerate(requests):
        if name and name.casefold() not in names:
            has = f"its columns are {', '.join(header)}" if header else "no row of it holds those names"
            raise TruError(f"{table} has no column {name!r}; {has}")
        if not name and by_position and place >= width:
            raise TruError(f"--columns gives {len(requests)} columns, but {table} has {width}")
        if role:
            found[role] = names.index(name.casefold()) if name else place if by_position else usual[role]
    if len(set(found.values())) < len(found):
        raise TruError(f"--columns gives two roles to one column of {table}")
    return Roles(found, {role: spelling for role, _, spelling in requests if spelling})
