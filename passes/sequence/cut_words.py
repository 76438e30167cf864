"""Counts for prompts that end in a space or inside a word.

Such a prompt can end in a token that the corpus hardly holds, because there it always merged with what came
next. The vocabulary shows how it goes on: with the second half of each token that it is the first half of.
"""

import numpy as np
from gguf import Keys
from scipy.sparse import csr_array, diags_array

from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.bpe import unspell

# A token is rare with so many uses, and this share of those of the tokens that it begins. A commoner one has
# followers of its own, which these counts would only take from.
RARE, RARE_SHARE = 3, 0.01
HALVES_POWER = 0.8  # a cut counts for this power of the whole token's uses
SPARED_SHARE, MOST_SPARED = 0.25, 4096  # of the memories, for contexts that only a cut word gives


def has_pieces(vocabulary: Vocabulary) -> bool:
    return vocabulary.entries.get(Keys.Tokenizer.MODEL) == "gpt2"


def spared_memories(vocabulary: Vocabulary, memories: int) -> int:
    return min(int(SPARED_SHARE * memories), MOST_SPARED) * has_pieces(vocabulary)


def cut_word_counts(vocabulary: Vocabulary, pairs: csr_array) -> csr_array:
    """(tokens, tokens) counts to add to `pairs`: the two halves, then what followed the whole token."""
    if not has_pieces(vocabulary):
        return csr_array(pairs.shape, dtype=np.int64)
    ids = {unspell(text).decode(errors="replace"): token for token, text in enumerate(vocabulary.tokens)}
    uses = pairs.sum(axis=1)
    cuts = [
        (ids[text[:at]], ids[text[at:]], token)
        for text, token in ids.items()
        if uses[token] > RARE and "\ufffd" not in text
        for at in range(1, len(text))
        if text[:at] in ids and text[at:] in ids
    ]
    first, second, whole = np.array(cuts, np.int64).reshape(-1, 3).T
    kept = (uses <= RARE + RARE_SHARE * np.bincount(first, uses[whole], len(uses)))[first]
    first, second, whole = first[kept], second[kept], whole[kept]
    halves = csr_array(((uses[whole] ** HALVES_POWER).round(), (first, second)), shape=pairs.shape)
    wholes = csr_array(
        (uses[second] <= RARE + RARE_SHARE * uses[whole], (second, whole)), shape=pairs.shape, dtype=float
    )
    after = diags_array(1 / np.sqrt(np.maximum(wholes @ uses, 1))) @ wholes @ pairs
    counts = csr_array((halves + after).rint(), dtype=np.int64)
    counts.eliminate_zeros()
    return counts
