"""The ct0 recipe: the published CT-0 construction, one call a pass."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from tru_py.core.compiled import Compiled, Score
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.histories import Histories
from tru_py.core.holdback import held_runs, split_links
from tru_py.core.links import Links
from tru_py.core.model import ALIGNMENT, Block, Model, aligned
from tru_py.core.options import Options
from tru_py.core.progress import stage
from tru_py.core.vocabulary import Vocabulary
from tru_py.passes.common.clifford import in_hermitian_form
from tru_py.passes.common.sizing import first_fitting
from tru_py.passes.common.svd import Spine, spine_figures, truncated_svd
from tru_py.passes.ct0.attention import projections, query_and_key, symmetric
from tru_py.passes.ct0.diameter import diameter, walk_lengths
from tru_py.passes.ct0.focus import Focus, focus
from tru_py.passes.ct0.gain import output_gain, score_gain
from tru_py.passes.ct0.ingest import Graph, adjacent_pairs, count_pairs, ingest, within_lines
from tru_py.passes.ct0.mix import TWO_HOP, Mix, mix
from tru_py.passes.ct0.padding import pad
from tru_py.passes.ct0.retrieval import retrieval_anatomy, retrieval_block
from tru_py.passes.ct0.rope import THETA, rope_figures
from tru_py.passes.ct0.scores import graph_scores, stream_scores
from tru_py.passes.ct0.spine import source_side, target_side

WIDTH = 64
DIRECTED = 0.01  # a head is declared directed when the walks that it follows are this far from symmetric
LAYERS = 4
EPSILON = 1e-5
CONTEXT_LENGTH = 2048
HUGE = 250_000  # nodes; past this, the spine that is only scored stops early
HELD_BACK_ITERATIONS = 2


@dataclass(frozen=True)
class Variant:
    """The construction's switches. The defaults are the recipe; `tru eval ct0` ablates them."""

    two_hop: float = TWO_HOP
    directed: bool = True
    score_gain: bool = True
    theta: float = THETA
    long_walks: bool = True


PUBLISHED = Variant()


@dataclass(frozen=True, eq=False)
class Factorised:
    """What the passes up to the spine make of a graph."""

    graph: Graph
    focus: Focus
    mixed: Mix
    spine: Spine
    alone: Model  # the embedding under a tied head, with no attention


def factorise(
    graph: Graph, vocabulary: Vocabulary, width: int, two_hop: float = TWO_HOP, iterations: int | None = None
) -> Factorised:
    """Focus, mix and spine."""
    width = min(width, len(graph.tokens))
    width += width % 2  # RoPE turns pairs; the extra column is zero
    focused = focus(graph.adjacency)
    mixed = mix(graph.adjacency, focused.weights, two_hop)
    spine = truncated_svd(mixed.operator, width, iterations)
    embedding = source_side(spine, mixed, graph, len(vocabulary))
    idle = (Block.idle(width, width),)
    alone = Model(vocabulary, embedding, idle, np.ones(width), None, 1, THETA, EPSILON, CONTEXT_LENGTH)
    return Factorised(graph, focused, mixed, spine, alone)


def stack(made: Factorised, variant: Variant = PUBLISHED) -> Compiled:
    """Attention, retrieval, gain and RoPE on top of a spine, before padding."""
    embedding, links = made.alone.embedding, made.graph.sample()
    span = diameter(made.graph.adjacency)
    lengths = walk_lengths(span if variant.long_walks else 0, LAYERS)
    forms = projections(made.graph, embedding, lengths)
    directed = [bool(np.linalg.norm(form - form.T) > DIRECTED * np.linalg.norm(form)) for form in forms]
    forms = [form if variant.directed else symmetric(form) for form in forms]
    scales = [
        score_gain(form, embedding[links], EPSILON, CONTEXT_LENGTH) if variant.score_gain else 1.0
        for form in forms
    ]
    gain = output_gain(made.spine.values)
    blocks = [retrieval_block(*query_and_key(s * form), gain) for s, form in zip(scales, forms, strict=True)]
    anatomy = retrieval_anatomy(made.alone.width, lengths, directed, gain)
    model = replace(made.alone, blocks=tuple(blocks), rope_theta=variant.theta, anatomy=anatomy)
    figures: dict[str, dict[str, Any]] = {
        "ingest": made.graph.figures(),
        "focus": made.focus.figures(),
        "mix": {"two_hop": variant.two_hop},
        "spine": spine_figures(made.mixed.operator, made.spine),
        "attention": {"diameter": span, "walk_lengths": lengths, "score_gains": scales},
        "gain": {"ratio": float(made.spine.values[0] / made.spine.values[made.spine.rank - 1]), "gain": gain},
        "rope": rope_figures(model, links),
    }
    return Compiled(model, figures)


