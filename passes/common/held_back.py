"""The perplexity of a lowered model on held-back text, with its interval, beside a bigram model."""

from collections.abc import Sequence

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.model import Model
from tru_py.core.threads import each, pieces
from tru_py.passes.common.kneser_ney import bigram
from tru_py.passes.common.softmax import softmax_rows
from tru_py.reference.forward import Forward

BLOCK = 64  # neighbouring tokens, which the bootstrap draws together since their losses are alike
RESAMPLES = 1000
_LOGITS = 2**21  # at a time


def _interval(losses: Array) -> tuple[float, float]:
    """The 95% interval of the perplexity."""
    blocks = np.array(
        [(part.sum(), len(part)) for part in np.array_split(losses, max(len(losses) // BLOCK, 2))]
    )
    totals = blocks[np.random.default_rng(0).integers(len(blocks), size=(RESAMPLES, len(blocks)))].sum(axis=1)
    low, high = np.exp(np.quantile(totals[:, 0] / np.maximum(totals[:, 1], 1), [0.025, 0.975]))
    return float(low), float(high)


def held_back_perplexity(model: Model, pairs: csr_array, prompts: Sequence[Array]) -> Score:
    """On all but the first token of each prompt. `pairs` counts the adjacent tokens that the model saw."""
    forward = Forward(model, np.float32)
    by_length: dict[int, list[Array]] = {}
    for prompt in prompts:
        by_length.setdefault(len(prompt), []).append(prompt)
    batches = [
        np.array(same[part]) for n, same in by_length.items() for part in pieces(len(same), -(-256 // n))
    ]

    def losses_of(batch: Array) -> Array:
        residual = forward.residual(model.vocabulary.opened(batch[:, :-1]))[:, 1 - batch.shape[1] :]
        residual, targets, found = residual.reshape(-1, model.width), batch[:, 1:].ravel(), []
        for piece in pieces(len(targets), max(1, _LOGITS // len(model.embedding))):
            logits = forward.read_out(residual[piece])
            own = logits[np.arange(len(logits)), targets[piece]]
            found.append(softmax_rows(logits) - own)
        return np.concatenate(found, dtype=float)

    losses = np.concatenate(each(losses_of, batches))
    previous, following = (
        np.concatenate([ids[part] for ids in prompts]) for part in (slice(-1), slice(1, None))
    )
    baseline = float(np.exp(-np.log(bigram(pairs).probabilities(previous, following)).mean()))
    data = f"{len(losses):,} held-back tokens of the input, by a model of the rest"
    return Score("perplexity", float(np.exp(losses.mean())), {"bigram": baseline}, data, _interval(losses))
