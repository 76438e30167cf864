"""Nodes' names as tokens, and the inputs that are made of them."""

import hashlib

import numpy as np
import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.histories import Histories
from tru_py.core.input import Input
from tru_py.core.known_links import with_known_links
from tru_py.core.links import Links
from tru_py.core.vocabulary import END, FIRST_WORD, UNKNOWN, Vocabulary
from tru_py.tokenizing.words import node_names, node_vocabulary


def _look_alikes(names: pl.Series) -> list[str]:
    """A line for the summary about names that may be slips of the hand. They stay distinct nodes."""
    worded = names.filter(names.str.contains(r"^\D+$"))
    folded = worded.str.normalize("NFKC").str.to_lowercase().str.replace_all(r"[\s\p{P}]", "")
    alike = pl.DataFrame({"name": worded, "folded": folded}).filter(folded.is_duplicated() & (folded != ""))
    if alike.is_empty():
        return []
    first, second = alike.sort("folded", "name")["name"][:2]
    return [
        f"kept apart: {len(alike):,} names alike but for case or punctuation, as {first!r} and {second!r}"
    ]


def as_tokens(mentions: pl.Series, vocabulary: Vocabulary | None) -> tuple[pl.Series, Array, list[str]]:
    """The names in the order of their tokens, the token of each mention, and lines for the summary.

    The names are those of `vocabulary`, or else those that are mentioned.
    """
    names = pl.Series(node_names(vocabulary), dtype=pl.String) if vocabulary else mentions.unique().sort()
    tokens = names.to_frame("name").with_row_index("id", FIRST_WORD)
    ids = mentions.to_frame("name").join(tokens, on="name", how="left", maintain_order="left")["id"]
    lacked = [f"mentions of nodes that the model lacks: {ids.null_count():,}"] * ids.has_nulls()
    return names, ids.fill_null(UNKNOWN).cast(pl.Int32).to_numpy(writable=True), _look_alikes(names) + lacked


def _digest(names: pl.Series, *arrays: Array) -> str:
    digest = hashlib.sha256(names.str.join("\0").item().encode())
    for array in arrays:
        digest.update(array.astype("<f8").tobytes())
    return digest.hexdigest()


def links_input(links: Links, names: pl.Series, notes: tuple[str, ...] = ()) -> Input:
    counts = {"nodes": len(names), "links": len(links)}
    if loops := int(np.count_nonzero(links.sources == links.targets)):
        counts["self_loops"] = loops
    digest = _digest(names, links.sources, links.targets, links.weights, np.array([links.timed]))
    return Input("links", links, digest, counts, notes)


def graph_vocabulary(names: pl.Series, sources: Array, targets: Array, kind: str = "links") -> Vocabulary:
    return with_known_links(node_vocabulary(names.to_list(), kind), sources, targets)


def histories_input(histories: Histories, names: pl.Series, notes: tuple[str, ...] = ()) -> Input:
    """`names` are the items'."""
    given = [array for array in (histories.times, histories.ratings) if array is not None]
    arrays = (histories.starts, histories.items, *given, np.array([histories.times is None]))
    digest = _digest(pl.concat([names, pl.Series(histories.users, dtype=pl.String)]), *arrays)
    counts = {"users": len(histories.users), "items": len(names), "rows": len(histories.items)}
    return Input("histories", histories, digest, counts, notes)


def walks_input(
    ids: Array, names: pl.Series, vocabulary: Vocabulary | None = None, notes: tuple[str, ...] = ()
) -> Input:
    """`ids` has the end token after each walk."""
    steps = np.flatnonzero((ids[:-1] >= FIRST_WORD) & (ids[1:] >= FIRST_WORD))
    if vocabulary is None:
        vocabulary = graph_vocabulary(names, ids[steps], ids[steps + 1], "walks")
    counts = {"nodes": len(names), "walks": int(np.count_nonzero(ids == END)), "steps": len(steps)}
    return Input("walks", Corpus(vocabulary, ids), _digest(names, ids), counts, notes)
