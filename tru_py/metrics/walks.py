"""The next node of walks, each a prompt of its own: its reciprocal rank and its log-probability."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
from scipy.special import logsumexp

from tru_py.core.aliases import Array
from tru_py.core.compiled import Score
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.core.prefixes import Prefixes
from tru_py.core.threads import each, serial_blas
from tru_py.core.vocabulary import END, FIRST_WORD
from tru_py.metrics.ranking import mean_ranks
from tru_py.reference.forward import Forward

FULL, ALONE = "full forward", "embedding alone"
MAX_LOGITS = 2**29  # steps × tokens; past it, only the first walks are scored
MAX_LENGTH = 256  # nodes; a longer walk is cut into several
MAX_LOSS = 700  # nats; past it, exp overflows

Baseline = Callable[[Array, Array], Array]  # the last two nodes of each step to (steps, tokens) logits


def _batches(walks: Sequence[Array], model: Model) -> Iterator[Array]:
    """Walks of one length, as (walks, nodes)."""
    span, tokens = min(model.context_length - 1, MAX_LENGTH), len(model.embedding)
    parts = [walk[at : at + span] for walk in walks for at in range(0, len(walk) - 1, span - 1)]
    affordable = np.searchsorted(np.cumsum([len(part) for part in parts]), MAX_LOGITS // tokens) + 1
    return (batch for _, batch in Prefixes.of(parts[:affordable]).by_length(min(512, 2**22 // tokens)))


def known_steps(walks: Array) -> Array:
    """Which steps along the last axis join two nodes that the model knows."""
    return (walks[..., :-1] >= FIRST_WORD) & (walks[..., 1:] >= FIRST_WORD)


def step_outcomes(
    model: Model, walks: Sequence[Array], baselines: Mapping[str, Baseline]
) -> dict[str, Array]:
    """(2, steps) for the model, for its embedding with no blocks, and for each baseline."""
    forward = Forward(model, np.float32)

    def outcomes(batch: Array) -> Array:
        asked = known_steps(batch)
        residual = forward.residual(model.vocabulary.opened(batch[:, :-1]))[:, 1 - batch.shape[1] :]
        before = np.insert(batch[:, :-2], 0, END, axis=1)[asked]
        last, answers = batch[:, :-1][asked], batch[:, 1:][asked] - FIRST_WORD

        def scored(logits: Array) -> Array:
            nodes = logits[:, FIRST_WORD:]
            own = nodes[np.arange(len(answers)), answers]
            return np.array([1 / mean_ranks(nodes, answers), own - logsumexp(nodes, axis=1)])

        found = [scored(forward.read_out(rows)) for rows in (residual[asked], model.embedding[last])]
        return np.array([*found, *(scored(baseline(before, last)) for baseline in baselines.values())])

    with serial_blas():
        parts = each(outcomes, (batch for batch in _batches(walks, model) if known_steps(batch).any()))
    if not parts:
        raise TruError("the data holds no step between two nodes that the model knows")
    return dict(zip((FULL, ALONE, *baselines), np.concatenate(parts, axis=2), strict=True))


def rescore_walks(model: Model, corpus: Corpus) -> tuple[Score, ...]:
    """MRR and perplexity on a stream of walks, beside the embedding of the last node alone."""
    walks = [walk[:-1] for walk in np.split(corpus.ids, np.flatnonzero(corpus.ids == END) + 1)]
    shuffled = [walks[index] for index in np.random.default_rng(0).permutation(len(walks))]
    outcomes = step_outcomes(model, shuffled, {})
    mrr = {name: float(found[0].mean()) for name, found in outcomes.items()}
    perplexity = {name: float(np.exp(min(-found[1].mean(), MAX_LOSS))) for name, found in outcomes.items()}
    data = f"{outcomes[FULL].shape[1]:,} steps of the given walks"
    return (
        Score("mrr", mrr[FULL], {ALONE: mrr[ALONE]}, data),
        Score("perplexity", perplexity[FULL], {ALONE: perplexity[ALONE]}, data),
    )
