"""A model's logits after each of many histories."""

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import pieces
from tru_py.reference.forward import Forward, rope_frequencies

_LINEAR = 1e-4  # RMSNorm is a constant factor while mean squares stay below this share of its ε
_POSITIONS = 512  # in one batch of the full forward
_PROMPTS, _LOGITS = 384, 2**24  # at most, in one batch of prompts


def _odds_by_age(model: Model) -> Array | None:
    """(heads, ages): an item's attention over the start token's, if that depends on age alone."""
    block, start, embedding = model.blocks[0], model.vocabulary.start, model.embedding
    if len(model.blocks) > 1 or model.is_clifford or block.down.any() or not model.vocabulary.adds_start:
        return None
    read = embedding[:, block.query.any(axis=0) | block.key.any(axis=0)]
    items = np.delete(read, start, axis=0)
    linear = np.einsum("ij,ij->i", embedding, embedding).max() < _LINEAR * model.width * model.norm_epsilon
    if not linear or (items != items[0]).any() or read[start].any() or (block.value @ embedding[start]).any():
        return None
    normed = embedding[-1].astype(float) * block.attention_norm * model.norm_epsilon**-0.5
    query, key = ((weights @ normed).view(complex) for weights in (block.query, block.key))  # by RoPE pair
    angles = np.outer(np.arange(model.context_length), rope_frequencies(model.rope_theta, model.head_size))
    scores = (query * key.conj()).reshape(model.heads, -1) @ np.exp(1j * angles).T
    return np.exp(scores.real * model.head_size**-0.5)


class NextItem:
    """Where attention depends on age alone, as compiled from histories, it is computed for the last position
    only. Any other model runs in full."""

    def __init__(self, model: Model) -> None:
        self.model, self._forward, self._odds = model, Forward(model, np.float32), _odds_by_age(model)
        self.batch = max(1, min(_PROMPTS, _LOGITS // len(model.embedding)))
        if self._odds is not None:
            block = model.blocks[0]
            self._value = csr_array(block.value * (block.attention_norm * model.norm_epsilon**-0.5))
            self._output = csr_array(block.output)

    def _by_age(self, prompts: Prefixes, odds: Array) -> Array:
        model, size = self.model, self.model.head_size
        used, columns = np.unique(prompts.tokens, return_inverse=True)
        rows, mixed = model.embedding[used], np.empty((model.heads * size, len(prompts)), np.float32)
        for head, own in enumerate(odds[:, prompts.ages]):
            if head == 0 or not np.array_equal(odds[head], odds[head - 1]):
                weights = own / (1 + np.bincount(prompts.owners, own, len(prompts))[prompts.owners])
                attention = csr_array(
                    (weights.astype(np.float32), columns, prompts.edges), (len(prompts), len(used))
                )
                means = np.ascontiguousarray((attention @ rows).T)
            mixed[head * size : (head + 1) * size] = self._value[head * size : (head + 1) * size] @ means
        last = np.full(len(prompts), model.vocabulary.start)
        last[prompts.lengths > 0] = prompts.tokens[prompts.ages == 0]
        return model.embedding[last] + (self._output @ mixed).T

    def _in_full(self, prompts: Prefixes) -> Array:
        vocabulary = self.model.vocabulary
        residuals = np.empty((len(prompts), self.model.width), np.float32)
        for length in np.unique(prompts.lengths):
            same = np.flatnonzero(prompts.lengths == length)
            for piece in pieces(len(same), max(1, _POSITIONS // (length + 1))):
                ids = prompts.items[prompts.firsts[same[piece], None] + np.arange(length)]
                ids = vocabulary.opened(ids) if length else np.full((len(ids), 1), vocabulary.start)
                residuals[same[piece]] = self._forward.residual(ids)[:, -1]
        return residuals

    def logits(self, prompts: Prefixes) -> Array:
        """(prompts, tokens). A history that is longer than the context is read from its end."""
        prompts = prompts.newest(self.model.context_length - 1)
        residuals = self._in_full(prompts) if self._odds is None else self._by_age(prompts, self._odds)
        return self._forward.read_out(residuals)
