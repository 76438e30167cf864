"""What a model predicts after a prompt of one token."""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, pieces
from tru_py.reference.forward import Forward

Result = TypeVar("Result")

_LOGITS = 2**21  # at a time


def after_each(forward: Forward, tokens: Array, measure: Callable[[slice, Array], Result]) -> list[Result]:
    """`measure` of each piece of `tokens`, given the (piece, vocabulary) probabilities that follow them."""

    def run(piece: slice) -> Result:
        prompts = forward.model.vocabulary.opened(tokens[piece, None])
        logits = forward.read_out(forward.residual(prompts, first=-1)[:, 0])
        logits -= logits.max(axis=1, keepdims=True)
        np.exp(np.maximum(logits, -60, out=logits), out=logits)
        return measure(piece, np.divide(logits, logits.sum(axis=1, keepdims=True), out=logits))

    return each(run, pieces(len(tokens), int(np.clip(_LOGITS // len(forward.model.embedding), 1, 256))))
