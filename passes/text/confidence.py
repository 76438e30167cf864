"""Capping false confidence: a high probability for a token that never followed a frequent one.

A least-squares fit hardly feels one unseen cell that rises, while the softmax gives that cell everything.
This pass finds what is left of such cells in the stored weights, and lowers each through the embedding.
"""

from dataclasses import replace

import numpy as np
from scipy.sparse import csr_array
from scipy.special import logit

from tru_py.core.aliases import Array
from tru_py.core.followers import FREQUENT, MAX_FREQUENT, MOST_UNSEEN, Followers
from tru_py.core.model import Model
from tru_py.metrics.confidence import after_each
from tru_py.reference.forward import Forward

CAP = MOST_UNSEEN / 2  # which leaves room for the embedding's rounding, and for coarser copies of the file
AIM = CAP / 2
MAX_CAPPED = 16_384  # tokens, the commonest first
ROUNDS = 40  # at most; each lowers one cell of every token that still has one
LIKELIEST, COMMONEST = 4, 3  # followers in a record; no more than four can pass MOST_UNSEEN


def _record(token: int, followers: Array, counts: Array, probabilities: Array) -> Followers:
    ranked = [np.argsort(-values, kind="stable") for values in (probabilities[followers], counts)]
    kept = np.union1d(ranked[0][:LIKELIEST], ranked[1][:COMMONEST])
    return Followers(token, int(counts.sum()), {int(followers[at]): int(counts[at]) for at in kept})


def capped(model: Model, pairs: csr_array, subspaces: slice) -> tuple[Model, tuple[Followers, ...]]:
    """A stored model, changed in these coordinates of the embedding, and each frequent token's record.

    `pairs` holds (tokens, tokens) counts of adjacent tokens.
    """
    uses = pairs.sum(axis=1)
    tokens = np.argsort(-uses, kind="stable")[: min(MAX_CAPPED, np.count_nonzero(uses >= FREQUENT))]
    recorded = np.sort(tokens[:MAX_FREQUENT]).tolist()
    model, records = replace(model, embedding=model.embedding.copy()), {}
    forward, head = Forward(model, np.float32), model.output_head[:, subspaces]
    reading = model.output_norm[subspaces] * forward.scale(model.embedding[0])

    def lower_worst(piece: slice, probabilities: Array) -> Array:
        own, rows = tokens[piece], pairs[tokens[piece]]
        unseen = probabilities.copy()
        unseen[rows.nonzero()] = 0
        worst, high = unseen.argmax(axis=1), unseen.max(axis=1) > CAP
        for at in np.flatnonzero(high).tolist():
            seen = slice(rows.indptr[at], rows.indptr[at + 1])
            # Away from the cell and towards the true followers, so that no other unseen cell takes its place.
            direction = (
                rows.data[seen] @ head[rows.indices[seen]] / uses[own[at]] - head[worst[at]]
            ) * reading
            excess = logit(min(unseen[at, worst[at]], 0.999)) - logit(AIM)
            model.embedding[own[at], subspaces] += excess * direction / max(direction @ direction, 1e-12)
        for at, token in enumerate(own.tolist()):
            seen = slice(rows.indptr[at], rows.indptr[at + 1])
            records[token] = _record(token, rows.indices[seen], rows.data[seen], probabilities[at])
        return own[high]

    for _ in range(ROUNDS):
        if not len(tokens):
            break
        tokens = np.concatenate(after_each(forward, tokens, lower_worst))
    return model, tuple(records[token] for token in recorded)
