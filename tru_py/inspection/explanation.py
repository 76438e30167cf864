"""Splitting a prediction into what each part of the model added.

The last residual is a sum: the token's embedding, and what each head and each run of neurons wrote. With the
final RMSNorm's factor held at its real value the output head is linear, so the parts sum to the logits.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.reference.forward import BlockTrace, Cache, Forward
from tru_py.tokenizing.tokenizer import tokenizer_for
from tru_py.tokenizing.words import escape_name

SHOWN_TOKENS = 48  # attention is kept for this many tokens at the end of a prompt
SHOWN_ITEMS = 3  # of a history, for each candidate
CONSTANT = "constant"


@dataclass(frozen=True)
class Part:
    kind: str  # "prior", "last token", or the kind of a head or of a run of neurons
    name: str
    logits: tuple[float, ...]  # what it added to each candidate

    @property
    def title(self) -> str:
        return self.name if self.kind in self.name else f"{self.kind}: {self.name}"


@dataclass(frozen=True)
class Candidate:
    token: int
    text: str
    probability: float
    logit: float


@dataclass(frozen=True)
class Attention:
    """One head's weights among the last tokens of the prompt, a row a query."""

    block: int
    index: int
    name: str
    weights: list[list[float]]


@dataclass(frozen=True)
class Explanation:
    tokens: tuple[str, ...]
    unknown_words: Mapping[str, list[str]]  # each with its nearest known words
    candidates: tuple[Candidate, ...]
    parts: tuple[Part, ...]
    attention: tuple[Attention, ...]
    earlier: tuple[Part, ...] = ()  # in a model of histories, the items that added most, oldest first


Written = tuple[str, str, Array]  # a part's kind and name, and what it added to the residual


def _from_embedding(model: Model, token: int) -> Iterator[Written]:
    own = model.embedding[token].astype(np.float64)
    if constant := model.anatomy.subspaces.get(CONSTANT):
        prior = np.zeros(model.width)
        prior[constant.span], own[constant.span] = own[constant.span], 0
        yield "prior", "prior", prior
    yield "last token", "last token", own


def _from_heads(model: Model, block: int, step: BlockTrace) -> Iterator[Written]:
    named = {head.index: head for head in model.anatomy.heads if head.block == block}
    outputs = model.blocks[block].output.reshape(model.width, model.heads, -1)
    for index in range(model.heads):
        written = outputs[:, index] @ step.mixed[0, index, -1]
        if head := named.get(index):
            yield head.kind, head.name, written
        elif written.any():
            yield "context", f"block {block}", written


def _from_neurons(model: Model, block: int, step: BlockTrace) -> Iterator[Written]:
    down, activations = model.blocks[block].down[:, step.live_neurons], step.activations[0, -1]
    left = np.ones(len(activations), bool)
    for run in model.anatomy.units:
        if run.block == block:
            own = left & (run.start <= step.live_neurons) & (step.live_neurons < run.stop)
            left &= ~own
            yield run.kind, run.name, down[:, own] @ activations[own]
    if (written := down[:, left] @ activations[left]).any():
        yield "memory", f"block {block}", written


def _parts(model: Model, token: int, trace: list[BlockTrace], unembedding: Array) -> tuple[Part, ...]:
    """`unembedding` takes a residual to the candidates' logits. Parts of one kind and name are summed."""
    written = list(_from_embedding(model, token))
    for block, step in enumerate(trace):
        written += [*_from_heads(model, block, step), *_from_neurons(model, block, step)]
    sums: dict[tuple[str, str], Array] = {}
    for kind, name, vector in written:
        sums[kind, name] = sums.get((kind, name), 0) + unembedding @ vector
    order = ["prior", "last token", "memory", "context", "retrieval", "damping", "limiter", "trained"]
    parts = (Part(kind, name, tuple(logits.tolist())) for (kind, name), logits in sums.items())
    return tuple(sorted(parts, key=lambda part: order.index(part.kind)))


def _earlier(
    model: Model, ids: Array, labels: Sequence[str], step: BlockTrace, unembedding: Array
) -> tuple[Part, ...]:
    """What the items of a history added through the heads, and the last also through its embedding."""
    reads = (unembedding @ model.blocks[0].output).reshape(len(unembedding), model.heads, -1)
    added = np.einsum("hp,hpd,chd->pc", step.attention[0, :, -1], step.values[0], reads)
    added[-1] += unembedding @ list(_from_embedding(model, ids[-1]))[-1][2]
    first = int(model.vocabulary.adds_start)
    strongest = first + np.unique(np.argsort(-added[first:], axis=0, kind="stable")[:SHOWN_ITEMS])
    return tuple(Part("item", labels[at], tuple(added[at].tolist())) for at in strongest)


def _attention(model: Model, trace: list[BlockTrace]) -> Iterator[Attention]:
    names = {(head.block, head.index): head.name for head in model.anatomy.heads}
    for block, step in enumerate(trace):
        for index, weights in enumerate(step.attention[0, :, :, -SHOWN_TOKENS:]):
            if step.values[0, index].any() or (block, index) in names:
                yield Attention(block, index, names.get((block, index), ""), weights.round(4).tolist())


def explain(model: Model, prompt: str, top: int = 5) -> Explanation:
    """The `top` likeliest tokens after `prompt`, and what each part of the model added to their logits."""
    if top < 1:
        raise TruError("the number of candidates must be at least 1")
    tokenizer, forward = tokenizer_for(model.vocabulary), Forward(model)
    if model.vocabulary.is_of_nodes and not tokenizer.unknown_words(escape_name(prompt)):
        prompt = escape_name(prompt)  # one node, whose name may hold spaces
    ids = tokenizer.prompt(prompt)
    if len(ids) > model.context_length:
        raise TruError(
            f"the prompt has {len(ids):,} tokens, and the model's context is {model.context_length:,}"
        )
    cache = Cache()
    trace: list[BlockTrace] = []
    if len(ids) > SHOWN_TOKENS:
        forward.residual(ids[:-SHOWN_TOKENS], cache)
    residual = forward.residual(ids[-SHOWN_TOKENS:], cache, trace)[-1]
    logits = forward.read_out(residual)
    chosen, probabilities = np.argsort(-logits, kind="stable")[:top].tolist(), softmax(logits)
    unembedding = model.output_head[chosen] * (model.output_norm * forward.scale(residual))
    labels = tuple(map(tokenizer.label, ids.tolist()))
    by_item = model.vocabulary.kind == "histories" and len(model.blocks) == 1
    return Explanation(
        labels,
        tokenizer.unknown_words(prompt),
        tuple(
            Candidate(at, tokenizer.label(at), float(probabilities[at]), float(logits[at])) for at in chosen
        ),
        _parts(model, ids[-1], trace, unembedding),
        tuple(_attention(model, trace)),
        _earlier(model, ids, labels, trace[0], unembedding) if by_item else (),
    )
