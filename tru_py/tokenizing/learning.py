"""Learning a byte-level BPE vocabulary from a corpus."""

import json
import math
from collections.abc import Iterable

import tokenizers
from gguf import TokenType
from tokenizers import pre_tokenizers

from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.base import END_MARK, START_NAME
from tru_py.tokenizing.bpe import SPLITS, bpe_vocabulary, spell

MAX_TOKEN_LENGTH = 32  # characters
MAX_CHARACTERS = 16_384  # that get a token of their own; rarer ones stay bytes


def vocabulary_size(corpus_bytes: int) -> int:
    """8,192 tokens for 1 MB, doubling with each factor of five, from 512 to 16,384."""
    size = 8192 * 2 ** math.log(corpus_bytes / 1e6, 5)
    return min(max(round(size / 256) * 256, 512), 16_384)


def sample_size(corpus_bytes: int) -> int:
    """The bytes that merges are learned from."""
    return 256 * vocabulary_size(corpus_bytes)


def learn_bpe(sample: Iterable[str], size: int, has_mark_lines: bool = False) -> Vocabulary:
    """About `size` tokens: every byte and character, the commonest merges, and a start and an end token.

    Merges join whole characters, so a model has no cause to write part of one. None holds a line break, so a
    prompt that ends in one ends as the corpus's lines do.

    llama-perplexity reads a control token's name as plain text, and llama.cpp makes a control token of
    anything named `<|endoftext|>`. So where a corpus has lines of that mark, the end token is the mark with
    its line break, user-defined, which llama.cpp always finds. The bare mark is then the start token.
    """
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    splits = [pre_tokenizers.Split(rule, "isolated") for rule in (tokenizers.Regex(SPLITS["gpt-2"]), "\n")]
    learner.pre_tokenizer = pre_tokenizers.Sequence(splits)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size - 2 - 128,
        min_frequency=2,
        initial_alphabet=list(map(chr, range(128))),
        limit_alphabet=MAX_CHARACTERS,
        max_token_length=MAX_TOKEN_LENGTH,
        show_progress=False,
    )
    learner.train_from_iterator(sample, trainer)
    learned = json.loads(learner.to_str())["model"]
    characters = sorted(token.encode() for token in learned["vocab"] if len(token) == 1)
    pairs = [(data[:at], data[at : at + 1]) for data in characters for at in range(1, len(data))]
    pairs += [(left.encode(), right.encode()) for left, right in learned["merges"]]
    merges = list(dict.fromkeys(f"{spell(left)} {spell(right)}" for left, right in pairs))
    tokens = list(dict.fromkeys([*spell(bytes(range(256))), *(merge.replace(" ", "") for merge in merges)]))
    if not merges:  # llama.cpp needs one, and no corpus has two NULs
        tokens, merges = [*tokens, "ĀĀ"], ["Ā Ā"]
    start, end = len(tokens), len(tokens) + 1
    tokens += [END_MARK, END_MARK + "\n"] if has_mark_lines else [START_NAME, END_MARK]
    kinds = {start: TokenType.CONTROL, end: TokenType.USER_DEFINED if has_mark_lines else TokenType.CONTROL}
    return bpe_vocabulary(tokens, merges, kinds, start, end).with_start(True)
