"""What the names of a table's columns say of their roles."""

import re
from collections.abc import Sequence

# A table of users and items has the same four roles as one of links, under other names.
ROLES = {"source": "user", "target": "item", "weight": "rating", "time": "time"}
VISITS = PARTS = 3  # the rank of a session or an order among users, and of a page or an album among items
BY_VALUES = 2  # the rank of a column that only its values show to be a time

_PAIRS = """source/target src/dst src/dest src/tgt src/trg src/target source/destination source/dest
    from/to sender/receiver sender/recipient origin/destination origin/dest head/tail subject/object
    parent/child follower/followee follower/followed follower/following citing/cited caller/callee user/friend
    person/friend rater/ratee voter/candidate von/nach quelle/ziel origen/destino source/cible"""
_WEAK_PAIRS = "start/end f/t s/t u/v"
# Bars separate the ranks, the surest first. A word after * may stand in a longer name, as in "Amount (USD)".
_NAMES = {
    "user": """user uid | customer cust household reviewer reader visitor viewer listener buyer shopper client
        member player student subscriber patron guest account person nutzer benutzer kunde usuario cliente
        utilisateur | email customeremail | session visit playlist basket cart order invoice transaction""",
    "item": """item iid | movie film product lineitem asin parentasin sku stock book isbn track song article
        video game app anime show episode recipe business restaurant venue place poi hotel listing course news
        post job artikel produkt producto produit | | page url album artist title""",
    "time": """time timestamp datetime ts unixts unixtime unixreviewtime epoch | date createdat created when
        sentat sent datum zeit fecha | | height block h t day month year start | *timestamp *date *time""",
    "weight": """weight weights w count counts strength rating score amount value frequency freq quantity qty
        stake n gewicht peso poids *weight *amount *count""",
    "rating": "rating ratings overall stars score weight count plays playcount quantity qty *rating",
}
_AFTER_KIND = "s?(pseudo|unique)?(id|idx|name|title|code|key|no|number|uri|url|sku|description)?s?(list|seq)?"
_DURATIONS = {"watch", "play", "dwell", "spent", "travel", "duration"}
_TITLES = {"name", "title", "description"}
_FILLERS = {"id", "node", "vertex", "name", "edge", "link"}
_NOUNS = {"node", "vertex", "id", "user", "person", "protein", "gene", "author", "page", "item", "character"}

Roles = dict[str, str]  # each role's column


def words(name: str) -> list[str]:
    name = re.sub(r":(token|float)(_seq)?$", "", name[:200])  # RecBole appends the type
    return re.findall(r"[^\W\d_]+|\d+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).casefold())


def key(name: str) -> str:
    """ "FromNodeId", "from_id" and "From" are all "from"."""
    joined = "".join(word for word in words(name) if word not in _FILLERS)
    return re.sub("(?<=...)(nodeid|node|id)$", "", joined)


def ranked(role: str, header: Sequence[str]) -> dict[str, int]:
    """The columns whose names suit a role, each with its rank, in order of preference."""
    found: dict[str, int] = {}
    split = {label: parts for label in header if not _DURATIONS & {*(parts := words(label))}}
    spelled = {label: "".join(split[label]) if role in ("user", "item") else key(label) for label in split}
    for rank, names in enumerate(_NAMES[role].split("|")):
        for name in names.split():
            fits = re.compile(re.escape(name) + _AFTER_KIND * (role in ("user", "item"))).fullmatch
            for label in sorted(split, key=lambda label: bool(_TITLES & {*split[label]})):  # an id first
                if fits(spelled[label]) or (name[0] == "*" and name[1:] in split[label]):
                    found.setdefault(label, rank)
    return found


def users_and_items(header: Sequence[str], worst: int = PARTS) -> list[str]:
    """The column of users and that of items, as far as names down to the rank `worst` give them."""
    users, items = ranked("user", header), ranked("item", header)
    return list(users)[:1] + [label for label in items if items[label] <= worst][:1]


def named_pairs(header: Sequence[str]) -> list[list[str]]:
    """Each source and target, or user and item, that the names give. The surest pair comes first."""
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
    return [pair for pair in found if len(pair) == 2 and all(pair)]


def named_ends(header: Sequence[str]) -> list[str]:
    return next(iter(named_pairs(header)), [])


def named_roles(header: Sequence[str], of_histories: bool = False) -> Roles:
    """The column of each role, by the names alone."""
    found = dict(zip(ROLES, named_ends(header), strict=False))
    for role in ("weight", "time"):
        free = [name for name in header if name not in found.values()]
        found |= dict(zip([role], ranked(ROLES[role] if of_histories else role, free), strict=False))
    return found
