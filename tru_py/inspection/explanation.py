"""Splitting a prediction into what each part of the model added.

The last residual is a sum: the token's embedding, and what each head and each run of neurons wrote. With the
final RMSNorm's factor held at its real value the output head is linear, so the parts sum to the logits.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import softmax

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.inspection.prompts import Prompt
from tru_py.reference.forward import BlockTrace, Cache, Forward

SHOWN_TOKENS = 48  # attention is kept for this many tokens at the end of a prompt
SHOWN_ITEMS = 3  # of a history, for each candidate
SHOWN_PLACES = 4  # from which a token was copied
_PRIOR_FLAGS = ("constant", "start", "end")  # the subspaces from which the output head reads a prior
_FIRED, _LEAST_COPIED = 1e-6, 0.02  # logits


@dataclass(frozen=True)
class Part:
    kind: str  # "prior", "last token", or the kind of a head or of a run of neurons
    name: str
    logits: tuple[float, ...]  # what it added to each candidate

    @property
    def title(self) -> str:
        return self.name if self.kind in self.name else f"{self.kind}: {self.name}"

    @property
    def remembered(self) -> int:
        """The tokens in each context of a run of memories, or 0."""
        return int(found[1]) if (found := re.match(r"(\d+)-token memory", self.name)) else 0


@dataclass(frozen=True)
class Candidate:
    token: int
    text: str
    probability: float
    logit: float
    rank: int


@dataclass(frozen=True)
class Evidence:
    """On the basis "logit", `share` is exactly what it added to the logit. "data" is a fact of the input."""

    basis: Literal["logit", "data"]
    text: str
    share: float | None = None
    places: tuple[str, ...] = ()  # in the source, as file:line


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
    explained: int = 0  # the candidate that the evidence is about
    evidence: tuple[Evidence, ...] = ()


Written = tuple[str, str, Array]  # a part's kind and name, and what it added to the residual


def _from_embedding(model: Model, token: int) -> Iterator[Written]:
    own = model.embedding[token].astype(np.float64)
    if flags := [part.span for name, part in model.anatomy.subspaces.items() if name in _PRIOR_FLAGS]:
        prior = np.zeros(model.width)
        for span in flags:
            prior[span], own[span] = own[span], 0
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


def _by_position(model: Model, block: int, step: BlockTrace, unembedding: Array) -> Array:
    """(heads, positions, candidates): what each head brought from each position."""
    reads = (unembedding @ model.blocks[block].output).reshape(len(unembedding), model.heads, -1)
    return step.attention[0, :, -1, :, None] * (step.values[0] @ reads.transpose(1, 2, 0))


def _earlier(model: Model, prompt: Prompt, step: BlockTrace, unembedding: Array) -> tuple[Part, ...]:
    """What the items of a history added through the heads, and the last also through its embedding."""
    added, nodes = _by_position(model, -1, step, unembedding).sum(axis=0), model.vocabulary.nodes
    added[-1] += unembedding @ list(_from_embedding(model, prompt.ids[-1]))[-1][2]
    items = np.flatnonzero((prompt.ids >= nodes.start) & (prompt.ids < nodes.stop))
    strongest = items[np.unique(np.argsort(-added[items], axis=0, kind="stable")[:SHOWN_ITEMS])]
    return tuple(Part("item", prompt.label(prompt.ids[at]), tuple(added[at].tolist())) for at in strongest)


def _remembered(prompt: Prompt, parts: Sequence[Part], explained: int) -> Iterator[Evidence]:
    """Of the memories of one length, only that of the prompt's last tokens can fire."""
    for part in parts:
        if part.remembered and max(map(abs, part.logits)) > _FIRED:
            phrase = prompt.quoted(-part.remembered, None)
            yield Evidence("logit", f"the remembered phrase {phrase}", part.logits[explained])


def _copied(
    model: Model, prompt: Prompt, trace: list[BlockTrace], unembedding: Array, token: int
) -> Iterator[Evidence]:
    """The places of the prompt that hold the token, and from which a retrieval head brought it."""
    places, found = np.flatnonzero(prompt.ids == token), []
    for head in (head for head in model.anatomy.heads if head.kind == "retrieval"):
        shares = _by_position(model, head.block, trace[head.block], unembedding)[head.index, places, 0]
        found += [(share, at, head.name) for share, at in zip(shares.tolist(), places.tolist(), strict=True)]
    for share, at, name in sorted(found, reverse=True)[:SHOWN_PLACES]:
        if share >= _LEAST_COPIED:
            place = at + (not model.vocabulary.adds_start)
            yield Evidence(
                "logit",
                f"{name} copied token {place} of the prompt: {prompt.quoted(max(at - 3, 0), at + 1)}",
                share,
            )


def _attention(model: Model, trace: list[BlockTrace]) -> Iterator[Attention]:
    names = {(head.block, head.index): head.name for head in model.anatomy.heads}
    for block, step in enumerate(trace):
        for index, weights in enumerate(step.attention[0, :, :, -SHOWN_TOKENS:]):
            if step.values[0, index].any() or (block, index) in names:
                yield Attention(block, index, names.get((block, index), ""), weights.round(4).tolist())


def explain(model: Model, prompt: Prompt, top: int = 5, why: Sequence[int] = ()) -> Explanation:
    """The `top` likeliest tokens after `prompt`, and what each part of the model added to their logits.

    The evidence is about the likeliest of the tokens `why`, or else of all.
    """
    if top < 1:
        raise TruError("the number of candidates must be at least 1")
    if len(ids := prompt.ids) > model.context_length:
        raise TruError(
            f"the prompt has {len(ids):,} tokens, and the model's context is {model.context_length:,}"
        )
    forward, cache, trace = Forward(model), Cache(), list[BlockTrace]()
    if len(ids) > SHOWN_TOKENS:
        forward.residual(ids[:-SHOWN_TOKENS], cache)
    residual = forward.residual(ids[-SHOWN_TOKENS:], cache, trace)[-1]
    logits = forward.read_out(residual)
    probabilities, order = softmax(logits), np.argsort(-logits, kind="stable")
    order = order[~np.isin(order, prompt.barred) | np.isin(order, why)].tolist()
    token = max(why, key=logits.__getitem__, default=order[0])
    chosen = list(dict.fromkeys([*order[:top], token]))
    unembedding = model.output_head[chosen] * (model.output_norm * forward.scale(residual))
    parts, explained = _parts(model, ids[-1], trace, unembedding), chosen.index(token)
    by_item = model.vocabulary.kind == "histories" and not any(block.down.any() for block in model.blocks)
    return Explanation(
        tuple(map(prompt.label, ids.tolist())),
        prompt.unknown_words,
        tuple(
            Candidate(at, prompt.label(at), float(probabilities[at]), float(logits[at]), 1 + order.index(at))
            for at in chosen
        ),
        parts,
        tuple(_attention(model, trace)),
        _earlier(model, prompt, trace[-1], unembedding) if by_item else (),
        explained,
        (
            *_remembered(prompt, parts, explained),
            *_copied(model, prompt, trace, unembedding[[explained]], token),
        ),
    )
