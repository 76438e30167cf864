"""Vocabularies of whole words and of nodes, in llama.cpp's `t5` tokenizer."""

import re
from collections.abc import Iterable, Mapping, Sequence
from difflib import get_close_matches
from functools import cached_property
from itertools import repeat
from typing import Any

import numpy as np
from gguf import Keys, TokenType

from tru_py.core.aliases import Array
from tru_py.core.marks import marks_of, spelling
from tru_py.core.vocabulary import END, FIRST_WORD, PADDING, START, UNKNOWN, Vocabulary, chat_template
from tru_py.tokenizing.base import END_MARK, START_NAME, Tokenizer
from tru_py.tokenizing.charsmap import character_map

LINE_BREAK = FIRST_WORD  # in a vocabulary of text
MAX_WORD = 256  # characters; a longer word of a text is unknown
MAX_NAME_CHARACTERS = 25_000_000  # over all nodes; llama.cpp spends about 100 bytes on each
NAMES = "tokenizer.tru.names"  # the nodes' names, where the tokens are aliases

_OPEN = "▁"  # opens every word's token
_UNKNOWN_WORD = "<unk>"
_PADDING_NAME = "<|tru_padding|>"
_END_OF_WALK = "<|tru_end|>"
_BREAK = "\0"  # stands for a line break while a text is split
_SPACES = [chr(code) for code in range(0x3001) if chr(code).isspace() and code != 32] + [_OPEN]
_RESERVED = "<|tru_"  # opens the names of control tokens, which llama.cpp finds anywhere in a prompt
_UNSAFE = re.compile(f"[\\s\0{_OPEN}␣␛]|(?={re.escape(_RESERVED)})<")
_WORD = re.compile(f"\n|{_UNKNOWN_WORD}|(?:(?!{_UNKNOWN_WORD})[^\\s{_OPEN}])+")  # as `split_words` has them
_ESCAPE = re.compile("␣|␛([0-9a-f]{4})")
# llama.cpp makes control tokens of these words, unless a file names other tokens for infilling.
_INFILL = {
    "▁<PRE>": "tokenizer.ggml.fim_pre_token_id",
    "▁<SUF>": "tokenizer.ggml.fim_suf_token_id",
    "▁<MID>": "tokenizer.ggml.fim_mid_token_id",
}
_MAX_COMPARED = 50_000  # words that are compared in full with an unknown one


def _vocabulary(
    reserved: Mapping[str, TokenType], words: Iterable[str], kind: str, **more: Any
) -> Vocabulary:
    tokens = [*reserved, *map(_OPEN.__add__, words)]
    kinds = np.full(len(tokens), TokenType.NORMAL, np.int32)
    kinds[: len(reserved)] = list(reserved.values())
    names = Keys.Tokenizer
    return Vocabulary(
        {
            names.MODEL: "t5",
            names.LIST: tokens,
            names.SCORES: np.full(len(tokens), -1, np.float32),
            names.TOKEN_TYPE: kinds,
            names.PRECOMPILED_CHARSMAP: character_map(dict.fromkeys(_SPACES, " ")),
            names.PAD_ID: PADDING,
            names.EOS_ID: END,
            names.UNK_ID: UNKNOWN,
            names.BOS_ID: START,
            names.ADD_BOS: True,
            names.ADD_EOS: False,
            names.ADD_PREFIX: True,
            names.REMOVE_EXTRA_WS: True,
            names.CHAT_TEMPLATE: chat_template(True),
            **{key: PADDING for token, key in _INFILL.items() if token in tokens},
            **more,
        },
        kind,
    )


def split_words(text: str) -> list[str]:
    """The words of a text. A line break and `<unk>` stand alone wherever they occur."""
    text = text.replace(_BREAK, "\ufffd").replace(_OPEN, " ").replace("\n", f" {_BREAK} ")
    return text.replace(_UNKNOWN_WORD, f" {_UNKNOWN_WORD} ").split()


def word_vocabulary(counts: Mapping[str, int]) -> Vocabulary:
    """A token for each word that `split_words` gave, the commonest first."""
    ordinary = counts.keys() - {_BREAK, _UNKNOWN_WORD, END_MARK}
    words = sorted(word for word in ordinary if len(word) <= MAX_WORD and _RESERVED not in word)
    words.sort(key=counts.__getitem__, reverse=True)
    # llama.cpp finds user-defined and unused tokens in any text, and prints nothing for an unused one.
    reserved = {
        _PADDING_NAME: TokenType.CONTROL,
        _OPEN + END_MARK: TokenType.UNUSED,
        _UNKNOWN_WORD: TokenType.USER_DEFINED,
        START_NAME: TokenType.CONTROL,
        "\n": TokenType.USER_DEFINED,
    }
    return _vocabulary(reserved, words, "text")


def escape_name(name: str) -> str:
    """A node's name as one word: a space becomes ␣, and what else is unsafe ␛ and four hex digits."""
    return _UNSAFE.sub(lambda found: "␣" if found[0] == " " else f"␛{ord(found[0]):04x}", name)


