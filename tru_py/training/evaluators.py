"""Validation: the loss of a network on fixed text, alone or blended with a compiled base."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import logsumexp
from torch import Tensor

from tru_py.core.aliases import Array
from tru_py.core.model import Model
from tru_py.reference.forward import Forward
from tru_py.training.batches import UNSCORED, Batch
from tru_py.training.graft import TRAINED, Gains, column_names
from tru_py.training.loss import mean_loss, row_pieces
from tru_py.training.network import Network

FITTED_ROWS = 8192
CANDIDATES = 128  # drawn at each of those rows, in place of the whole vocabulary
GAIN_BOUNDS = (1e-3, 4.0)  # above zero, so that a later run can divide a gain out


@dataclass(frozen=True)
class Validation:
    """One validation."""

    step: int
    loss: float
    gains: Gains = field(default_factory=dict)


def scored(network: Network, batch: Batch) -> tuple[Tensor, Tensor]:
    """The hidden states and the targets of the positions that count."""
    device = network.embedding.device
    rows = np.flatnonzero(batch.targets != UNSCORED)
    hidden = network(torch.from_numpy(batch.ids).to(device)).flatten(0, 1)
    if len(rows) < len(hidden):
        hidden = hidden[torch.from_numpy(rows).to(device)]
    return hidden, torch.from_numpy(batch.targets.ravel()[rows]).to(device)


def reference_hidden(model: Model, batches: Sequence[Batch]) -> Array:
    """What the output head reads at the positions that count, by the reference forward."""
    forward = Forward(model, np.float32)
    rows = [
        forward.residual(ids)[targets != UNSCORED]
        for batch in batches
        for ids, targets in zip(batch.ids, batch.targets, strict=True)
    ]
    return forward.normalise(np.concatenate(rows), model.output_norm)


class Evaluator:
    """Scores a whole model on the validation batches."""

    def __init__(self, batches: Sequence[Batch], device: torch.device) -> None:
        self.batches = batches
        self.device = device
        self.targets = self._tensor(np.concatenate([b.targets[b.targets != UNSCORED] for b in batches]))

    def _tensor(self, values: Array) -> Tensor:
        return torch.tensor(values, device=self.device)

    def _hidden(self, network: Network) -> Tensor:
        return torch.cat([scored(network, batch)[0] for batch in self.batches])

    def _read_out(self, model: Model) -> tuple[Tensor, Tensor, Array]:
        """Hidden states and the output head, on the columns that the head reads."""
        used = np.flatnonzero(model.output_head.any(axis=0))
        hidden = reference_hidden(model, self.batches)[:, used]
        return self._tensor(hidden), self._tensor(model.output_head[:, used]), used

    @torch.no_grad()
    def model_loss(self, model: Model) -> float:
        hidden, head, _ = self._read_out(model)
        return float(mean_loss(hidden, head, self.targets))

    @torch.no_grad()
    def check(self, network: Network, step: int) -> Validation:
        return Validation(step, float(mean_loss(self._hidden(network), network.head, self.targets)))


class BlendEvaluator(Evaluator):
    """Scores a tower together with its base, after fitting one gain for each subspace's logits.

    The base has memorised the training text, so only unseen text can tell how far to trust it.
    """

    def __init__(self, batches: Sequence[Batch], device: torch.device, base: Model, gains: Gains) -> None:
        super().__init__(batches, device)
        self.first_gains = {TRAINED: 0.0, **gains}
        self.base_hidden, self.base_head, used = self._read_out(base)
        self.names = column_names(base)[used]

    @torch.no_grad()
    def check(self, network: Network, step: int) -> Validation:
        """Step 0 keeps the start's own gains."""
        hidden = torch.cat([self.base_hidden, self._hidden(network)], 1)
        head = torch.cat([self.base_head, network.head], 1)
        if not torch.isfinite(hidden).all():
            return Validation(step, float("nan"))
        names = np.array([*self.names, *[TRAINED] * network.head.shape[1]])
        gains = self._fit(hidden, head, names) if step else self.first_gains
        scales = self._tensor(np.array([gains.get(name, 1.0) for name in names], np.float32))
        return Validation(step, float(mean_loss(hidden * scales, head, self.targets)), gains)

    def _fit(self, hidden: Tensor, head: Tensor, names: Array) -> Gains:
        parts = list(dict.fromkeys(map(str, names)))
        columns = [self._tensor(np.flatnonzero(names == part)) for part in parts]
        every = -(-len(hidden) // FITTED_ROWS)
        terms, offsets = _sampled_terms(hidden[::every], head, self.targets[::every], columns)

        def loss(gains: Array) -> tuple[float, Array]:
            logits = terms @ gains + offsets
            totals = logsumexp(logits, axis=1, keepdims=True)
            expected = np.einsum("rc,rcp->p", np.exp(logits - totals), terms)
            return np.mean(totals[:, 0] - logits[:, 0]), (expected - terms[:, 0].sum(axis=0)) / len(terms)

        found = minimize(loss, np.full(len(parts), 0.5), jac=True, bounds=[GAIN_BOUNDS] * len(parts)).x
        return dict(zip(parts, np.round(found, 4).tolist(), strict=True))


def _sampled_terms(
    hidden: Tensor, head: Tensor, targets: Tensor, columns: list[Tensor]
) -> tuple[Array, Array]:
    """Each part's logits for the target and for drawn negatives, and the negatives' log importance weights.

    Negatives come from an even mix of the base's predictions and the tower's, which is the last part.
    """
    heads = [head[:, part].T.contiguous() for part in columns]
    quantiles = (torch.arange(CANDIDATES, device=hidden.device) + 0.5) / CANDIDATES
    terms, offsets = [], []
    for piece in row_pieces(hidden, head):
        logits = [hidden[piece][:, part] @ weights for part, weights in zip(columns, heads, strict=True)]
        probabilities = sum(logits[1:-1], logits[0]).softmax(-1) + logits[-1].softmax(-1) + 1e-20
        probabilities.scatter_(1, targets[piece, None], 0.0)
        ladder = probabilities.cumsum(-1)
        negatives = torch.searchsorted(ladder, quantiles * ladder[:, -1:]).clamp_(max=len(head) - 1)
        weights = (ladder[:, -1:] / CANDIDATES / probabilities.gather(1, negatives).clamp_(min=1e-20)).log()
        chosen = torch.cat([targets[piece, None], negatives], 1)
        terms.append(torch.stack([part.gather(1, chosen) for part in logits], -1))
        offsets.append(torch.nn.functional.pad(weights, (1, 0)))
    return torch.cat(terms).cpu().double().numpy(), torch.cat(offsets).cpu().double().numpy()