def _width(vocabulary: Vocabulary, options: Options) -> int:
    """The widest residual that keeps the file within its size. Every tensor is F32."""
    squares = 4 if options.attention == "dot" else 12  # Clifford attention doubles the head and adds W_skew

    def weight_bytes(width: int) -> int:
        return 4 * width * (len(vocabulary) + 1 + LAYERS * (squares * width + 3 * ALIGNMENT + 2))

    widths = range(aligned(min(WIDTH, len(vocabulary))), 0, -ALIGNMENT)
    return first_fitting(widths, weight_bytes, vocabulary, options, WIDTH)


def _stream_scores(corpus: Corpus, pairs: csr_array, width: int) -> tuple[Score, ...]:
    runs = held_runs(corpus)
    for run in runs:  # the pair across the join of two runs is taken once, with the later run
        pairs = pairs - count_pairs(corpus.ids[run.start - 1 : run.stop], pairs.shape[0])
    graph = ingest(within_lines(pairs, corpus))
    if not runs or not len(graph.tokens):
        return ()
    model = stack(factorise(graph, corpus.vocabulary, width)).model
    return stream_scores(model, pairs, [np.asarray(corpus.ids[run]) for run in runs])


def _graph_scores(links: Links, vocabulary: Vocabulary, width: int) -> tuple[Score, ...]:
    rest, held = split_links(links)
    if not len(held):
        return ()
    iterations = HELD_BACK_ITERATIONS if len(vocabulary) > HUGE else None
    made = factorise(ingest(rest.summed()), vocabulary, width, iterations=iterations)
    targets = target_side(made.spine, made.mixed, made.graph, len(vocabulary))
    # A lone source attends to itself, which only lengthens its residual, so the scale of W_Q cannot matter.
    silent = np.zeros((made.alone.width, made.alone.width))
    block = retrieval_block(silent, silent, output_gain(made.spine.values))
    return graph_scores(replace(made.alone, blocks=(block,) * LAYERS), targets, rest, held)


def _compiled(
    pairs: csr_array, vocabulary: Vocabulary, options: Options, scored: Callable[[int], tuple[Score, ...]]
) -> Compiled:
    """`scored` gives the held-back scores at a width."""
    width = _width(vocabulary, options)
    with stage("ingest"):
        graph = ingest(pairs)
    if not len(graph.tokens):
        raise TruError("ct0 links adjacent tokens within a line, and no line of the input holds two")
    with stage("held-back scores"):
        scores = scored(width)
    with stage("spine"):
        made = factorise(graph, vocabulary, width)
    with stage("attention"):
        stacked = stack(made)
    model = pad(stacked.model)
    return Compiled(
        model if options.attention == "dot" else in_hermitian_form(model), stacked.figures, scores
    )


def compile_graph(links: Links, options: Options) -> Compiled:
    vocabulary = links.vocabulary.with_start(False)
    return _compiled(links.summed(), vocabulary, options, partial(_graph_scores, links, vocabulary))


def compile_stream(corpus: Corpus, options: Options) -> Compiled:
    with stage("ingest"):
        pairs = adjacent_pairs(corpus)
    vocabulary = corpus.vocabulary.with_start(False)
    return _compiled(within_lines(pairs, corpus), vocabulary, options, partial(_stream_scores, corpus, pairs))


def compile_histories(histories: Histories, options: Options) -> Compiled:
    return compile_stream(histories.corpus(), options)
