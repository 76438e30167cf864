"""Nodes' names, and their tokens."""

import hashlib

import polars as pl

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.words import FIRST_WORD, UNKNOWN, node_names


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


def content_digest(names: pl.Series, *arrays: Array) -> str:
    digest = hashlib.sha256(names.str.join("\0").item().encode())
    for array in arrays:
        digest.update(array.astype("<f8").tobytes())
    return digest.hexdigest()
