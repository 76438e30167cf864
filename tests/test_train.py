import json
import signal
import subprocess
import sys

import numpy as np
import pytest
import torch
from click.testing import CliRunner
from models import bare_vocabulary
from safetensors import safe_open
from short_runs import shrink_presets, write_story

import tru_py
from tru_py import TruError
from tru_py.certification.certificate import stored_certificate
from tru_py.cli.main import tru
from tru_py.core.corpus import Corpus
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.storage.parser import read_container
from tru_py.training import loop, trainer
from tru_py.training.batches import UNSCORED, Windows, training_batch
from tru_py.training.fresh import fresh_model
from tru_py.training.loss import SampledLoss, mean_loss
from tru_py.training.network import Network
from tru_py.training.settings import PRESETS, Settings

IDS = np.random.default_rng(0).integers(4, 25, 32)


@pytest.fixture(autouse=True)
def story(tmp_path, monkeypatch):
    shrink_presets(monkeypatch)
    monkeypatch.chdir(tmp_path)
    return write_story(tmp_path / "story.txt", 0)


def train(output="model.gguf", **options):
    return tru_py.train("story.txt", output, **{"tokenizer": "word", "device": "cpu", **options})


def test_the_full_preset_has_its_published_size():
    preset = PRESETS["fga-gpt"]
    model = fresh_model(
        bare_vocabulary(50_257), preset.shape, preset.settings.attention, np.random.default_rng(0)
    )
    assert sum(weights.numel() for weights in Network(model, preset.settings).parameters()) == 67_032_160
    assert model.parameters == 67_032_160


def test_the_loss_and_its_gradients_are_those_of_cross_entropy():
    torch.manual_seed(0)
    hidden, head = torch.randn(300, 8, requires_grad=True), torch.randn(20_000, 8, requires_grad=True)
    targets = torch.randint(20_000, (300,))
    losses = mean_loss(hidden, head, targets), torch.nn.functional.cross_entropy(hidden @ head.T, targets)
    ours, plain = ((loss, *torch.autograd.grad(loss, (hidden, head))) for loss in losses)
    torch.testing.assert_close(ours, plain)


def test_the_sampled_loss_is_close_to_the_exact_one():
    torch.manual_seed(0)
    counts = 1e5 / np.arange(1, 10_001)
    hidden = torch.cat([torch.randn(200, 8), torch.ones(200, 1)], 1)
    head = torch.cat([0.3 * torch.randn(10_000, 8), torch.tensor(np.log(counts[:, None])).float()], 1)
    targets = torch.multinomial((hidden @ head.T).softmax(-1), 1)[:, 0]
    sampled = np.mean([SampledLoss(counts)(hidden, head, targets) for _ in range(10)])
    assert sampled == pytest.approx(float(mean_loss(hidden, head, targets)), abs=0.01)


def test_an_epoch_predicts_every_token_once():
    windows = Windows(Corpus(bare_vocabulary(200), np.arange(2, 195)), 16)
    targets = np.concatenate([training_batch(windows, 3, 0, step).targets.ravel() for step in range(4)])
    assert sorted(targets[targets != UNSCORED]) == list(range(3, 195))


def test_the_rate_warms_up_and_decays_to_its_floor():
    settings = Settings(batch=1, rate=5e-4, steps=1000)
    rates = np.array([settings.rate * loop.schedule(settings, step) for step in range(1000)])
    assert (np.diff(rates[:100]) > 0).all() and (np.diff(rates[100:]) < 0).all()
    assert (rates[99], rates[550], rates[-1]) == pytest.approx((5e-4, 2.55e-4, 1e-5), rel=1e-3)


def test_a_run_learns_and_leaves_a_certified_model_a_plot_and_a_row(tmp_path):
    result = CliRunner().invoke(tru, "train story.txt -o model.gguf --tokenizer word --steps 60 --json")
    run = json.loads(result.stdout)
    assert run["score"]["value"] < 0.35 * run["score"]["baselines"]["before training"]
    assert "step 60 of 60" in result.stderr and " close" in result.stderr
    assert tru_py.certify("model.gguf").holds
    certificate = stored_certificate(read_container("model.gguf"))
    assert (certificate.origin, certificate.start, certificate.training["steps"]) == ("trained", None, 60)
    assert (tmp_path / run["plot"]).read_bytes().startswith(b"\x89PNG")
    train("other.gguf", steps=0)
    rows = [json.loads(line) for line in (tmp_path / run["registry"]).read_text().splitlines()]
    assert [(row["output"], row["best_step"]) for row in rows] == [("model.gguf", 60), ("other.gguf", 0)]
    assert not list(tmp_path.glob("*.checkpoint"))


def test_the_best_model_is_kept_and_not_the_last(tmp_path):
    write_story(tmp_path / "story.txt", 0, lines=12)
    valid = write_story(tmp_path / "valid.txt", 1, lines=9)
    run = train(valid=valid, steps=120, batch=3)
    assert 0 < run.best_step < 120 and run.curve[-1][1] > 1.1 * run.score.value
    written = tru_py.evaluate_text("model.gguf", valid, every_token=True).scores[0].value
    assert abs(np.log(written / run.score.value)) < abs(np.log(written / run.curve[-1][1]))


