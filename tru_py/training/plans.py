"""The three ways to train: from scratch, a tower on a frozen compiled base, or all weights of a start."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tru_py.anatomy import Anatomy
from tru_py.corpus import Corpus
from tru_py.errors import TruError
from tru_py.model import Model
from tru_py.passes.recipes import run_recipe
from tru_py.progress import stage
from tru_py.threads import pieces, serial_blas
from tru_py.training.fresh import awakened, fresh_model, with_wedges
from tru_py.training.graft import TRAINED, graft, has_constant, ungraft
from tru_py.training.judges import BlendJudge, Check, Judge
from tru_py.training.lessons import Lessons
from tru_py.training.lineage import Lineage, Start
from tru_py.training.network import Network
from tru_py.training.settings import TOWER, Preset, Settings, Shape, tuning
from tru_py.training.tower import HEAD_SIZE, first_tower, pinned

MEMORISED = 0.8  # of its own held-back perplexity: a compiled model that scores below this has seen the text


@dataclass(frozen=True, eq=False)
class Plan:
    method: str  # "scratch", "tower" or "whole"
    network: Network
    judge: Judge
    lineage: Lineage  # of the result, once training has improved on the start
    start: Start | None = None
    base: Model | None = None  # what a tower is grafted on
    stand_in: bool = False  # validation uses the start compiled again without the held-back part

    def result(self, check: Check) -> tuple[Model, Lineage]:
        """The model to write, when the network holds the weights of `check`."""
        if self.start is not None and check.step == 0:
            clifford = self.network.settings.attention == "clifford"
            return with_wedges(self.start.model, "clifford" if clifford else "dot"), self.start.lineage
        if self.base is None:
            return self.network.model(), self.lineage
        grafted = graft(self.base, pinned(self.network.model()), check.gains)
        return grafted, replace(self.lineage, gains=dict(check.gains))


def preset_for(start: Start) -> Preset:
    """The defaults that suit a start."""
    settings = TOWER.settings if has_constant(start.model) else tuning(start.model.width)
    shape = replace(TOWER.shape, context=min(TOWER.shape.context, start.model.context_length))
    return Preset(shape, replace(settings, attention="clifford" if start.model.is_clifford else "dot"))


def _counts(corpus: Corpus) -> np.ndarray:
    size = len(corpus.vocabulary)
    return sum((np.bincount(corpus.ids[at], minlength=size) for at in pieces(len(corpus.ids), 1 << 22)), 0)  # type: ignore[return-value]


def _has_seen(start: Start, lessons: Lessons, judge: Judge, compiled: Model) -> bool:
    """Whether the compiled weights know the validation text. Trained weights that do cannot be redone."""
    origin, known = start.lineage.compiled, start.lineage.seen
    if lessons.valid_digest is not None:
        if lessons.valid_digest in known or (origin is not None and lessons.valid_digest == origin.digest):
            raise TruError("the start was made from the --valid file; validate on text that it has not seen")
        return False
    if lessons.read.digest in known:
        raise TruError(
            "the start was trained on all of this input; give --valid with text that it has not seen"
        )
    if origin is None or origin.digest == lessons.read.digest:
        return origin is not None
    return origin.perplexity is not None and judge.model_loss(compiled) < np.log(
        MEMORISED * origin.perplexity
    )


def _recompiled(start: Start, lessons: Lessons) -> Model:
    assert start.lineage.compiled is not None
    with serial_blas():
        return run_recipe(lessons.corpus, start.lineage.compiled.options).model


def from_scratch(lessons: Lessons, shape: Shape, settings: Settings, device: torch.device) -> Plan:
    random = np.random.default_rng(settings.seed)
    model = fresh_model(lessons.corpus.vocabulary, shape, settings.attention, random)
    lineage = Lineage().after(*lessons.seen)
    return Plan("scratch", Network(model, settings).to(device), Judge(lessons.valid, device), lineage)


def from_start(
    start: Start, lessons: Lessons, shape: Shape, settings: Settings, device: torch.device
) -> Plan:
    random, judge = np.random.default_rng(settings.seed), Judge(lessons.valid, device)
    with_wedges(start.model, settings.attention if start.model.is_clifford else "dot")
    base, tower, gains = start.model, None, start.lineage.gains
    if TRAINED in gains:
        base, tower = ungraft(base, gains, min(HEAD_SIZE, base.head_size))
    stand_in = _has_seen(start, lessons, judge, base)
    judged = _recompiled(start, lessons) if stand_in else base
    origin, lineage = start.lineage.compiled, start.lineage.after(*lessons.seen)
    if origin is not None and tower is None and not stand_in:
        lineage = lineage.after(origin.digest)  # the first weights come from the compiled ones
    if not has_constant(base):
        model = replace(judged, anatomy=Anatomy(), storage={}, context_length=shape.context)
        if origin is not None:  # a compiled table that serves both ends suits neither
            model = replace(model, unembedding=model.output_head)
        model = with_wedges(awakened(model, model.width * 2, random), settings.attention)
        lineage = replace(lineage, compiled=None)
        return Plan("whole", Network(model, settings).to(device), judge, lineage, start, None, stand_in)
    if tower is None:
        tower = first_tower(judged, _counts(lessons.corpus), shape, settings.attention, random)
    else:
        tower = with_wedges(tower, settings.attention)
    network = Network(tower, settings, tower=True).to(device)
    with stage("running the compiled model on the validation text"):
        judge = BlendJudge(lessons.valid, device, judged, gains)
    return Plan("tower", network, judge, lineage, start, base, stand_in)
