"""Steering memories: moving the row of each until a chosen token is its likeliest follower."""

import numpy as np
from scipy.special import logit

from tru_py.core.aliases import Array
from tru_py.core.threads import each
from tru_py.passes.common.softmax import softmax_rows
from tru_py.passes.sequence.circuit import Circuit
from tru_py.passes.sequence.components.base import Gains
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.solution import Solution
from tru_py.passes.sequence.spine import covariance

ENOUGH = 0.55  # an answer with this probability is left as it is
ROUNDS = 12  # at most
_WINDOW = 256  # positions


def steer(
    circuit: Circuit, solution: Solution, gains: Gains, ids: Array, asked: Array, answers: Array, aim: float
) -> None:
    """Bring each answer to the probability `aim`, in place. The sorted positions `asked` differ in state."""
    outputs, predictions = solution.outputs, solution.regression.predictions.copy()
    spread = covariance(outputs, np.full(len(outputs), 1 / len(outputs))).astype(np.float32)
    whitened = outputs @ np.linalg.inv(spread)
    solution.compressed  # noqa: B018  (once, before the threads ask for it)

    def settle(group: Array) -> None:
        first = max(asked[group[0]] - circuit.shape.depth - _WINDOW // 4, 0)
        prompt = Prompt(solution, ids[first : asked[group[-1]] + 1], asked[group] - first)
        vectors: dict[int, tuple[Array, Array]] = {}
        for term in circuit.terms(prompt, gains):
            before = vectors.get(id(term.table), (0, 0))[0]
            vectors[id(term.table)] = before + gains[term.gain] * term.vectors, term.table
        left, right = (np.hstack(side, dtype=np.float32) for side in zip(*vectors.values(), strict=True))
        logits, states, wanted = left @ right.T, prompt.states, answers[group]
        for _ in range(ROUNDS):
            rivals, rows = logits.copy(), np.arange(len(states))
            rivals[rows, wanted] = -np.inf
            odds = logits[rows, wanted] - softmax_rows(rivals)
            if not (low := odds < logit(ENOUGH)).any():
                return
            logits, states, wanted, rivals = logits[low], states[low], wanted[low], rivals[low]
            direction = whitened[wanted] - rivals @ whitened
            slopes = np.sum(direction @ spread * direction, axis=1)
            direction *= ((logit(aim) - odds[low]) / np.maximum(slopes, 1))[:, None]
            logits += direction @ outputs.T
            predictions[states] += direction / gains["memory"]
        # The output head cannot single these answers out, and their rows have only grown.
        lost = states[logits.argmax(axis=1) != wanted]
        predictions[lost] = solution.regression.predictions[lost]

    groups = np.split(np.arange(len(asked)), np.flatnonzero(np.diff(asked // _WINDOW)) + 1)
    each(settle, [group for group in groups if len(group)])
    solution.regression.predictions[:] = predictions