def test_rotor_folds_into_a_file_that_llama_cpp_runs_and_clifford_is_refused():
    train("rotor.gguf", steps=20, attention="rotor")
    (theirs,) = llama_cpp.logits("rotor.gguf", [IDS], exact=True)
    np.testing.assert_allclose(theirs, Forward(tru_py.load("rotor.gguf")).logits(IDS), atol=1e-3)
    result = CliRunner().invoke(tru, "train story.txt -o clifford.gguf --steps 5 --attention clifford")
    assert "refuse Clifford attention" in result.stdout
    assert tru_py.certify("clifford.gguf").holds
    assert tru_py.generate("clifford.gguf", "open1", max_tokens=3, seed=0).tokens
    with pytest.raises(TruError, match="architecture"):
        llama_cpp.perplexity("clifford.gguf", "story.txt", 32)


KILLED = """
import os, signal, pytest, short_runs, tru_py
short_runs.shrink_presets(pytest.MonkeyPatch())
kill = lambda progress: progress.step == 27 and os.kill(os.getpid(), signal.SIGKILL)
options = dict(tokenizer="word", device="cpu", steps=40, attention="clifford")
tru_py.train("story.txt", "model.gguf", watch=kill, **options)
"""


def test_a_killed_run_resumes_to_the_same_bytes(tmp_path, request):
    program = f"import sys; sys.path.insert(0, {str(request.path.parent)!r}){KILLED}"
    assert subprocess.run([sys.executable, "-c", program]).returncode == -signal.SIGKILL
    (checkpoint,) = tmp_path.glob("*.checkpoint")
    with safe_open(checkpoint, "pt") as stored:
        saved = len(json.loads(stored.metadata()["history"])["losses"])
    assert 0 < saved <= 27 and not (tmp_path / "model.gguf").exists()

    steps = []
    train(steps=3, attention="clifford", watch=lambda progress: steps.append(progress.step))
    assert steps[0] == 0, "another run must not take the checkpoint up"
    whole = checkpoint.read_bytes()
    checkpoint.write_bytes(whole[:-100])
    with pytest.raises(TruError, match="damaged"):
        train(steps=40, attention="clifford")
    checkpoint.write_bytes(whole)
    train(steps=40, attention="clifford", watch=lambda progress: steps.append(progress.step))
    assert steps[4] == saved
    train("unbroken.gguf", steps=40, attention="clifford")
    assert (tmp_path / "model.gguf").read_bytes() == (tmp_path / "unbroken.gguf").read_bytes()


def test_a_loss_that_is_not_finite_stops_the_run_and_keeps_the_last_good_state(tmp_path, monkeypatch):
    calls, scored = iter(range(99)), loop.scored

    def spoiled(*given):
        hidden, targets = scored(*given)
        return hidden * (1 if next(calls) < 15 else np.nan), targets

    monkeypatch.setattr(loop, "scored", spoiled)
    with pytest.raises(TruError, match=r"after step 15; .* of step 11, is in model\.gguf"):
        train(steps=40)
    assert tru_py.certify("model.gguf").holds and list(tmp_path.glob("*.checkpoint"))
    monkeypatch.setattr(loop, "scored", scored)
    before = (tmp_path / "model.gguf").read_bytes()
    with pytest.raises(TruError, match=r"model\.stopped\.gguf"):
        train(steps=40, rate=1e30)
    assert (tmp_path / "model.gguf").read_bytes() == before


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("missing.txt -o model.gguf", "no such file"),
        ("story.txt -o story.txt", "also an input"),
        ("story.txt -o model.gguf --init model.gguf", "also an input"),
        ("story.txt -o model.gguf --init story.txt", "GGUF"),
        ("story.txt -o model.gguf --init other.gguf --preset tiny", "no --preset"),
        ("story.txt -o model.gguf --valid story.txt", "holds the training text"),
        ("story.txt -o model.gguf --steps -1", "0 or more"),
        ("story.txt -o model.gguf --rate nan", "positive"),
        ("story.txt -o model.gguf --weight-decay -1", "weight decay"),
        ("story.txt -o model.gguf --embedding-dropout 1", "embedding dropout"),
        ("story.txt -o model.gguf --sft", "story.txt, line 1"),
        ("short.txt -o model.gguf", "give --valid"),
        ("links.csv -o model.gguf", "table of links"),
    ],
)
def test_a_bad_call_gets_one_line_and_leaves_the_output(tmp_path, call, message):
    (tmp_path / "model.gguf").write_bytes(old := b"GGUF\3\0\0\0")
    (tmp_path / "short.txt").write_text("too few words")
    (tmp_path / "links.csv").write_text("source,target\na,b\nb,c\n")
    result = CliRunner().invoke(tru, f"train {call}")
    assert result.exit_code == 2 and message in result.stderr and result.stderr.count("\n") == 1
    assert (tmp_path / "model.gguf").read_bytes() == old


def test_weight_decay_shrinks_the_matrices():
    train("plain.gguf", steps=20, weight_decay=0)
    train("decayed.gguf", steps=20, weight_decay=10)
    plain, decayed = (
        np.linalg.norm(tru_py.load(name).blocks[0].up) for name in ("plain.gguf", "decayed.gguf")
    )
    assert decayed < 0.8 * plain


def test_a_missing_torch_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(TruError, match=r"needs torch.*tru-py\[train\]"):
        trainer.train("story.txt", "model.gguf")
