from dataclasses import replace

import numpy as np
import pytest
from prose import prose, read, saved
from scipy.special import softmax

import tru_py
from tru_py import compiler
from tru_py.certification.build import certified
from tru_py.certification.verify import examine
from tru_py.core.options import Options
from tru_py.passes.ct0.ingest import adjacent_pairs
from tru_py.passes.text.confidence import CAP, capped
from tru_py.reference.forward import Forward


@pytest.fixture(scope="module")
def text(tmp_path_factory):
    return saved(tmp_path_factory.mktemp("confidence") / "stories.txt", prose(300))


@pytest.fixture(scope="module")
def compiled(text):
    return compiler.run_recipe("text", read(text).data, Options())


@pytest.fixture(scope="module")
def broken(text, compiled):
    """A model that follows its commonest token with one that never followed it."""
    model, pairs = compiled.model, adjacent_pairs(read(text).data)
    token, span = int(pairs.sum(axis=1).argmax()), model.anatomy.subspaces["prediction"].span
    unseen = int(np.argmax(pairs.sum(axis=0) * (pairs[[token]].toarray()[0] == 0)))
    whitened = np.linalg.pinv(model.output_head[:, span])[:, unseen]
    embedding = model.embedding.copy()
    embedding[token, span] += 100 * whitened / (model.output_head[unseen, span] @ whitened)
    return replace(compiled, model=replace(model, embedding=embedding)), token, unseen


def probability(model, token, follower):
    return softmax(Forward(model).logits([model.vocabulary.start, token])[-1])[follower]


def failed(text, compiled):
    return examine(certified(compiled, read(text), Options()).container, "it")[0].failed()


def test_false_confidence_fails_the_certificate(text, compiled, broken):
    assert probability(broken[0].model, *broken[1:]) > 0.5
    assert failed(text, compiled) == [] and failed(text, broken[0]) == ["false confidence"]


def test_the_pass_removes_it(text, broken):
    model = broken[0].model
    mended, followers = capped(
        model, adjacent_pairs(read(text).data), model.anatomy.subspaces["prediction"].span
    )
    assert probability(mended, *broken[1:]) <= CAP
    assert failed(text, replace(broken[0], model=mended, followers=followers)) == []


def test_a_compile_whose_file_fails_keeps_the_old_output(text, broken, tmp_path, monkeypatch):
    output = tmp_path / "m.gguf"
    tru_py.compile(saved(tmp_path / "old.txt", prose(2)), output)
    before = output.read_bytes()
    monkeypatch.setattr(compiler, "run_recipe", lambda *_: broken[0])
    with pytest.raises(tru_py.TruError, match="false confidence"):
        tru_py.compile(text, output)
    assert output.read_bytes() == before and len(list(tmp_path.iterdir())) == 2


def test_a_norm_past_f16_fails_headroom(text, compiled):
    model = compiled.model
    norm = model.output_norm.copy()
    norm[-1] = 1e5  # a coordinate that the output head does not read
    assert failed(text, replace(compiled, model=replace(model, output_norm=norm))) == ["f16 headroom"]


def test_a_head_that_is_declared_directed_and_built_symmetric_fails(text, compiled):
    first, second = compiled.model.blocks
    model = replace(compiled.model, blocks=(first, replace(second, query=second.key)))
    assert "QKᵀ asymmetry" in failed(text, replace(compiled, model=model))
