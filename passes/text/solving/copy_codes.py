"""The codes that the copying heads carry, and the traits that decide what is worth copying."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.passes.common.sparse import with_cells
from tru_py.passes.common.svd import truncated_svd

PASSAGE = 160  # tokens
FREQUENCY_POWER = 0.2  # a token's column is divided by this power of its passages, so rare topics show
OWN_SHARE = 0.2  # of a code that is random, which parts tokens that always occur together
ITERATIONS = 4  # of the SVD; more do not lower perplexity
TRAIT_BOUND = 2.5  # no trait is larger in magnitude
# The log of a code's length by trait, where it is copied and where the output head reads it. Rare and bursty
# tokens gain most from a mention.
SOURCE_LENGTHS = (-0.2, 0.4, -0.1)
TARGET_LENGTHS = (0.23, 0.23, 0.15)


@dataclass(frozen=True, eq=False)
class CopyCodes:
    codes: Array  # (tokens, copy width) of unit length; tokens of one topic point the same way
    traits: Array  # (tokens, 3): rarity, commonness and burstiness, each within about ±2

    def scaled(self, lengths: tuple[float, ...]) -> Array:
        return self.codes * np.exp(self.traits @ np.array(lengths, np.float32))[:, None]


def _unit(rows: Array) -> Array:
    return rows / (np.linalg.norm(rows, axis=1, keepdims=True) + np.float32(1e-12))


def _traits(counts: Array, in_sample: Array, passages: Array) -> Array:
    """Burstiness sets how often a token recurs within a passage against how often chance would have it."""
    share = (counts + 0.5) / (counts.sum() + 1000)
    rarity = np.minimum(-np.log(share) - 7, 7)
    by_chance = 1 + np.expm1(-PASSAGE * share) / (PASSAGE * share)
    recurring = (in_sample - passages + 3 * np.maximum(by_chance, 0.1)) / (in_sample + 3)
    burstiness = np.clip(np.log(recurring / by_chance), -2, 7)
    return (np.column_stack([rarity, np.minimum(rarity, 0), burstiness]) / 3).astype(np.float32)


def copy_codes(ids: Array, counts: Array, width: int) -> CopyCodes:
    """Codes from the leading singular vectors of a passage-by-token table of the sample `ids`.

    A copied code lifts every token whose code is like it. With random codes that is noise; with these it
    is the topic.
    """
    tokens = len(counts)
    places = (np.arange(len(ids), dtype=np.int32) // PASSAGE, ids)
    table = csr_array((np.ones(len(ids), np.float32), places), shape=(-(-len(ids) // PASSAGE), tokens))
    passages = np.bincount(table.indices, minlength=tokens)
    weights = np.log((table.shape[0] + 1) / (passages + 1)) / (passages + 3) ** FREQUENCY_POWER
    weighted = with_cells(table, np.log1p(table.data) * weights[table.indices])
    topics = truncated_svd(weighted, width, iterations=ITERATIONS).right
    own = np.random.default_rng(0).standard_normal((tokens, width), np.float32)
    codes = _unit(_unit(topics) + np.float32(OWN_SHARE) * _unit(own))
    return CopyCodes(codes, _traits(counts, np.bincount(ids, minlength=tokens), passages))
