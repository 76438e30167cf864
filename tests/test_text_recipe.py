from collections import Counter
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from models import bare_vocabulary
from prose import prose, read, saved
from scipy.special import log_softmax

import tru_py
from tru_py.core.corpus import Corpus
from tru_py.core.holdback import held_runs, split_corpus
from tru_py.core.options import Options
from tru_py.passes.circuit.lowering import lower
from tru_py.passes.common.kneser_ney import kneser_ney
from tru_py.passes.text import recipe
from tru_py.passes.text.circuit import text_circuit
from tru_py.passes.text.counting import followers as ingest
from tru_py.passes.text.counting.selection import choose_contexts
from tru_py.passes.text.counting.stream import around
from tru_py.passes.text.held_back import held_spans
from tru_py.passes.text.plan import plan
from tru_py.passes.text.solving import tables as solving
from tru_py.passes.text.solving.spine import first_factors, refine
from tru_py.passes.text.solving.tuning import TEXT
from tru_py.reference.forward import Forward

END = 1
STREAMS = st.lists(st.integers(END, 7), min_size=1, max_size=300).map(lambda ids: np.array(ids, np.int32))


def counted(ids, most=40):
    corpus = Corpus(bare_vocabulary(8), ids)
    contexts = choose_contexts(np.append(np.int32(END), ids), 8, END, 3, most)
    return contexts, ingest.count_followers(corpus, [slice(0, len(ids))], contexts, END)


@pytest.fixture(scope="module")
def corpus(tmp_path_factory):
    return read(saved(tmp_path_factory.mktemp("recipe") / "stories.txt", prose(500))).data


@given(STREAMS, st.integers(16, 80))
def test_shards_count_each_token_under_its_longest_context(ids, shard):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ingest, "SHARD", shard)
        contexts, followers = counted(ids)
    spelled = [tuple(row) for level in contexts.spellings() for row in level.tolist()]
    stream, expected = [END, *ids.tolist()], Counter()
    for at, token in enumerate(stream[1:]):
        recent = tuple(stream[at::-1][:4])
        expected[max((s for s in spelled if recent[: len(s)] == s), key=len), token] += 1
    assert all(END not in state[:-1] for state in spelled)
    assert {(spelled[c], w): n for (c, w), n in followers.todok().items()} == expected


@given(STREAMS)
def test_every_state_is_a_distribution_and_the_ratios_rebuild_it(ids):
    contexts, followers = counted(ids)
    mixed = kneser_ney(followers, contexts)
    smoothed = mixed.distributions(np.arange(len(contexts)))
    np.testing.assert_allclose(smoothed.sum(axis=1), 1, atol=1e-5)
    logits = np.log(mixed.prior) + contexts.accumulate(mixed.ratios.toarray())
    np.testing.assert_allclose(log_softmax(logits, axis=1), np.log(smoothed), atol=1e-4)


def test_least_squares_fit_seen_cells_better_than_the_svd(corpus):
    ids, tokens, end = np.asarray(corpus.ids), len(corpus.vocabulary), corpus.vocabulary.end
    contexts = choose_contexts(ids, tokens, end, 2, 500)
    mixed = kneser_ney(ingest.count_followers(corpus, [slice(0, len(ids))], contexts, end), contexts)

    def loss(factors):
        logits = np.log(mixed.prior) + contexts.accumulate(factors.states) @ factors.outputs.T
        return -log_softmax(logits, axis=1)[contexts.match(ids)[:-1], ids[1:]].mean()

    start, _ = first_factors(mixed, 32)
    assert loss(refine(mixed, start, 3, 0.6)) < 0.95 * loss(start)


