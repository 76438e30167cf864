"""What every tokenizer offers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from itertools import pairwise

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary

END_MARK = "<|endoftext|>"
START_NAME = "<|tru_start|>"  # in no corpus; transformers takes neither a space nor a colon here


class Tokenizer(ABC):
    """Gives the ids that llama.cpp gives for the same vocabulary."""

    unknown = -1  # the token of an unknown word, where words can be unknown

    def __init__(self, vocabulary: Vocabulary) -> None:
        self.vocabulary = vocabulary

    @abstractmethod
    def encode(self, text: str) -> Array:
        """The ids of `text`, with no start token."""

    @abstractmethod
    def piece(self, token: int) -> bytes:
        """What a token adds to the text. It may be part of a character."""

    @abstractmethod
    def label(self, token: int) -> str:
        """One token, as the user would type it."""

    def spans(self, text: str, ids: Array) -> list[tuple[int, int]]:
        """Where each token lies in `text`, given whole words. A character goes with its first byte."""
        opens = np.frombuffer(text.encode(errors="replace"), np.uint8) & 0xC0 != 0x80
        stops = np.cumsum([0, *(len(self.piece(token)) for token in ids.tolist())]).clip(max=len(opens))
        return list(pairwise(np.append(0, np.cumsum(opens))[stops].tolist()))

    def unknown_words(self, text: str) -> dict[str, list[str]]:
        """The words of `text` that have no token, each with its nearest known words."""
        return {}

    def prompt(self, text: str) -> Array:
        """The ids that open a generation. With no text, that is the start token alone."""
        ids = self.encode(text)
        if self.vocabulary.adds_start or not len(ids):
            return np.insert(ids, 0, self.vocabulary.start)
        return ids

    def pieces(self, ids: Iterable[int]) -> Iterator[bytes]:
        silent = (self.vocabulary.start, self.vocabulary.end)
        return (b"" if token in silent else self.piece(int(token)) for token in ids)

    def decode(self, ids: Iterable[int]) -> str:
        """The text of `ids`, without start and end tokens."""
        return b"".join(self.pieces(ids)).decode(errors="replace")
