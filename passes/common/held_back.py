"""The perplexity of a lowered model on held-back text, with its interval, beside a bigram model."""

from collections.abc import Sequence
from dataclasses import astuple

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each
from tru_py.metrics.ranking import bootstrap
from tru_py.passes.common.kneser_ney import bigram
from tru_py.reference.forward import Forward

BLOCK = 64  # neighbouring tokens, which the bootstrap draws together since their losses are alike


def held_back_perplexity(model: Model, pairs: csr_array, prompts: Sequence[Array]) -> Score:
    """On all but the first token of each prompt. `pairs` counts the adjacent tokens that the model saw."""
    forward = Forward(model, np.float32)
    batches = [batch for _, batch in Prefixes.of(prompts).by_length(256)]

    def losses_of(batch: Array) -> Array:
        residual = forward.residual(model.vocabulary.opened(batch[:, :-1]))[:, 1 - batch.shape[1] :]
        return -forward.log_probabilities(residual.reshape(-1, model.width), batch[:, 1:].ravel())

    losses = np.concatenate(each(losses_of, batches))
    previous, following = (
        np.concatenate([ids[part] for ids in prompts]) for part in (slice(-1), slice(1, None))
    )
    baseline = float(np.exp(-np.log(bigram(pairs).probabilities(previous, following)).mean()))
    data = f"{len(losses):,} held-back tokens of the input, by a model of the rest"
    value, low, high = np.exp(astuple(bootstrap(losses, int(np.clip(len(losses) // 2, 1, BLOCK))))).tolist()
    return Score("perplexity", value, {"bigram": baseline}, data, (low, high))
