"""Nodes' names, and their tokens."""

import hashlib

import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.words import FIRST_WORD, UNKNOWN, node_names


def look_alikes(names: pl.Series) -> list[str]:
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


def distinct_names(mentions: pl.Series, vocabulary: Vocabulary | None) -> pl.Series:
    """The names in the order of their tokens: those of `vocabulary`, or else those that are mentioned."""
    return pl.Series(node_names(vocabulary), dtype=pl.String) if vocabulary else mentions.unique().sort()


def token_ids(mentions: pl.Series, names: pl.Series) -> Array:
    """The token of each mention, where name i has the id FIRST_WORD + i."""
    tokens = names.to_frame("name").with_row_index("id", FIRST_WORD)
    found = mentions.to_frame("name").join(tokens, on="name", how="left", maintain_order="left")
    return found["id"].fill_null(UNKNOWN).cast(pl.Int32).to_numpy(writable=True)


def content_digest(names: pl.Series, *arrays: Array) -> str:
    digest = hashlib.sha256(names.str.join("\0").item().encode())
    for array in arrays:
        digest.update(array.astype("<f8").tobytes())
    return digest.hexdigest()
