from collections import Counter
from dataclasses import replace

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
from tru_py.passes.sequence import gain, ingest, recipe
from tru_py.passes.sequence import mix as mixing
from tru_py.passes.sequence.circuit import Gains
from tru_py.passes.sequence.contexts import choose_contexts
from tru_py.passes.sequence.identity import identity_codes, least_distance
from tru_py.passes.sequence.lowering import lower
from tru_py.passes.sequence.spine import first_factors, refine
from tru_py.passes.sequence.stream import around
from tru_py.passes.sequence.trial import Trial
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


@pytest.fixture(scope="module")
def solved(corpus):
    built, gains, _ = recipe.solve(corpus, Options())
    return built.circuit, gains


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


@given(STREAMS, st.sampled_from([10, 10**6]))
def test_every_state_is_a_distribution_and_the_ratios_rebuild_it(ids, cells):
    contexts, followers = counted(ids)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mixing, "MAX_CELLS", cells)
        mixed = mixing.mix(followers, contexts)
    own = mixed.discounted.toarray()
    own[:8] += np.outer(mixed.backoffs[:8], mixed.prior)
    smoothed = contexts.accumulate(own, mixed.backoffs)
    np.testing.assert_allclose(smoothed.sum(axis=1), 1, atol=1e-5)
    logits = np.log(mixed.prior) + contexts.accumulate(mixed.ratios.toarray())
    np.testing.assert_allclose(log_softmax(logits, axis=1), np.log(smoothed), atol=1e-4)


def test_least_squares_fit_seen_cells_better_than_the_svd(corpus):
    ids, tokens, end = np.asarray(corpus.ids), len(corpus.vocabulary), corpus.vocabulary.end
    contexts = choose_contexts(ids, tokens, end, 2, 500)
    mixed = mixing.mix(ingest.count_followers(corpus, [slice(0, len(ids))], contexts, end), contexts)

    def loss(factors):
        logits = np.log(mixed.prior) + contexts.accumulate(factors.states) @ factors.outputs.T
        return -log_softmax(logits, axis=1)[contexts.match(ids)[:-1], ids[1:]].mean()

    start, _ = first_factors(mixed, 32)
    assert loss(refine(mixed, start, 3)) < 0.95 * loss(start)


@pytest.mark.parametrize("tokens", [3000, 70_000])
def test_ids_keep_their_distance(tokens):
    codes = identity_codes(tokens)
    products = codes[:: tokens // 200] @ codes.T
    assert np.sort(products, axis=1)[:, -2].max() == 32 - 2 * least_distance(tokens)


@pytest.mark.parametrize("restarted", [False, True])
def test_the_lowered_model_computes_what_the_gains_were_fitted_on(corpus, solved, restarted):
    circuit, end = solved[0], corpus.vocabulary.end
    trial, forward = Trial(circuit, [corpus.ids[:400]]), Forward(lower(circuit, Gains()))
    ids = trial.prompts[0]
    first = int(np.flatnonzero(ids == end)[0]) if restarted else 0
    last = int(np.flatnonzero(ids == end)[1]) if restarted else len(ids) - 1
    expected = trial.logits(trial.window(ids, np.arange(first, last), restarted), Gains())
    np.testing.assert_allclose(forward.logits([ids[0], *ids[first + 1 : last]]), expected, atol=0.05)


def test_the_slopes_of_the_gains_match_finite_differences(corpus, solved):
    circuit = solved[0]
    trial = Trial(circuit, [corpus.ids[:300]])
    contest = gain._contest(trial.window(trial.prompts[0], np.arange(299)), circuit.prior, 3.0, 0)

    def measure(vector):
        gains = Gains.of(vector)
        lengths = [circuit.code_lengths(gains, side) for side in ("source", "target")]
        return [part.sum(axis=0, dtype=float) for part in gain._losses(circuit, contest, gains, lengths)]

    point = Gains().vector()
    steps = 0.01 * np.eye(len(point))
    numeric = [(measure(point + step)[0] - measure(point - step)[0]) / 0.02 for step in steps]
    np.testing.assert_allclose(measure(point)[1], numeric, rtol=0.02, atol=0.05)


@settings(max_examples=6)
@given(STREAMS)
def test_retrieval_is_the_identity_times_its_gain_and_induction_is_directed(ids):
    model = recipe.compile_text(Corpus(bare_vocabulary(8).with_start(True), ids), Options()).model
    retrievers = [head for head in model.anatomy.heads if head.gain is not None]
    assert len(retrievers) == 4
    for head in retrievers:
        block, span = model.blocks[head.block], model.anatomy.subspaces[head.reads].span
        rows = slice(head.index * model.head_size, (head.index + 1) * model.head_size)
        expected = np.zeros((model.width, model.width))
        expected[span, span] = head.gain * np.eye(span.stop - span.start)
        np.testing.assert_allclose(block.output[:, rows] @ block.value[rows], expected, rtol=1e-6)
        form = block.query[rows].T @ block.key[rows]
        assert not np.allclose(form, form.T)
    assert np.isfinite(Forward(model).logits(ids)).all()


def test_updating_learns_the_held_back_text_as_a_rebuild_does(corpus, monkeypatch):
    runs, length = held_runs(corpus), len(corpus.ids)
    monkeypatch.setattr(recipe, "SMALL", 0)
    whole = recipe.solve(corpus, Options())[0].circuit
    rest = recipe.build(corpus, around(runs, length), whole.plan).circuit

    def loss(circuit):
        ids = split_corpus(corpus)[1].ids[:512]
        logits = Forward(lower(circuit, Gains())).logits(ids[:-1])
        return -log_softmax(logits, axis=1)[np.arange(511), ids[1:]].mean()

    assert whole.counts.sum() == length > rest.counts.sum()
    assert loss(whole) < loss(rest)


def test_a_model_with_no_start_token_beats_the_bigram(corpus):
    bare = replace(corpus, vocabulary=corpus.vocabulary.with_start(False))
    (score,) = recipe.compile_text(bare, Options()).scores
    assert score.value < 0.9 * score.baselines["bigram"]


@pytest.mark.parametrize(("size", "precision"), [(800_000, "auto"), (2_500_000, "f32")])
def test_size_caps_the_file_and_is_used(tmp_path, size, precision):
    text = saved(tmp_path / "stories.txt", prose(1500))
    summary = tru_py.compile(text, tmp_path / "m.gguf", size=size, precision=precision)
    assert 0.85 * size < summary.bytes <= size
    assert all(summary.shape[name] % 32 == 0 for name in ("width", "units", "head_size"))


def test_a_size_too_small_names_one_that_works(tmp_path):
    text = saved(tmp_path / "stories.txt", prose(20))
    with pytest.raises(tru_py.TruError, match="the least is") as refusal:
        tru_py.compile(text, tmp_path / "m.gguf", size="10kB")
    assert tru_py.compile(text, tmp_path / "m.gguf", size=str(refusal.value).split()[-1]).bytes > 10_000
