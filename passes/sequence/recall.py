"""Recall: in a corpus of short statements, a subject and a relation must bring back a stated answer.

Smoothing trusts a context that was seen once or twice less than its parent. That suits prose, but a list of
facts says each thing once. Where the model ranks a false answer first, this pass moves the prompt's own
memory just far enough to put a true one ahead. It is a projection onto half-spaces, with no gradient.
"""

from dataclasses import replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.model import Model
from tru_py.core.threads import pieces
from tru_py.reference.forward import BlockTrace, Forward

STATEMENT = (3, 4)  # tokens in a line that states a fact
MARGIN = 0.5  # nats between the true answer and the best false one
PROJECTIONS = 200
MAX_TOKENS = 1 << 20  # of a corpus, that are searched for statements
MAX_WORK = 2e11  # prompts × weights; past it, the rarest prompts are recalled and the rest left as they are
_BATCH = 256


def statements(corpus: Corpus) -> Array:
    """(count, 3): the first three tokens of each short line. Empty unless most lines are that short."""
    ids = np.asarray(corpus.ids[:MAX_TOKENS])
    breaks = np.flatnonzero(np.isin(ids, [*corpus.line_breaks, corpus.vocabulary.end]))
    lengths = np.diff(breaks, prepend=-1) - 1
    short = np.isin(lengths, STATEMENT)
    if not corpus.line_breaks or 2 * np.count_nonzero(short) <= np.count_nonzero(lengths):
        return np.zeros((0, 3), ids.dtype)
    return ids[(breaks - lengths)[short, None] + np.arange(3)]


def _own_units(trace: list[BlockTrace], model: Model) -> tuple[Array, Array, Array]:
    """For each prompt, the block, number and activation of its last firing memory, or a block of -1.

    Units are ordered by the length of their context, so no other prompt of two tokens shares that one.
    """
    count, limiter = len(trace[0].activations), model.anatomy.units[-1]
    blocks, units, activations = np.full(count, -1), np.zeros(count, int), np.ones(count)
    for index, step in enumerate(trace):
        remembers = (index != limiter.block) | (step.live_units < limiter.start)
        for prompt, live in zip(*np.nonzero((step.activations[:, -1] > 0.5) & remembers), strict=True):
            blocks[prompt], units[prompt] = index, step.live_units[live]
            activations[prompt] = step.activations[prompt, -1, live]
    return blocks, units, activations


def _corrections(logits: Array, true: Array, readers: Array) -> Array:
    """(prompts, rank): small moves that put a true answer first, or zeros where none was found."""
    whitened, strengths, turn = np.linalg.svd(readers, full_matrices=False)
    kept = strengths > 0.02  # a weaker direction would need a weight too large to store beside the others
    whitened = whitened[:, kept]  # here, the shortest move changes the other logits least
    answers = np.where(true, logits, -np.inf).argmax(axis=1)
    moves, active = np.zeros((len(logits), whitened.shape[1]), logits.dtype), np.arange(len(logits))
    for _ in range(PROJECTIONS):
        moved, rows = logits[active] + moves[active] @ whitened.T, np.arange(len(active))
        rivals = np.where(true[active], -np.inf, moved).argmax(axis=1)
        leads = moved[rows, answers[active]] - moved[rows, rivals]
        behind = leads < MARGIN
        active, normals = active[behind], (whitened[answers[active]] - whitened[rivals])[behind]
        if not len(active):
            break
        steps = (2 * MARGIN - leads[behind]) / np.maximum(np.square(normals).sum(axis=1), 1e-4)
        moves[active] += steps[:, None] * normals
    moves[active] = 0
    return moves / strengths[kept] @ turn[kept]


def recall(model: Model, corpus: Corpus) -> tuple[Model, dict[str, int]]:
    """The model with its memories corrected, and the figures for the certificate."""
    stated = statements(corpus)
    if not len(stated):
        return model, {"prompts": 0, "corrected": 0}
    prompts, asked, counts = np.unique(stated[:, :2], axis=0, return_inverse=True, return_counts=True)
    chosen = np.argsort(counts, kind="stable")[: max(1, int(MAX_WORK // model.parameters))]
    forward, span = Forward(model, np.float32), model.anatomy.subspaces["prediction"].span
    readers = model.output_head[:, span] * model.output_norm[span]
    downs, corrected = [block.down.copy() for block in model.blocks], 0
    for piece in pieces(len(chosen), _BATCH):
        batch = np.sort(chosen[piece])
        true, own = np.zeros((len(batch), len(readers)), bool), np.isin(asked, batch)
        true[np.searchsorted(batch, asked[own]), stated[own, 2]] = True
        trace: list[BlockTrace] = []
        residual = forward.residual(model.vocabulary.opened(prompts[batch]), trace=trace)[:, -1]
        blocks, units, activations = _own_units(trace, model)
        moves = _corrections(forward.read_out(residual), true, readers) / forward.scale(residual)
        for prompt in np.flatnonzero((blocks >= 0) & moves.any(axis=1)):
            downs[blocks[prompt]][span, units[prompt]] += moves[prompt] / activations[prompt]
            corrected += 1
    changed = tuple(replace(block, down=down) for block, down in zip(model.blocks, downs, strict=True))
    return replace(model, blocks=changed), {"prompts": len(chosen), "corrected": corrected}
