"""A model's scores on walks that the user gives, each walk as a prompt of its own."""

from itertools import groupby

import numpy as np
from scipy.special import log_softmax

from tru_py.aliases import Array
from tru_py.compiled import Score
from tru_py.errors import TruError
from tru_py.evaluation.ranking import mean_ranks, mrr
from tru_py.model import Model
from tru_py.reference.forward import Forward
from tru_py.threads import pieces
from tru_py.tokenizing.words import END, FIRST_WORD

MAX_STEPS = 20_000  # past it, an even sample of the walks is scored
MAX_LENGTH = 256  # nodes of one walk


def _judged(logits: Array, answers: Array) -> Array:
    """(2, steps): each answer's rank and log-probability among the nodes."""
    nodes, answers = logits[:, FIRST_WORD:], answers - FIRST_WORD
    return np.array([mean_ranks(nodes, answers), log_softmax(nodes, 1)[np.arange(len(nodes)), answers]])


def rescore_walks(model: Model, ids: Array) -> tuple[Score, ...]:
    """MRR and perplexity of the steps between known nodes, beside the embedding of the last node alone."""
    walks = [
        walk[:-1][:MAX_LENGTH] for walk in np.split(ids, np.flatnonzero(ids == END) + 1) if len(walk) > 2
    ]
    forward, full, alone = Forward(model), [], []
    for length, same in groupby(sorted(walks[:: 1 + len(ids) // MAX_STEPS], key=len), len):
        group = np.array(list(same))
        for piece in pieces(len(group), max(1, min(512, 2**22 // len(model.embedding)) // length)):
            prompts, answers = group[piece, :-1], group[piece, 1:]
            if (asked := (prompts >= FIRST_WORD) & (answers >= FIRST_WORD)).any():
                residual = forward.residual(model.vocabulary.opened(prompts))[:, 1 - length :]
                full.append(_judged(forward.read_out(residual[asked]), answers[asked]))
                alone.append(_judged(forward.read_out(model.embedding[prompts[asked]]), answers[asked]))
    if not full:
        raise TruError("the data holds no step between two nodes that the model knows")
    own, rival = np.hstack(full), np.hstack(alone)
    data = f"{own.shape[1]:,} steps of the given walks"
    perplexities = [float(np.exp(min(-found[1].mean(), 700))) for found in (own, rival)]
    return (
        Score("mrr", mrr(own[0]), {"embedding alone": mrr(rival[0])}, data),
        Score("perplexity", perplexities[0], {"embedding alone": perplexities[1]}, data),
    )