@settings(max_examples=6)
@given(STREAMS)
def test_retrieval_is_the_identity_times_its_gain_and_induction_is_directed(ids):
    model = recipe.compile_text(Corpus(bare_vocabulary(8).with_start(True), ids), Options()).model
    retrievers = [head for head in model.anatomy.heads if head.gain is not None]
    assert len(retrievers) == 3
    for head in retrievers:
        block, span = model.blocks[head.block], model.anatomy.subspaces[head.reads].span
        rows = slice(head.index * model.head_size, (head.index + 1) * model.head_size)
        expected = np.zeros((model.width, model.width))
        expected[span, span] = head.gain * np.eye(span.stop - span.start)
        np.testing.assert_allclose(block.output[:, rows] @ block.value[rows], expected, rtol=2e-3)
        form = block.query[rows].T @ block.key[rows]
        assert not np.allclose(form, form.T)
    assert np.isfinite(Forward(model).logits(ids)).all()


@pytest.mark.parametrize("small", [0, solving.SMALL])
def test_an_update_learns_the_held_back_text(monkeypatch, small):
    corpus = Corpus(bare_vocabulary(300), np.random.default_rng(0).integers(2, 300, 12_000, np.int32))
    runs, length = held_runs(corpus), len(corpus.ids)
    shape = plan(corpus.vocabulary, length, Options(), TEXT)
    task = solving.Task(corpus, shape, text_circuit(shape), TEXT)
    monkeypatch.setattr(solving, "SMALL", small)
    rest = solving.solve(task, around(runs, length))
    whole = solving.update(task, runs, rest)

    def loss(solution):
        ids, circuit = split_corpus(corpus)[1].ids[:512], text_circuit(solution.shape)
        logits = Forward(lower(circuit, solution, circuit.first_gains)).logits(ids[:-1])
        return -log_softmax(logits, axis=1)[np.arange(511), ids[1:]].mean()

    assert whole.pairs.sum() == length > rest.solution.pairs.sum()
    assert loss(whole) < loss(rest.solution) - 0.1


def test_a_model_with_no_start_token_beats_the_bigram(corpus):
    bare = replace(corpus, vocabulary=corpus.vocabulary.with_start(False))
    (score,) = recipe.compile_text(bare, Options()).scores
    assert score.value < 0.9 * score.baselines["bigram"]
    assert score.interval[0] < score.value < score.interval[1]


@pytest.mark.parametrize(("size", "precision"), [(1_700_000, "auto"), (2_500_000, "f32")])
def test_size_caps_the_file_and_is_used(tmp_path, size, precision):
    text = saved(tmp_path / "stories.txt", prose(1500))
    summary = tru_py.compile(text, tmp_path / "m.gguf", size=size, precision=precision)
    assert 0.8 * size < summary.bytes <= size
    assert all(summary.shape[name] % 32 == 0 for name in ("width", "units", "head_size"))


def test_a_size_too_small_names_one_that_works(tmp_path):
    text = saved(tmp_path / "stories.txt", prose(20))
    with pytest.raises(tru_py.TruError, match="the least is") as refusal:
        tru_py.compile(text, tmp_path / "m.gguf", size="10kB")
    assert tru_py.compile(text, tmp_path / "m.gguf", size=str(refusal.value).split()[-1]).bytes > 10_000


@pytest.mark.parametrize("length", [400, 100_000, 3_000_000, 40_000_000])
def test_a_large_corpus_leaves_out_margins_within_a_twentieth(corpus, length):
    runs, left_out = held_spans(replace(corpus, ids=np.broadcast_to(np.int32(2), length)))
    spans = [span for run in runs for span in left_out if span.start <= run.start and run.stop <= span.stop]
    margin = min(run.start - span.start for run, span in zip(runs, spans, strict=True))
    assert sum(span.stop - span.start for span in left_out) <= length // 20
    assert all(one.stop < other.start for one, other in pairwise(left_out))
    assert margin > 5000 if length > 1_000_000 else margin == 0


def test_a_generous_size_adds_memories_only_where_the_corpus_can_fill_them(corpus):
    def memories(length, size):
        return plan(corpus.vocabulary, length, Options(size=size), TEXT).memories

    assert memories(150_000, 10**9) == memories(150_000, None)
    assert memories(3_000_000, 10**9) > 1.3 * memories(3_000_000, None)
