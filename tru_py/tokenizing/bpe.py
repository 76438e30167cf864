"""Byte-level BPE, in llama.cpp's `gpt2` tokenizer, encoded by tiktoken."""

import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import tiktoken
from gguf import Keys, TokenType

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.vocabulary import Vocabulary, chat_template
from tru_py.tokenizing.base import Tokenizer
from tru_py.tokenizing.cuts import cut

_LLAMA_3 = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
_GPT_2 = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}++| ?\p{N}++| ?[^\s\p{L}\p{N}]++|\s++$|\s+(?!\S)|\s"
_GPT_2_WITH_DIGITS_APART = r"'(?:[sdmt]|ll|ve|re)| ?\p{L}+|\p{N}| ?[^\s\p{L}\p{N}]+|\s+(?![^\s\p{N}])|\s+"

# How text is split before merging, by llama.cpp's name for the rule. The first name of a rule is ours.
SPLITS = {
    **dict.fromkeys(("gpt-2", "phi-2", "olmo", "mpt", "roberta-bpe"), _GPT_2),
    **dict.fromkeys(("smollm", "starcoder", "refact", "command-r"), _GPT_2_WITH_DIGITS_APART),
    **dict.fromkeys(("llama-bpe", "llama3", "llama-v3", "dbrx", "smaug-bpe", "lfm2"), _LLAMA_3),
    **dict.fromkeys(("qwen2", "deepseek-r1-qwen", "stablelm2"), _LLAMA_3.replace("{1,3}", "")),
}

# GPT-2 spells a printable byte as itself, and the others in turn from U+0100.
_UNPRINTABLE = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
_SPELL = {byte: 256 + index for index, byte in enumerate(_UNPRINTABLE)}
_UNSPELL = {letter: byte for byte, letter in _SPELL.items()}


def spell(data: bytes) -> str:
    return data.decode("latin-1").translate(_SPELL)


def unspell(token: str) -> bytes:
    return token.translate(_UNSPELL).encode("latin-1", "replace")


def bpe_vocabulary(
    tokens: Sequence[str],
    merges: Sequence[str],
    special: Mapping[int, TokenType],
    start: int,
    end: int,
    split: str = "gpt-2",
) -> Vocabulary:
    """A vocabulary that adds no start token. Each merge is two spelled tokens with a space between."""
    kinds = np.full(len(tokens), TokenType.NORMAL, np.int32)
    kinds[list(special)] = list(special.values())
    names = Keys.Tokenizer
    return Vocabulary(
        {
            names.MODEL: "gpt2",
            names.PRE: split,
            names.LIST: list(tokens),
            names.MERGES: list(merges),
            names.TOKEN_TYPE: kinds,
            names.BOS_ID: start,
            names.EOS_ID: end,
            names.ADD_BOS: False,
            names.ADD_EOS: False,
            names.CHAT_TEMPLATE: chat_template(False),
        }
    )


class BytePairTokenizer(Tokenizer):
    def __init__(self, vocabulary: Vocabulary) -> None:
        super().__init__(vocabulary)
        entries = vocabulary.entries
        kinds, self._merges = entries.get(Keys.Tokenizer.TOKEN_TYPE), entries.get(Keys.Tokenizer.MERGES)
        if np.shape(kinds) != (len(vocabulary),) or not isinstance(self._merges, list):  # type: ignore[arg-type]
            raise TruError("the tokenizer lacks its merges or its token types")
        if (split := str(entries.get(Keys.Tokenizer.PRE))) not in SPLITS:
            raise TruError(f"the tokenizer splits text by the rule {split!r}; tru knows {', '.join(SPLITS)}")
        self.split = SPLITS[split]
        self.cuts_before_spaces = self.split in (_GPT_2, _GPT_2_WITH_DIGITS_APART)
        literal = np.isin(kinds, (TokenType.CONTROL, TokenType.USER_DEFINED, TokenType.UNKNOWN))  # type: ignore[arg-type]
        self.special = {vocabulary.tokens[token]: token for token in np.flatnonzero(literal).tolist()}
        longest_first = sorted(filter(None, self.special), key=len, reverse=True)
        self._finder = re.compile(f"({'|'.join(map(re.escape, longest_first)) or '(?!)'})")

    def __reduce__(self) -> Any:
        return type(self), (self.vocabulary,)

    @cached_property
    def _ranked(self) -> tuple[tiktoken.Encoding, Array]:
        """An encoder whose ids are ranks in merge order, and the token of each rank."""
        ids = {token: id_ for id_, token in enumerate(self.vocabulary.tokens)}
        merged = (merge.replace(" ", "") for merge in self._merges or ())
        order = list(dict.fromkeys([*spell(bytes(range(256))), *(token for token in merged if token in ids)]))
        ranks = {unspell(token): rank for rank, token in enumerate(order)}
        encoding = tiktoken.Encoding("tru", pat_str=self.split, mergeable_ranks=ranks, special_tokens={})
        return encoding, np.array([ids.get(token, -1) for token in order], np.int32)

    def encode(self, text: str) -> Array:
        encoding, tokens = self._ranked
        parts = [np.empty(0, np.int32)]
        for index, part in enumerate(self._finder.split(text)):
            if index % 2:
                parts.append(np.array([self.special[part]], np.int32))
                continue
            for shard in cut([part.encode(errors="replace")]):  # the regex's stack is bounded
                parts.append(tokens[encoding.encode_to_numpy(shard.decode(), disallowed_special=())])
        ids = np.concatenate(parts)
        return ids[ids >= 0]  # llama.cpp, too, drops a byte that a borrowed vocabulary lacks

    def piece(self, token: int) -> bytes:
        text = self.vocabulary.tokens[token]
        return text.encode() if text in self.special else unspell(text)

    def label(self, token: int) -> str:
        return self.piece(token).decode(errors="backslashreplace")
