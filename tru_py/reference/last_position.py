"""The forward at the last position of many prompts.

A compiled model of nodes attends by age and by the sort of token alone. `Forward` then gives the few queries
and keys that there are, and a prompt costs a sum of its rows. Any other model runs in full.
"""

from dataclasses import dataclass
from itertools import groupby, product

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.marks import PREVIOUS_MARK, marks_of
from tru_py.core.model import ALIGNMENT, Model, aligned
from tru_py.core.prefixes import Prefixes
from tru_py.core.rows import summed_rows
from tru_py.core.threads import pieces
from tru_py.reference.forward import BlockTrace, Forward, rope_frequencies

_LINEAR = 1e-4  # RMSNorm is a constant factor while mean squares stay below this share of its ε
_POSITIONS = 512  # in one batch of the full forward
_PROMPTS, _LOGITS = 384, 2**24  # at most, in one batch of prompts
_UNHEARD = 1e-12  # attention below this is none


@dataclass(frozen=True, eq=False)
class _Heads:
    """Neighbouring heads that attend alike. A sort is a pair of a token's flags and the previous token's."""

    odds: Array  # (the last token's flags, sorts, ages), over the start token's
    columns: slice  # of the embedding, which they read
    written: csr_array  # (those columns, width): what they make of them


def _flags(model: Model) -> Array | None:
    """A token for each set of flags that queries and keys can read. None if they read more than flags."""
    vocabulary, last = model.vocabulary, model.blocks[-1]
    earlier = [head.name for head in model.anatomy.heads if head.block < len(model.blocks) - 1]
    if earlier != [PREVIOUS_MARK] * (len(model.blocks) - 1) or any(
        block.down.any() for block in model.blocks
    ):
        return None
    if model.is_clifford or not (vocabulary.adds_start and vocabulary.is_of_nodes):
        return None
    special = [vocabulary.start, vocabulary.end, *marks_of(vocabulary).values()]
    read = np.delete(model.embedding[:, last.query.any(axis=0) | last.key.any(axis=0)], special, axis=0)
    largest = np.einsum("ij,ij->i", model.embedding, model.embedding).max()
    is_linear = largest < _LINEAR * model.width * model.norm_epsilon
    return np.array([0, *special]) if is_linear and (read == read[0]).all() else None


def _heads(forward: Forward, flags: Array) -> list[_Heads]:
    model, block, trace = forward.model, forward.model.blocks[-1], list[BlockTrace]()
    forward.residual([[model.vocabulary.start, *pair] for pair in product(flags, flags)], trace=trace)
    queries, keys = (
        part[:, :, -1].astype(float).view(complex) for part in (trace[-1].queries, trace[-1].keys)
    )
    turns = np.exp(
        1j * np.outer(rope_frequencies(model.rope_theta, model.head_size), range(model.context_length))
    )
    normed, found = forward.scale(np.zeros(1)) * block.attention_norm, []
    rows = pieces(len(block.query), model.head_size)
    used = [head for head, own in enumerate(rows) if block.value[own].any()]
    for _, alike in groupby(used, lambda head: (queries[:, head].tobytes(), keys[:, head].tobytes())):
        first, *others = alike
        own = slice(rows[first].start, rows[max(others, default=first)].stop)
        read = np.flatnonzero(block.value[own].any(axis=0))
        columns = slice(read[0] - read[0] % ALIGNMENT, aligned(read[-1] + 1))
        written = csr_array(block.output[:, own]) @ csr_array(block.value[own, columns] * normed[columns])
        scores = ((queries[: len(flags), None, first] * keys[:, first].conj()) @ turns).real
        odds = np.exp(scores * model.head_size**-0.5).astype(np.float32)
        found.append(_Heads(odds, columns, csr_array(written.T, dtype=np.float32)))
    return found


class LastPosition:
    """A prompt lacks its start token. One that is longer than the context is read from its end."""

    def __init__(self, model: Model) -> None:
        self.model, self.forward, flags = model, Forward(model, np.float32), _flags(model)
        self.batch = max(1, min(_PROMPTS, _LOGITS // len(model.embedding)))
        self.longest, self.is_summed = model.context_length - 2, flags is not None
        if flags is not None:
            self._heads, self._count = _heads(self.forward, flags), len(flags)
            self._flags = np.zeros(len(model.embedding), np.int64)
            self._flags[flags] = range(len(flags))

    def _attention(self, prompts: Prefixes) -> list[csr_array]:
        """(prompts, tokens) for each run of heads. The start token has no key and no value."""
        own, ages, owners = self._flags[prompts.tokens], prompts.ages, prompts.owners
        sorts = np.roll(own * (ages > 0), 1) * self._count + own
        cells = (
            own[prompts.edges[1:][owners] - 1] * self._count**2 + sorts
        ) * self.model.context_length + ages
        found = []
        for heads in self._heads:
            odds = heads.odds.take(cells)
            weights = odds / (1 + np.bincount(owners, odds, len(prompts)))[owners]
            found.append(prompts.matrix(weights * (weights > _UNHEARD), len(self._flags)))
        return found

    def _written(self, attention: list[csr_array], residuals: Array) -> Array:
        for heads, weights in zip(self._heads, attention, strict=True):
            if weights.data.any():
                residuals += summed_rows(weights, self.model.embedding, heads.columns) @ heads.written
        return residuals

    def _in_full(self, prompts: Prefixes) -> Array:
        vocabulary, residuals = self.model.vocabulary, np.empty((len(prompts), self.model.width), np.float32)
        for chosen, ids in prompts.by_length(_POSITIONS):
            opened = vocabulary.opened(ids) if ids.size else np.full((len(ids), 1), vocabulary.start)
            residuals[chosen] = self.forward.residual(opened, first=-1)[:, 0]
        return residuals

    def residuals(self, prompts: Prefixes) -> Array:
        prompts = prompts.newest(self.longest)
        if not self.is_summed:
            return self._in_full(prompts)
        last = np.full(len(prompts), self.model.vocabulary.start)
        last[prompts.lengths > 0] = prompts.tokens[prompts.ages == 0]
        return self._written(self._attention(prompts), self.model.embedding[last].astype(np.float32))

    def logits(self, prompts: Prefixes) -> Array:
        """(prompts, tokens)"""
        return self.forward.read_out(self.residuals(prompts))

    def shares(self, prompt: Array, candidates: Array) -> Array:
        """(prompt, candidates): what each token adds to their logits, less the prior. Needs `is_summed`."""
        model, prompts = self.model, Prefixes.of([prompt]).newest(self.longest)
        head = model.output_head[candidates] * (self.forward.scale(np.zeros(1)) * model.output_norm)
        head, found = head.astype(np.float32), np.zeros((len(prompt), len(candidates)), np.float32)
        for heads, weights in zip(self._heads, self._attention(prompts), strict=True):
            heard = np.flatnonzero(weights.data)
            rows = model.embedding[prompts.tokens[heard], heads.columns] * weights.data[heard, None]
            found[prompts.firsts[0] + heard] += rows @ (heads.written @ head.T)
        if len(prompt) and prompt[-1] != model.vocabulary.end:
            found[-1] += head @ (model.embedding[prompt[-1]] - model.embedding[0])
        return found
