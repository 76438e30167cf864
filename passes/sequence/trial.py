"""A circuit's predictions on held-back text, as terms that the gains only have to weigh."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.attention import FADE, LATEST_SHARE, OFFSETS
from tru_py.passes.sequence.circuit import FADE_RATE, MATCH_SCORE, RETRIEVERS, Circuit, Gains
from tru_py.passes.sequence.stream import behind, since

ECHO_RANGE = 128  # tokens
_HIDDEN = np.float32(-1e4)


def softmax_rows(scores: Array) -> Array:
    """Turn scores into probabilities in place, and return each row's log-normaliser."""
    top = scores.max(axis=1, keepdims=True)
    scores -= top
    np.exp(np.maximum(scores, -60, out=scores), out=scores)  # subnormal numbers would be slow
    totals = scores.sum(axis=1, keepdims=True)
    scores /= totals
    return (top + np.log(totals))[:, 0]


@dataclass(frozen=True, eq=False)
class Window:
    """One prompt, and the positions of it that are asked for their next token."""

    ids: Array  # (positions,)
    queries: Array  # positions
    targets: Array  # the token after each
    terms: Array  # (state and context gains, queries, rank)
    keys: Array  # (positions, traits + 1)
    pairs: list[Array]  # (pair gains, queries, positions) for each retriever
    hidden: Array  # (queries, positions): 0 where a query may look
    echoes: tuple[Array, Array]  # (query, token) wherever that token would repeat three recent ones

    def prediction(self, gains: Gains) -> Array:
        return np.tensordot(np.concatenate([gains["states"], gains["context"]]), self.terms, 1)

    def attention(self, gains: Gains) -> list[Array]:
        """(queries, positions) for each retriever."""
        found = []
        for name, pairs in zip(RETRIEVERS, self.pairs, strict=True):
            scores = np.tensordot(gains[f"{name} pair"], pairs, 1)
            scores += self.hidden
            scores += self.keys @ gains[f"{name} key"]
            softmax_rows(scores)
            found.append(scores)
        return found


class Trial:
    """Makes windows for a circuit, and gives their logits as the lowered model would."""

    def __init__(self, circuit: Circuit, runs: Sequence[Array]) -> None:
        self.circuit = circuit
        self.prompts = [circuit.vocabulary.opened(run[None])[0] for run in runs]
        features = circuit.features(Gains())
        compressed = circuit.compressed(features)
        self._tables = [compressed.table(index, features) for index in range(OFFSETS + 1)]
        self._totals = circuit.contexts.accumulate(circuit.factors.states)

    def _matches(self, retriever: str, recent: Array, queries: Array) -> Iterator[Array]:
        plan = self.circuit.plan
        for (asked, found), width in zip(
            RETRIEVERS[retriever], rope.match_widths(plan.head_size), strict=True
        ):
            codes = self.circuit.identities[:, :width]
            score = MATCH_SCORE / width if found <= plan.depth else 0
            yield score * codes[recent[queries, asked]] @ codes[recent[:, found]].T

    def window(self, ids: Array, queries: Array, restarted: bool = False) -> Window:
        """With `restarted`, each line or document of `ids` is a prompt of its own."""
        circuit, targets = self.circuit, ids[queries + 1]
        ids, boundary = (circuit.opening.restarted(ids), circuit.opening.start) if restarted else (ids, -1)
        starts, positions = circuit.starts[ids], np.arange(len(ids))
        distances = queries[:, None] - positions
        reach = since(ids, boundary)[queries]
        within = (distances >= 0) & (distances <= reach[:, None])
        roles, earlier = circuit.roles[ids], behind(ids, boundary, OFFSETS)
        states = circuit.contexts.match(roles)[queries]
        for back in range(circuit.plan.depth - 1, -1, -1):  # a state cannot reach past a start token
            longer = (states >= circuit.contexts.first_of(back + 2)) & (reach <= back)
            states = np.where(longer, circuit.contexts.parents[states], states)
        faded = rope.faded(np.arange(-len(ids), len(ids)))[distances + len(ids)]

        fading = np.where(
            within, -FADE * faded - np.log1p(-np.exp(-FADE), dtype=np.float32) * starts, _HIDDEN
        )
        softmax_rows(fading)
        own = self._totals[roles[queries]]
        terms = [own, self._totals[states] - own, circuit.tables.states[states]]
        terms += [self._tables[offset][earlier[queries, offset]] for offset in range(OFFSETS)]
        terms.append(fading @ self._tables[OFFSETS][ids] / np.float32(LATEST_SHARE))

        recent = np.column_stack([ids, earlier])
        fades = -FADE_RATE * faded * (1 - starts)
        pairs = [np.stack([*self._matches(name, recent, queries), fades]) for name in RETRIEVERS]
        keys = np.column_stack([circuit.copying.traits[ids] * (1 - starts[:, None]), starts])
        hidden = np.where(within, np.float32(0), _HIDDEN)
        same = (recent[queries, :1] == recent[:, 1]) & (recent[queries, 1:2] == recent[:, 2])
        asked, found = np.nonzero(same & within & (distances < ECHO_RANGE))
        return Window(ids, queries, targets, np.stack(terms), keys, pairs, hidden, (asked, ids[found]))

    def logits(self, window: Window, gains: Gains) -> Array:
        """(queries, tokens)"""
        circuit = self.circuit
        codes, ids = circuit.copying.codes, window.ids
        shares = np.tensordot(gains["copy"], window.attention(gains), 1)
        copied = shares @ (codes[ids] * circuit.code_lengths(gains, "source")[ids])
        logits = copied.clip(-circuit.limit, circuit.limit) @ codes.T
        logits *= circuit.code_lengths(gains, "target").T
        logits += window.prediction(gains) @ circuit.factors.outputs.T
        logits += circuit.prior_terms @ gains["prior"]
        return logits
