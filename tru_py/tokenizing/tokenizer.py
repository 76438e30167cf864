"""The tokenizer that a vocabulary describes."""

from gguf import Keys

from tru_py.core.errors import TruError
from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.base import Tokenizer
from tru_py.tokenizing.bpe import BytePairTokenizer
from tru_py.tokenizing.words import WordTokenizer

__all__ = ["Tokenizer", "tokenizer_for"]


def tokenizer_for(vocabulary: Vocabulary, whole_words: bool = False) -> Tokenizer:
    """With `whole_words`, each unknown word is one unknown token, as a score needs."""
    kind = str(vocabulary.entries.get(Keys.Tokenizer.MODEL))
    if kind == "gpt2":
        return BytePairTokenizer(vocabulary)
    if kind == "t5":
        return WordTokenizer(vocabulary, whole_words)
    raise TruError(f"the tokenizer is of the kind {kind!r}, which tru cannot run")
