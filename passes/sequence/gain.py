"""Gain: fitting a few dozen scalars on held-back text, and scoring the result on other tokens of it."""

from dataclasses import dataclass

import numpy as np
import scipy.linalg
import scipy.optimize
from scipy.sparse import csr_array

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.threads import each, evenly
from tru_py.metrics.bigram import held_back_perplexity
from tru_py.passes.sequence.circuit import RETRIEVERS, Circuit, Gains
from tru_py.passes.sequence.trial import Trial, Window, softmax_rows

FITTED = 8192  # positions
SAMPLED = 256  # rival tokens drawn for each window, beside its own
EVALUATIONS = 6
SCORED_LOGITS = 30_000_000
LEAST_MEMORY_GAIN = 0.7  # a fact that is stated once never recurs in held-back text, yet must be kept
ECHO_PRICE = 3.0  # nats for a whole unit of probability
PROSE_ECHOES = 0.07  # the share of tokens that are echoes, up to which the full price holds
PULL = 10.0  # towards the defaults, in nats for a squared unit; it decides when there is little text


@dataclass(frozen=True, eq=False)
class _Contest:
    """A window with the tokens that compete in its sampled softmax."""

    window: Window
    rivals: Array
    offsets: Array  # the log of how many tokens each rival stands for
    answers: Array  # each target's place among the rivals
    echoes: Array  # (queries, rivals): what the fit pays for each unit of probability there


def _contest(window: Window, prior: Array, price: float, seed: int) -> _Contest:
    """Every token of the window competes, since retrieval lifts just those. The others are sampled."""
    own = np.union1d(window.ids, window.targets)
    chances = prior.astype(np.float64) ** 0.7
    chances[own] = 0
    chances = np.minimum(chances * SAMPLED / max(chances.sum(), 1e-30), 1)
    ticks = np.floor(np.cumsum(chances) + np.random.default_rng(seed).random())
    drawn = np.flatnonzero(np.diff(ticks, prepend=0))
    offsets = np.concatenate([np.zeros(len(own)), -np.log(chances[drawn])], dtype=np.float32)
    echoes = np.zeros((len(window.queries), len(offsets)), np.float32)
    echoes[window.echoes[0], np.searchsorted(own, window.echoes[1])] = price
    return _Contest(
        window, np.concatenate([own, drawn]), offsets, np.searchsorted(own, window.targets), echoes
    )


def _echo_price(windows: list[Window]) -> float:
    """Sampling favours likely tokens, so gains that fit real text best make a model copy itself in loops.

    The fit therefore pays for predicting echoes, but less in text that is itself full of them.
    """
    echoed = sum(len(np.unique(w.echoes[0][w.echoes[1] == w.targets[w.echoes[0]]])) for w in windows)
    share = echoed / sum(len(window.targets) for window in windows)
    return ECHO_PRICE * min(PROSE_ECHOES / max(share, 1e-9), 1) ** 2


def _losses(circuit: Circuit, contest: _Contest, gains: Gains, lengths: list[Array]) -> tuple[Array, Array]:
    """Each query's loss, and (queries, gains): its slope in each gain."""
    window, rivals = contest.window, contest.rivals
    sources = circuit.copying.codes[window.ids] * lengths[0][window.ids]
    targets = circuit.copying.codes[rivals] * lengths[1][rivals]
    outputs, prior_terms = circuit.factors.outputs[rivals], circuit.prior_terms[rivals]
    attention = window.attention(gains)
    shares = np.tensordot(gains["copy"], attention, 1)
    copied = shares @ sources
    limited = copied.clip(-circuit.limit, circuit.limit)
    lifts = limited @ targets.T
    errors = window.prediction(gains) @ outputs.T + lifts
    errors += prior_terms @ gains["prior"] + contest.offsets
    answers = np.arange(len(errors)), contest.answers
    losses = -errors[answers] + softmax_rows(errors)
    paid = np.einsum("qr,qr->q", errors, contest.echoes)
    errors *= contest.echoes + (1 - paid)[:, None]
    errors[answers] -= 1

    by_position = (errors @ targets) * (copied == limited) @ sources.T
    by_retriever = [np.einsum("qp,qp->q", weights, by_position) for weights in attention]
    slopes = [
        np.einsum("tqr,qr->qt", window.terms, errors @ outputs),
        errors @ prior_terms,
        shares * by_position @ circuit.length_slopes(gains, "source", window.ids),
        errors * lifts @ circuit.length_slopes(gains, "target", rivals),
        np.column_stack(by_retriever),
    ]
    for index in range(len(RETRIEVERS)):
        by_score = attention[index] * (by_position - by_retriever[index][:, None]) * gains["copy"][index]
        slopes += [by_score @ window.keys, np.einsum("gqp,qp->qg", window.pairs[index], by_score)]
    return losses + paid, np.hstack(slopes)


