"""Attention: what earlier tokens add to a state's prediction, by one ridge regression.

Adding h to the prediction at a position gains about h·g − ½(h·g)²/(1 − p) nats, where p is the state's
probability of the next token and g = O[next] − E[O | state]. So the tables that sum to h are the weighted
least-squares solution of h·g = 1 − p over all positions.
"""

from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.threads import each, kernel, pieces, product
from tru_py.passes.common.sparse import sparse_product
from tru_py.passes.sequence.contexts import Contexts
from tru_py.passes.sequence.mix import Mix
from tru_py.passes.sequence.opening import Opening
from tru_py.passes.sequence.spine import covariance
from tru_py.passes.sequence.stream import behind

OFFSETS = 3
FADE = 0.2  # the window's weights fall by e^-FADE a token
LATEST_SHARE = -np.expm1(-FADE)  # of the window's whole weight, on its latest token
RIDGES = (2.5, 3.5, 6.0, 10.0)  # the offsets' tables, then the window's
STATE_RIDGE = 2.0
DOUBT = 0.005  # each use of a row adds this share of its ridge, spread over the rank
_RUN = 512  # positions whose g stays in the CPU's cache; a window does not cross their edges
_PIECES = 2


@dataclass(frozen=True, eq=False)
class Tables:
    tokens: Array  # (tokens, OFFSETS + 1, rank): by offset, then for the window's weighted sum
    states: Array  # (states, rank): takes back what a state already knew of the tokens behind it


@kernel
def _gradient(
    ids: Array, following: Array, earlier: Array, states: Array, keeps: Array, weights: Array,
    outputs: Array, means: Array, tables: Array, target: float, squared: bool, total: Array,
) -> None:  # fmt: skip
    """Add Σ (weight·h·g − target)·g to the rows of `total` that a position uses, or Σ weight·g² if `squared`.

    Row 4t + j holds token t's table j, and the states' rows follow. `keeps` is the window's fading factor.
    """
    rank, first_state = outputs.shape[1], 4 * len(outputs)
    pushes, window = np.empty((_RUN, rank), np.float32), np.zeros(rank, np.float32)
    for start in range(0, len(states), _RUN):
        stop = min(start + _RUN, len(states))
        for at in range(start, stop):
            token, state = following[at], states[at]
            for j in range(rank):
                pushes[at - start, j] = outputs[token, j] - means[state, j]
        for at in range(start, start if squared else stop):
            one, two, three = 4 * earlier[at, 0], 4 * earlier[at, 1] + 1, 4 * earlier[at, 2] + 2
            latest, state = 4 * ids[at] + 3, first_state + states[at]
            keep, miss = keeps[at] * np.float32(at > start), np.float32(0)
            for j in range(rank):
                window[j] = keep * window[j] + tables[latest, j]
            for j in range(rank):
                rows = tables[one, j] + tables[two, j] + tables[three, j] + tables[state, j]
                miss += (rows + window[j]) * pushes[at - start, j]
            miss = np.float32(weights[at] * miss - target)
            for j in range(rank):
                pushes[at - start, j] *= miss
        keep = np.float32(0)
        for at in range(stop - 1, start - 1, -1):
            if squared:
                for j in range(rank):
                    pushes[at - start, j] *= weights[at] * pushes[at - start, j]
            latest = 4 * ids[at] + 3
            for j in range(rank):
                window[j] = keep * window[j] + pushes[at - start, j]
            for j in range(rank):
                total[latest, j] += window[j]
            keep = keeps[at] * keeps[at] if squared else keeps[at]
            for use in range(4):
                row = 4 * earlier[at, use] + use if use < 3 else first_state + states[at]
                for j in range(rank):
                    total[row, j] += pushes[at - start, j]


def _expected_outputs(mixed: Mix, outputs: Array) -> Array:
    """E[O | state] under the smoothed counts."""
    contexts, own = mixed.contexts, sparse_product(mixed.discounted, outputs)
    own[: contexts.tokens] += np.outer(mixed.backoffs[: contexts.tokens], mixed.prior @ outputs)
    return contexts.accumulate(own, mixed.backoffs)


def _basis(outputs: Array, prior: Array) -> Array:
    """A basis in which O is uncorrelated and half whitened under the prior, with a total variance of 1."""
    variances, directions = np.linalg.eigh(covariance(outputs, prior))
    spreads = np.sqrt(variances)
    return (directions / np.sqrt(spreads * spreads.sum())).astype(np.float32)


def _ridges(ids: Array, states: Array, contexts: Contexts, rank: int) -> Array:
    """(rows, 1). Text that never surprises has g near 0, and without DOUBT its h would grow without bound."""
    uses = np.bincount(ids, minlength=contexts.tokens), np.bincount(states, minlength=len(contexts))
    by_token = np.outer(1 + DOUBT / rank * uses[0], RIDGES).ravel()
    return np.concatenate([by_token, STATE_RIDGE * (1 + DOUBT / rank * uses[1])], dtype=np.float32)[:, None]


def solve_tables(
    ids: Array,
    opening: Opening,
    mixed: Mix,
    outputs: Array,
    steps: int,
    start: Tables | None = None,
) -> Tables:
    """`steps` of preconditioned conjugate gradients on the positions of `ids`, from `start` or from zero."""
    contexts = mixed.contexts
    states, means = contexts.match(ids)[:-1], _expected_outputs(mixed, outputs)
    basis = _basis(outputs, mixed.prior)
    outputs, means = product(outputs, basis), product(means, basis)
    following = ids[1:]
    chances = each(lambda at: mixed.probabilities(states[at], following[at]), pieces(len(states), 1 << 18))
    weights = 1 / np.maximum(1 - np.concatenate(chances), np.float32(1e-3))
    ids = np.where(np.arange(len(ids)) // _RUN % opening.restart_every == 0, opening.restarted(ids), ids)
    earlier = behind(ids, opening.start, OFFSETS)
    keeps = np.where(ids == opening.start, 0, np.exp(-FADE)).astype(np.float32)
    ridges = _ridges(ids, states, contexts, len(basis))
    parts = pieces(len(states), max(-(-len(states) // _PIECES), 1 << 16))

    def gradient(tables: Array, target: float, squared: bool = False) -> Array:
        def over(part: slice) -> Array:
            total = ridges * tables if part.start == 0 else np.zeros_like(tables)
            views = ids[part], following[part], earlier[part], states[part], keeps[part], weights[part]
            _gradient(*views, outputs, means, tables, target, squared, total)
            return total

        first, *others = each(over, parts)
        for other in others:
            first += other
        return first

    solution = np.zeros((len(ridges), len(basis)), np.float32)
    scaling = 1 / gradient(solution + 1, 0.0, squared=True)
    if start is not None:
        stacked = np.concatenate([start.tokens.reshape(-1, len(basis)), start.states])
        solution = product(stacked, np.linalg.inv(basis).T)
    residual = -gradient(solution, 1.0)
    direction, previous = np.zeros_like(solution), np.inf
    for _ in range(steps):
        scaled = residual * scaling
        if (size := float(np.vdot(scaled, residual))) < 1e-12:
            break
        direction *= size / previous
        direction += scaled
        image = gradient(direction, 0.0)
        step, previous = size / float(np.vdot(direction, image)), size
        solution += np.multiply(direction, step, out=scaled)
        residual -= np.multiply(image, step, out=image)
    by_token, by_state = np.split(product(solution, basis.T), [4 * contexts.tokens])
    return Tables(by_token.reshape(contexts.tokens, OFFSETS + 1, -1), by_state)
