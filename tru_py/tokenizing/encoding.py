"""From a spool of documents to one stream of token ids."""

import io
import tempfile
from collections import Counter
from collections.abc import Iterable
from functools import partial

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.progress import stage
from tru_py.core.shards import map_shards
from tru_py.core.vocabulary import Vocabulary
from tru_py.tokenizing.base import END_MARK, Tokenizer
from tru_py.tokenizing.bpe import BytePairTokenizer
from tru_py.tokenizing.cuts import cut
from tru_py.tokenizing.learning import learn_bpe, sample_size, vocabulary_size
from tru_py.tokenizing.repeats import encode_repeats
from tru_py.tokenizing.spool import CLOSE, Spool
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.tokenizing.words import split_words, word_vocabulary

IN_MEMORY = 1 << 25  # bytes of text above which it and its ids go to scratch files
SHARD = 1 << 20  # bytes
REPEATS_PAY = 1 << 22  # bytes of text from which encoding repeated words once is worth compiling a kernel


def _count_words(shard: bytes) -> Counter[str]:
    return Counter(split_words(shard.decode().replace(CLOSE, " ").replace(END_MARK, " ")))


def _own_vocabulary(spool: Spool, name: str) -> Vocabulary:
    if name == "bpe":
        sample = spool.sample(sample_size(spool.size))
        return learn_bpe(sample, vocabulary_size(spool.size), spool.has_mark_lines)
    counts: Counter[str] = Counter()
    for shard_counts in map_shards(_count_words, cut(spool.blocks(), SHARD)):
        counts.update(shard_counts)
    return word_vocabulary(counts)


def _encode_documents(tokenizer: Tokenizer, shard: bytes) -> Array:
    end = np.array([tokenizer.vocabulary.end], np.int32)
    parts = [part for text in shard.decode().split(CLOSE) for part in (tokenizer.encode(text), end)]
    return np.concatenate(parts[:-1])


def _encode(tokenizer: Tokenizer, token_bytes: Array | None, shard: bytes) -> Array:
    """The ids of a shard, with the end token for each end mark and each closing."""
    vocabulary = tokenizer.vocabulary
    if vocabulary.tokens[vocabulary.end].endswith("\n"):
        shard = shard.replace(f"{END_MARK}\n".encode(), CLOSE.encode())
    shard = shard.replace(END_MARK.encode(), CLOSE.encode())
    encode = partial(_encode_documents, tokenizer)
    if token_bytes is None or not isinstance(tokenizer, BytePairTokenizer):
        return encode(shard)
    if any(token.encode() in shard for token in tokenizer.special):  # words would be cut inside it
        return encode(shard)
    return encode_repeats(encode, token_bytes, shard)


def _encoded_shards(tokenizer: Tokenizer, spool: Spool) -> Iterable[Array]:
    token_bytes, size = None, SHARD
    if spool.size > REPEATS_PAY and isinstance(tokenizer, BytePairTokenizer) and tokenizer.cuts_before_spaces:
        token_bytes = np.array([len(tokenizer.piece(token)) for token in range(len(tokenizer.vocabulary))])
        token_bytes[tokenizer.vocabulary.end], size = len(CLOSE), min(8 * SHARD, spool.size // 4)
    return map_shards(partial(_encode, tokenizer, token_bytes), cut(spool.blocks(), size))


def _gathered(parts: Iterable[Array], end: int, large: bool) -> tuple[Array, int]:
    """The parts as one array, and how many of its tokens are `end`."""
    with tempfile.TemporaryFile() if large else io.BytesIO() as file:
        documents = 0
        for part in parts:
            file.write(part.data)
            documents += int(np.count_nonzero(part == end))
        file.seek(0)
        if large:  # the mapping outlives the file; copy-on-write spares kernels a read-only variant
            return np.asarray(np.memmap(file, np.int32, "c")), documents
        return np.frombuffer(bytearray(file.read()), np.int32), documents


def _line_breaks(tokenizer: Tokenizer) -> tuple[int, ...]:
    vocabulary = tokenizer.vocabulary
    likely = [token for token, text in enumerate(vocabulary.tokens) if "\n" in text or "Ċ" in text]
    found = [token for token in likely if token != vocabulary.end and b"\n" in tokenizer.piece(token)]
    return tuple(sorted(found, key=lambda token: tokenizer.piece(token) != b"\n"))


def encode_spool(
    spool: Spool, name: str, vocabulary: Vocabulary | None, whole_words: bool
) -> tuple[Corpus, int]:
    """The corpus and its number of documents. Without `vocabulary`, one of the kind `name` is learned."""
    with stage("vocabulary"):
        tokenizer = tokenizer_for(vocabulary or _own_vocabulary(spool, name), whole_words)
    with stage("tokenize"):
        parts = _encoded_shards(tokenizer, spool)
        ids, documents = _gathered(parts, tokenizer.vocabulary.end, spool.size > IN_MEMORY)
    corpus = Corpus(tokenizer.vocabulary, ids, _line_breaks(tokenizer))
    if len(ids) <= 2 * documents and np.isin(ids, (corpus.vocabulary.end, *corpus.line_breaks)).all():
        raise TruError(f"the input holds no text besides {END_MARK}")
    return corpus, documents
