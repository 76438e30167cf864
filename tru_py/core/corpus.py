"""Text or walks as one stream of token ids."""

from dataclasses import dataclass

from tru_py.core.aliases import Array
from tru_py.core.vocabulary import Vocabulary


@dataclass(frozen=True, eq=False)
class Corpus:
    """The end token follows each document or walk; no start token is added.

    A large stream is mapped from a scratch file, so read `ids` a slice at a time.
    """

    vocabulary: Vocabulary
    ids: Array  # (tokens,) of an integer type
    line_breaks: tuple[int, ...] = ()  # the tokens that hold a line break, the plain "\n" first
