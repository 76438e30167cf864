"""The tokens that follow the nodes in a vocabulary: spare nodes, and marks, which qualify the next node."""

import numpy as np
from gguf import Keys, TokenType

from tru_py.core.vocabulary import NODES_STOP, Vocabulary

TO, FROM, ACTIVE, DISLIKED = MARKS = "to", "from", "active", "disliked"
PREVIOUS_MARK = "previous mark"  # the head that tells a node of the mark before it


def spelling(mark: str) -> str:
    return f"<|tru_{mark}|>"


def with_marks(vocabulary: Vocabulary, marks: tuple[str, ...], spares: int = 0) -> Vocabulary:
    """A spare stands for a node that the model lacks, within one prompt. No name is escaped like one."""
    if not marks or NODES_STOP in vocabulary.entries:
        return vocabulary
    names, entries = Keys.Tokenizer, vocabulary.entries
    added = [*(f"▁␛new{number}" for number in range(spares)), *map(spelling, marks)]
    kinds = np.repeat([TokenType.NORMAL, TokenType.CONTROL], [spares, len(marks)])
    return vocabulary.with_entries(
        {
            NODES_STOP: len(vocabulary),
            names.LIST: [*vocabulary.tokens, *added],
            names.SCORES: np.pad(entries[names.SCORES], (0, len(added)), "edge"),
            names.TOKEN_TYPE: np.append(entries[names.TOKEN_TYPE], kinds).astype(np.int32),
        }
    )


def marks_of(vocabulary: Vocabulary) -> dict[str, int]:
    """Each mark's token."""
    stop = vocabulary.nodes.stop
    tokens = {token: stop + at for at, token in enumerate(vocabulary.tokens[stop:])}
    return {mark: tokens[spelling(mark)] for mark in MARKS if spelling(mark) in tokens}


def spares_of(vocabulary: Vocabulary) -> range:
    return range(vocabulary.nodes.stop, len(vocabulary) - len(marks_of(vocabulary)))
