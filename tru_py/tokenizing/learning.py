"""Learning a byte-level BPE vocabulary from a corpus."""

import json
import math
from collections.abc import Iterable

import tokenizers
from gguf import TokenType

from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.base import END_MARK, START_NAME
from tru_py.tokenizing.bpe import bpe_vocabulary

MAX_TOKEN_BYTES = 32


def vocabulary_size(corpus_bytes: int) -> int:
    """8,192 tokens for 1 MB, doubling with each factor of five, from 512 to 16,384."""
    size = 8192 * 2 ** math.log(corpus_bytes / 1e6, 5)
    return min(max(round(size / 256) * 256, 512), 16_384)


def sample_size(corpus_bytes: int) -> int:
    """The bytes that merges are learned from."""
    return 256 * vocabulary_size(corpus_bytes)


def learn_bpe(sample: Iterable[str], size: int, has_mark_lines: bool = False) -> Vocabulary:
    """At most `size` tokens: every byte, the commonest merges, and a start and an end token.

    llama-perplexity reads a control token's name as plain text, and llama.cpp makes a control token of
    anything named `<|endoftext|>`. So where a corpus has lines of that mark, the end token is the mark with
    its line break, user-defined, which llama.cpp always finds. The bare mark is then the start token.
    """
    learner = tokenizers.Tokenizer(tokenizers.models.BPE())
    learner.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    trainer = tokenizers.trainers.BpeTrainer(
        vocab_size=size - 2,
        min_frequency=2,
        initial_alphabet=tokenizers.pre_tokenizers.ByteLevel.alphabet(),
        max_token_length=MAX_TOKEN_BYTES,
        show_progress=False,
    )
    learner.train_from_iterator(sample, trainer)
    learned = json.loads(learner.to_str())["model"]
    tokens = sorted(learned["vocab"], key=learned["vocab"].get)
    merges = [" ".join(pair) for pair in learned["merges"]]
    if not merges:  # llama.cpp needs one, and no corpus has two NULs
        tokens, merges = [*tokens, "ĀĀ"], ["Ā Ā"]
    start, end = len(tokens), len(tokens) + 1
    tokens += [END_MARK, END_MARK + "\n"] if has_mark_lines else [START_NAME, END_MARK]
    kinds = {start: TokenType.CONTROL, end: TokenType.USER_DEFINED if has_mark_lines else TokenType.CONTROL}
    return bpe_vocabulary(tokens, merges, kinds, start, end).with_start(True)