def _windows(trial: Trial, parity: int, most: int, short_too: bool) -> list[Window]:
    """Windows on about `most` of one half of the positions, read whole or as short prompts."""
    every, prompts = trial.circuit.opening.restart_every, [p for p in trial.prompts if len(p) > parity + 1]
    readings = [(ids, every == 1) for ids in prompts]
    if short_too and every > 1:
        readings += [(ids, True) for ids in prompts[::every]]

    def window(reading: tuple[Array, bool]) -> Window:
        # By the parity of a position's bits, which no line length can keep in step with.
        queries = np.flatnonzero(np.bitwise_count(np.arange(len(reading[0]) - 1)) % 2 == parity)
        return trial.window(reading[0], queries[evenly(len(queries), -(-most // len(readings)))], reading[1])

    return each(window, readings)


def _pulls() -> Array:
    """The cache's matches stay put. It shuns the last two tokens, or they could run on for ever."""
    pulls = Gains.of(PULL / np.maximum(np.abs(Gains().vector()), 1) ** 2)
    pulls.groups["cache pair"][:2] = [1e8, 1e8]
    return pulls.vector()


def fit_gains(trial: Trial) -> Gains:
    """L-BFGS on half of the positions, in coordinates where the slopes at the defaults are white."""
    circuit, defaults = trial.circuit, Gains().vector()
    windows = _windows(trial, 0, FITTED, short_too=True)
    price = _echo_price(windows)
    contests = [_contest(window, circuit.prior, price, seed) for seed, window in enumerate(windows)]
    pulls = _pulls()

    def measure(vector: Array) -> tuple[float, Array]:
        gains = Gains.of(vector)
        lengths = [circuit.code_lengths(gains, side) for side in ("source", "target")]
        losses, slopes = zip(*each(lambda one: _losses(circuit, one, gains, lengths), contests), strict=True)
        return np.concatenate(losses).sum(dtype=float), np.concatenate(slopes, dtype=float)

    first = measure(defaults)
    curvature = scipy.linalg.cholesky(first[1].T @ first[1] + np.diag(pulls))
    # L-BFGS makes its first step a unit one, so the unit is the length of Newton's step.
    steps = np.linalg.inv(curvature)
    steps *= np.linalg.norm(first[1].sum(axis=0) @ steps) + 1e-6

    def objective(point: Array) -> tuple[float, Array]:
        moved = steps @ point
        loss, slopes = measure(defaults + moved) if point.any() else first
        return loss + pulls @ moved**2 / 2, (slopes.sum(axis=0) + pulls * moved) @ steps

    limits = {"maxfun": EVALUATIONS, "maxiter": EVALUATIONS}
    best = scipy.optimize.minimize(objective, 0 * defaults, jac=True, method="L-BFGS-B", options=limits).x
    gains = Gains.of(np.round(defaults + steps @ best, 4))
    gains.groups["states"][1] = max(gains.groups["states"][1], LEAST_MEMORY_GAIN)
    return gains


def held_back_scores(trial: Trial, gains: Gains, pairs: csr_array) -> tuple[Score, ...]:
    """Perplexity at the positions that the fit has not seen, beside a bigram model of `pairs`."""
    windows = _windows(trial, 1, max(SCORED_LOGITS // len(trial.circuit.prior), 256), short_too=False)
    if not windows:
        return ()

    def losses(window: Window) -> Array:
        logits = trial.logits(window, gains)
        return -logits[np.arange(len(logits)), window.targets] + softmax_rows(logits)

    previous = trial.circuit.roles[np.concatenate([window.ids[window.queries] for window in windows])]
    following = np.concatenate([window.targets for window in windows])
    loss = np.concatenate(each(losses, windows)).mean(dtype=float)
    return (held_back_perplexity(loss, pairs, previous, following),)
