"""The roles of a table's columns, from their names or from `--columns`."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from tru_py.core.errors import TruError
from tru_py.core.wording import first_few

# A table of users and items has the same four roles as one of links, under other names.
ROLES = {"source": "user", "target": "item", "weight": "rating", "time": "time"}
# How a column's values are spelled, where they do not show it: `--columns source,target,time:dmy`.
_SPELLINGS = {"weight": ("point", "comma"), "time": ("dmy", "mdy", "point", "comma")}
_SKIPS = ("", "_", "-", "skip", "ignore")

# In each list, earlier names win where a table has several.
_PAIRS = """source/target src/dst src/dest src/tgt src/trg src/target source/destination source/dest
    from/to sender/receiver sender/recipient origin/destination origin/dest head/tail subject/object
    parent/child follower/followee follower/followed follower/following citing/cited caller/callee user/friend
    person/friend rater/ratee voter/candidate von/nach quelle/ziel origen/destino source/cible"""
_WEAK_PAIRS = "start/end f/t s/t u/v"
_USERS = """user uid customer cust reviewer reader visitor viewer listener buyer shopper client member player
    student subscriber patron guest account person session playlist basket cart order invoice transaction
    nutzer benutzer kunde usuario cliente utilisateur"""
_ITEMS = """item iid movie film product asin parentasin sku stock book isbn track song article page url video
    game app anime show episode recipe business restaurant venue place poi hotel listing course news post job
    album artist title artikel produkt producto produit"""
_AFTER_KIND = "s?(id|idx|name|title|code|key|no|number|uri|url|description)?"
_NAMES = {
    "weight": """weight weights w count counts strength rating score amount value frequency freq quantity qty
        stake n gewicht peso poids""",
    "rating": "rating ratings overall stars score weight count plays playcount quantity qty",
    "time": """time timestamp datetime ts unixts unixtime unixreviewtime epoch date createdat created when
        sentat sent height block h t day month year start datum zeit fecha""",
}
# Words that tell the role within a longer name, as in "Amount (USD)", unless it is that of a duration.
_TELLING = {"weight": "weight amount count", "rating": "rating", "time": "timestamp date time"}
_DURATIONS = {"watch", "play", "dwell", "spent", "travel", "duration"}
_FILLERS = {"id", "node", "vertex", "name", "edge", "link"}
_NOUNS = {"node", "vertex", "id", "user", "person", "protein", "gene", "author", "page", "item", "character"}


Roles = dict[str, str]  # each role's column


class NamedColumn(NamedTuple):
    """An item of `--columns`."""

    role: str  # "" skips the column
    column: str | None = None
    spelling: str | None = None


def words(name: str) -> list[str]:
    name = re.sub(r":(token|float)$", "", name[:200])  # RecBole appends the type
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def key(name: str) -> str:
    """ "FromNodeId", "from_id" and "From" are all "from"."""
    joined = "".join(word for word in words(name) if word not in _FILLERS)
    return re.sub("(?<=...)(nodeid|node|id)$", "", joined)


def users_and_items(header: Sequence[str]) -> list[str]:
    """The column of users and that of items, as far as the names give them."""
    found = []
    for kinds in (_USERS.split(), _ITEMS.split()):
        pattern = re.compile(f"({'|'.join(kinds)}){_AFTER_KIND}")
        ranks = {name: kinds.index(m[1]) for name in header if (m := pattern.fullmatch("".join(words(name))))}
        found += sorted(ranks, key=ranks.__getitem__)[:1]
    return found


def named_ends(header: Sequence[str]) -> list[str]:
    """The source and the target, or the user and the item; or nothing, if the names do not give both."""
    keys, split = {key(name): name for name in reversed(header)}, [words(name) for name in header]
    pairs, weak = ([pair.split("/") for pair in listed.split()] for listed in (_PAIRS, _WEAK_PAIRS))
    found = [[keys.get(end, "") for end in pair] for pair in (*pairs, *weak)]
    found.insert(len(pairs), users_and_items(header))
    # Two names that differ in one word, as particle_from and particle_to do.
    for first, second in (*pairs[:12], ("1", "2"), ("a", "b")):
        for name, parts in zip(header, split, strict=True):
            plain = len(first) > 1 or (len(parts) == 2 and parts[0] in _NOUNS)
            if first in parts and plain and (twin := [second if w == first else w for w in parts]) in split:
                found.append([name, header[split.index(twin)]])
    return next((pair for pair in found if len(pair) == 2 and all(pair)), [])


def named_roles(header: Sequence[str], of_histories: bool = False) -> Roles:
    """The column of each role that the usual names give."""
    found = dict(zip(ROLES, named_ends(header), strict=False))
    for role, kind in (("weight", "rating" if of_histories else "weight"), ("time", "time")):
        free = [name for name in header if name not in found.values() and not _DURATIONS & {*words(name)}]
        names = [name for usual in _NAMES[kind].split() for name in free if key(name) == usual]
        names += [name for word in _TELLING[kind].split() for name in free if word in words(name)]
        found |= {role: names[0]} if names else {}
    return found


def is_header(cells: Sequence[str], columns: str | None) -> bool:
    """Whether a row holds the usual names, or the names that `columns` asks for."""
    if wanted := {request.column.casefold() for request in requests(columns) if request.column}:
        return wanted <= {cell.casefold() for cell in cells}
    # u,v and f,t name columns only beside other such names; alone they may as well be a link.
    return bool(ends := named_ends(cells)) and (len(ends[0]) > 1 or len(named_roles(cells)) > 2)


def requests(columns: str | None) -> list[NamedColumn]:
    """The items of `--columns`, with user, item and rating as source, target and weight."""
    items, found = [item.strip() for item in columns.split(",")] if columns else [], []
    roles = dict.fromkeys(_SKIPS, "") | {name: role for role in ROLES for name in (role, ROLES[role])}
    given = {roles.get(item.lower()) for item in items}
    if len(items) == 2 and "=" not in "".join(items) and "" not in given and given != {"source", "target"}:
        # These are the two columns' own names.
        return [NamedColumn("source", items[0]), NamedColumn("target", items[1])]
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
    if items and (len(set(used)) < len(used) or not {"source", "target"} <= set(used)):
        raise TruError("--columns needs source and target, or user and item, and each role at most once")
    return found


def names_histories(columns: str) -> bool:
    """Whether `--columns` has the roles user and item, or is the names of two such columns."""
    return len(users_and_items([item.partition("=")[0] for item in columns.split(",")])) == 2


def requested_roles(columns: str, labels: list[str], table: str) -> Roles:
    """Roles go by position, unless they name columns or pick from a table with the usual names."""
    items, of_histories, found = requests(columns), names_histories(columns), {}
    usual = named_roles(labels, of_histories)
    spelled = {label.casefold(): label for label in reversed(labels)}
    picks = (of_histories or len(items) != len(labels)) and all(i.column or i.role in usual for i in items)
    for place, (role, column, _) in enumerate(items):
        if column and column.casefold() not in spelled:
            raise TruError(f"{table} has no column {column!r}; it has {first_few(labels, 20)}")
        if not column and not picks and place >= len(labels):
            raise TruError(f"--columns gives {len(items)} columns, but {table} has {len(labels)}")
        if role:
            found[role] = spelled[column.casefold()] if column else usual[role] if picks else labels[place]
    if len(set(found.values())) < len(found):
        raise TruError(f"--columns gives two roles to one column of {table}")
    return found