def _unescape(word: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)) if found[1] else " ", word)


def node_vocabulary(names: Sequence[str], kind: str = "links") -> Vocabulary:
    """Gives name i the id FIRST_WORD + i. The names must be distinct and not empty."""
    reserved = {
        _PADDING_NAME: TokenType.CONTROL,
        _END_OF_WALK: TokenType.CONTROL,
        "<|tru_unknown|>": TokenType.UNKNOWN,
        START_NAME: TokenType.CONTROL,
    }
    joined = "".join(names)
    if len(joined) > MAX_NAME_CHARACTERS:
        return _vocabulary(
            reserved, (f"n{index}" for index in range(len(names))), kind, **{NAMES: list(names)}
        )
    return _vocabulary(reserved, map(escape_name, names) if _UNSAFE.search(joined) else names, kind)


def node_names(vocabulary: Vocabulary) -> list[str]:
    """The names as they were read, from id FIRST_WORD on."""
    if NAMES in vocabulary.entries:
        return list(vocabulary.entries[NAMES])
    words = [token[1:] for token in vocabulary.tokens[vocabulary.nodes]]
    return list(map(_unescape, words)) if _ESCAPE.search("".join(words)) else words


def near_matches(word: str, known: Sequence[str], count: int = 3) -> list[str]:
    """The known words most like `word`, whatever their case."""
    wanted = word.casefold()[:MAX_WORD]
    if len(known) > _MAX_COMPARED:  # a slip of the hand leaves one half of a word intact
        head, tail = wanted[: -(-len(wanted) // 2)], wanted[len(wanted) // 2 :]
        known = [name for name in known if head in (folded := name.casefold()) or tail in folded]
        known = sorted(known, key=lambda name: abs(len(name) - len(word)))[:_MAX_COMPARED]
    by_folded = {name.casefold(): name for name in reversed(known)}
    return [by_folded[folded] for folded in get_close_matches(wanted, by_folded, count)]


class WordTokenizer(Tokenizer):
    """Like llama.cpp, reads an unknown word as its longest known beginning and then the unknown token."""

    unknown = UNKNOWN

    def __init__(self, vocabulary: Vocabulary, whole_words: bool = False) -> None:
        super().__init__(vocabulary)
        self._whole_words = whole_words

    @cached_property
    def _ids(self) -> dict[str, int]:
        ids = {token[1:]: id_ for id_, token in enumerate(self.vocabulary.tokens) if token[:1] == _OPEN}
        if not self.vocabulary.is_of_nodes:
            return ids | {_BREAK: LINE_BREAK, _UNKNOWN_WORD: UNKNOWN}
        names = map(escape_name, self.vocabulary.entries.get(NAMES, ()))
        marks = {spelling(mark): token for mark, token in marks_of(self.vocabulary).items()}
        return ids | {name: id_ for id_, name in enumerate(names, FIRST_WORD)} | marks | {_END_OF_WALK: END}

    @cached_property
    def _longest(self) -> int:
        return max(map(len, self._ids))

    def _split(self, text: str) -> list[str]:
        return text.replace(_OPEN, " ").split() if self.vocabulary.is_of_nodes else split_words(text)

    def encode(self, text: str) -> Array:
        words = self._split(text)
        ids = np.fromiter(map(self._ids.get, words, repeat(-1)), np.int32, len(words))
        missing = np.flatnonzero(ids < 0)
        if not len(missing) or self._whole_words:
            ids[missing] = UNKNOWN
            return ids
        beginnings = np.array([self._beginning(words[at]) for at in missing], np.int32)
        joins_last = (beginnings < 0) & (np.diff(missing, prepend=-2) == 1)  # a run of unknowns is one token
        ids[missing] = np.where(joins_last, -1, UNKNOWN)
        ids = np.insert(ids, missing, beginnings)
        return ids[ids >= 0]

    def spans(self, text: str, ids: Array) -> list[tuple[int, int]]:
        return [found.span() for found in _WORD.finditer(text)]

    def _beginning(self, word: str) -> int:
        known = (self._ids.get(word[:stop], -1) for stop in range(min(len(word), self._longest), 0, -1))
        return next((token for token in known if token >= 0), -1)

    def label(self, token: int) -> str:
        if FIRST_WORD <= token < self.vocabulary.nodes.stop and NAMES in self.vocabulary.entries:
            return self.vocabulary.entries[NAMES][token - FIRST_WORD]
        word = self.vocabulary.tokens[token].removeprefix(_OPEN)
        return _unescape(word) if self.vocabulary.is_of_nodes else word

    def piece(self, token: int) -> bytes:
        label = self.label(token)
        return b"" if token == PADDING else (label if label == "\n" else " " + label).encode()

    def decode(self, ids: Iterable[int]) -> str:
        return super().decode(ids).removeprefix(" ")

    def unknown_words(self, text: str) -> dict[str, list[str]]:
        unknown = dict.fromkeys(word for word in self._split(text) if word not in self._ids)
        known = list(self._ids) if unknown else []
        return {word: near_matches(word, known) if index < 10 else [] for index, word in enumerate(unknown)}
