"""The three ways to train: from scratch, a tower on a frozen compiled base, or all weights of a start."""

from dataclasses import dataclass, replace

import numpy as np
import torch

from tru_py.compiler import run_recipe
from tru_py.core.aliases import Array
from tru_py.core.anatomy import Anatomy
from tru_py.core.corpus import Corpus
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.core.progress import stage
from tru_py.core.threads import pieces
from tru_py.training.datasets import Dataset
from tru_py.training.evaluators import BlendEvaluator, Evaluator, Validation
from tru_py.training.fresh import Random, awakened, fresh_model, with_wedges
from tru_py.training.graft import TRAINED, graft, has_constant, ungraft
from tru_py.training.lineage import Lineage, Start
from tru_py.training.loss import NEGATIVES, Loss, SampledLoss, mean_loss
from tru_py.training.network import Network
from tru_py.training.settings import TOWER, Preset, Settings, Shape, tuning
from tru_py.training.tower import HEAD_SIZE, first_tower, pinned

MEMORISED = 0.8  # of its own held-back perplexity: a compiled model that scores below this has seen the text


@dataclass(frozen=True, eq=False)
class RunPlan:
    method: str  # "scratch", "tower" or "whole"
    network: Network
    evaluator: Evaluator
    lineage: Lineage  # of the result, once training has improved on the start
    start: Start | None = None
    base: Model | None = None  # what a tower is grafted on
    stand_in: bool = False  # validation uses the start compiled again without the held-back part
    loss: Loss = mean_loss

    def result(self, check: Validation) -> tuple[Model, Lineage]:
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


def _counts(corpus: Corpus) -> Array:
    counts = np.zeros(len(corpus.vocabulary), np.int64)
    for piece in pieces(len(corpus.ids), 1 << 22):
        counts += np.bincount(corpus.ids[piece], minlength=len(counts))
    return counts


def _has_seen(start: Start, dataset: Dataset, evaluator: Evaluator, compiled: Model) -> bool:
    """Whether the compiled weights know the validation text. Trained weights that do cannot be redone."""
    origin, known = start.lineage.compiled, start.lineage.seen
    if dataset.valid_digest is not None:
        if dataset.valid_digest in known or (origin is not None and dataset.valid_digest == origin.digest):
            raise TruError("the start was made from the --valid file; validate on text that it has not seen")
        return False
    if dataset.read.digest in known:
        raise TruError(
            "the start was trained on all of this input; give --valid with text that it has not seen"
        )
    if origin is None or origin.digest == dataset.read.digest:
        return origin is not None
    if origin.perplexity is None:
        return False
    return evaluator.model_loss(compiled) < np.log(MEMORISED * origin.perplexity)


def _recompiled(start: Start, dataset: Dataset) -> Model:
    assert start.lineage.compiled is not None
    kind = "walks" if dataset.corpus.vocabulary.is_of_nodes else "text"
    return run_recipe(kind, dataset.corpus, start.lineage.compiled.options).model


def from_scratch(dataset: Dataset, shape: Shape, settings: Settings, device: torch.device) -> RunPlan:
    random = np.random.default_rng(settings.seed)
    model = fresh_model(dataset.corpus.vocabulary, shape, settings.attention, random)
    lineage = Lineage().after(*dataset.seen)
    return RunPlan("scratch", Network(model, settings).to(device), Evaluator(dataset.valid, device), lineage)


def _loosened(start: Start, model: Model, context: int, attention: str, random: Random) -> Model:
    """The same logits, from weights that can all be trained."""
    model = replace(model, anatomy=Anatomy(), storage={}, context_length=context)
    if start.lineage.compiled is not None:  # a compiled table that serves both ends suits neither
        model = awakened(replace(model, unembedding=model.output_head), 2 * model.width, random)
    return with_wedges(model, attention)


def from_start(
    start: Start, dataset: Dataset, shape: Shape, settings: Settings, device: torch.device
) -> RunPlan:
    if start.model.is_clifford and settings.attention != "clifford":
        raise TruError(
            f"the start has Clifford attention, which cannot become {settings.attention} attention"
        )
    random, evaluator = np.random.default_rng(settings.seed), Evaluator(dataset.valid, device)
    base, tower, gains = start.model, None, start.lineage.gains
    if TRAINED in gains:
        base, tower = ungraft(base, gains, min(HEAD_SIZE, base.head_size))
    stand_in = _has_seen(start, dataset, evaluator, base)
    validated = _recompiled(start, dataset) if stand_in else base
    origin, lineage = start.lineage.compiled, start.lineage.after(*dataset.seen)
    if origin is not None and tower is None and not stand_in:
        lineage = lineage.after(origin.digest)  # the first weights come from the compiled ones
    if not has_constant(base):
        network = Network(_loosened(start, validated, shape.context, settings.attention, random), settings)
        return RunPlan(
            "whole", network.to(device), evaluator, replace(lineage, compiled=None), start, None, stand_in
        )
    counts = _counts(dataset.corpus)
    if tower is None:
        tower = first_tower(validated, counts, shape, settings.attention, random)
    network = Network(with_wedges(tower, settings.attention), settings, tower=True)
    with stage("validate the start"):
        evaluator = BlendEvaluator(dataset.valid, device, validated, gains)
    loss = SampledLoss(counts) if len(counts) > 2 * NEGATIVES else mean_loss
    return RunPlan("tower", network.to(device), evaluator, lineage, start, base, stand_in, loss)
