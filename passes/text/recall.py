"""The recall recipe, whose model quotes its source: spec/recall.md."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.anatomy import Neurons
from tru_py.core.compiled import Compiled, Score
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.threads import evenly
from tru_py.metrics.ranking import bootstrap
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.circuit.component import Allotment, Component, Gains
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.common.contexts import Contexts
from tru_py.passes.common.kneser_ney import bigram
from tru_py.passes.common.least_squares import Factors
from tru_py.passes.common.sizing import first_fitting
from tru_py.passes.text.circuit import circuit_of
from tru_py.passes.text.components.identity import Identity
from tru_py.passes.text.components.memory import remember
from tru_py.passes.text.components.offset import OffsetHead
from tru_py.passes.text.counting.followers import count_followers
from tru_py.passes.text.counting.opening import opening_of
from tru_py.passes.text.counting.quotes import Quotes, quotes_of
from tru_py.passes.text.identity import Identities, id_width
from tru_py.passes.text.shape import TextShape, back
from tru_py.passes.text.solving.spine import first_factors, refine
from tru_py.passes.text.solving.tuning import TEXT
from tru_py.reference.forward import Forward
from tru_py.storage.llama import as_stored

MAX_TOKENS = 1_000_000
RANK, CODE_WIDTH = 32, 96  # of the bigram, and of a token's code, which no other's resembles by over a half
STRENGTH = 40.0  # the logit that a sure answer gains; the bigram may have it 20 below another token
HEAD_SIZE, SWEEPS = 64, 3
PROMPT, SCORED = 32, 256  # tokens of each prompt of the score, and the number of prompts


@dataclass(frozen=True, eq=False)
class Quoted(Identities):
    prior: Array
    bigram: Factors
    quotes: Quotes


class Quotation(Component[Quoted, None]):
    """A bigram of low rank, and on top of it a memory for each context that settles its next token."""

    name = "quotation"
    writes = ("prediction",)

    def __init__(self, shape: TextShape) -> None:
        self.neurons, self.reads = shape.memories, list(map(back, range(shape.depth + 1)))

    def lower(self, solution: Quoted, gains: Gains, allotment: Allotment) -> Sequence[Neurons]:
        residual, quotes, tokens = allotment.residual, solution.quotes, len(solution.vocabulary)
        signs = np.random.default_rng(0).choice(np.array([-1, 1], np.float32), (tokens, CODE_WIDTH))
        codes = np.pad(signs / CODE_WIDTH**0.5, ((0, 0), (RANK, 0)))
        first = residual.at("prediction")
        allotment.unembedding[:, residual["prediction"]] = codes
        allotment.unembedding[:, first : first + RANK] = solution.bigram.outputs
        allotment.unembedding[:, residual.at("constant")] = np.log(solution.prior)
        allotment.embedding[:, first : first + RANK] = solution.bigram.states[solution.roles]
        runs, neuron = [], 0
        for spellings, own, replaced in quotes.levels():
            rows = STRENGTH * (codes[own] - codes[replaced] * (replaced >= 0)[:, None])
            runs.append(remember(spellings, rows, solution.ids, neuron, allotment))
            neuron += len(rows)
        return runs


def _circuit(shape: TextShape) -> Circuit:
    return circuit_of([[Identity(), *map(OffsetHead, range(1, shape.depth + 1)), Quotation(shape)]], shape)


def _fitting(corpus: Corpus, quotes: Quotes, options: Options) -> tuple[TextShape, Quotes]:
    """Every context, unless `--size` is stated. The longest then go first."""
    vocabulary = corpus.vocabulary
    shape = TextShape(
        RANK + CODE_WIDTH, 0, HEAD_SIZE, 1, id_width(len(vocabulary)), 0, options.precision != "f32"
    )

    def shape_for(count: int) -> TextShape:
        return replace(shape, depth=max(int(quotes.lengths[:count].max(initial=0)) - 1, 1), memories=count)

    def weight_bytes(count: int) -> float:
        return _circuit(shape_for(count)).weight_bytes(len(vocabulary), options.attention)

    counts = np.linspace(len(quotes.lengths), 0, 200).astype(int).tolist()
    count = counts[0] if options.size is None else first_fitting(counts, weight_bytes, vocabulary, options, 0)
    return shape_for(count), quotes.first(count)


def _score(model: Model, ids: Array, commonest: Array) -> tuple[Score, ...]:
    """How often the likeliest token after a passage of the input is its next one."""
    stops = PROMPT + evenly(max(len(ids) - PROMPT, 0), SCORED)
    if not len(stops):
        return ()
    forward, prompts = (
        Forward(model, np.float32),
        model.vocabulary.opened(ids[stops[:, None] + np.arange(-PROMPT, 0)]),
    )
    last = [forward.residual(prompts[at : at + 8], first=-1)[:, 0] for at in range(0, len(prompts), 8)]
    found = bootstrap(1.0 * (forward.read_out(np.concatenate(last)).argmax(axis=1) == ids[stops]))
    baseline, data = (
        float(np.mean(commonest[ids[stops - 1]] == ids[stops])),
        f"{len(stops)} passages of the input itself",
    )
    return (Score("recall", found.value, {"bigram": baseline}, data, (found.low, found.high)),)


def compile_recall(corpus: Corpus, options: Options) -> Compiled:
    if len(corpus.ids) > MAX_TOKENS:
        raise TruError(
            f"--recipe recall takes up to {MAX_TOKENS:,} tokens, and the input has {len(corpus.ids):,}"
        )
    vocabulary, opening, ids = corpus.vocabulary, opening_of(corpus), np.asarray(corpus.ids)
    with stage("ingest"):
        quotes = quotes_of(np.append(np.int32(opening.token), ids), vocabulary.end)
        shape, quotes = _fitting(corpus, quotes, options)
        alone = Contexts(len(vocabulary), vocabulary.end, np.empty(0, np.int64))
        pairs = count_followers(corpus, [slice(0, len(ids))], alone, opening.token)
    with stage("spine"):
        mixed = bigram(pairs)
        factors = refine(mixed, first_factors(mixed, RANK)[0], SWEEPS, TEXT.ridge)
    with stage("lower"):
        model = as_stored(
            lower(_circuit(shape), Quoted(vocabulary, opening, mixed.prior, factors, quotes), {})
        )
    with stage("scores"):
        scores = _score(model, ids, pairs.argmax(axis=1))
    return Compiled(
        model, {"ingest": {"contexts_by_length": np.bincount(quotes.lengths)[1:]}}, scores, held_back=False
    )
