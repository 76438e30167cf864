"""Cross-entropy through the output head: exact, a few rows at a time, or on a sample of the tokens."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from tru_py.core.aliases import Array
from tru_py.core.threads import pieces

Loss = Callable[[Tensor, Tensor, Tensor], Tensor]
NEGATIVES = 1280


def row_pieces(hidden: Tensor, head: Tensor) -> list[slice]:
    """Runs of rows whose logits stay in a processor's cache, or fill a GPU."""
    logits = 1 << (21 if hidden.device.type == "cpu" else 27)
    return pieces(len(hidden), max(128, logits // len(head)))


class _HeadLoss(torch.autograd.Function):
    """The gradient is made with the loss, while each piece's logits are at hand."""

    @staticmethod
    def forward(ctx: Any, hidden: Tensor, head: Tensor, targets: Tensor) -> Tensor:
        total = hidden.new_zeros(())
        by_hidden, by_head = torch.empty_like(hidden), torch.zeros_like(head)
        for piece in row_pieces(hidden, head):
            logs, answers = torch.log_softmax(hidden[piece] @ head.T, -1), targets[piece, None]
            right = logs.gather(1, answers)
            total -= right.sum()
            errors = logs.exp_().scatter_(1, answers, right.expm1())
            torch.mm(errors, head, out=by_hidden[piece])
            by_head.addmm_(errors.T, hidden[piece])
        ctx.save_for_backward(by_hidden, by_head)
        return total

    @staticmethod
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, Tensor, None]:
        by_hidden, by_head = ctx.saved_tensors
        return by_hidden * grads[0], by_head * grads[0], None


def mean_loss(hidden: Tensor, head: Tensor, targets: Tensor) -> Tensor:
    """Nats a target, for hidden states (rows, width) and targets (rows,)."""
    if torch.is_grad_enabled():
        return _HeadLoss.apply(hidden, head, targets) / len(targets)
    losses = [
        functional.cross_entropy(hidden[piece] @ head.T, targets[piece], reduction="sum")
        for piece in row_pieces(hidden, head)
    ]
    return torch.stack(losses).sum() / len(targets)


class SampledLoss:
    """Scores each target against about NEGATIVES tokens that a step draws, in place of the whole vocabulary.

    A token is drawn more often the commoner it is, and its weight in the softmax undoes that probability.
    """

    def __init__(self, counts: Array) -> None:
        shares = np.sqrt(counts + 1.0)
        self.probabilities = torch.tensor(
            np.minimum(shares * NEGATIVES / shares.sum(), 1), dtype=torch.float32
        )

    def __call__(self, hidden: Tensor, head: Tensor, targets: Tensor) -> Tensor:
        drawn = (torch.rand(len(head)) < self.probabilities).nonzero()[:, 0]
        weights, drawn = -self.probabilities[drawn].log().to(head.device), drawn.to(head.device)
        rows = functional.embedding(torch.cat([targets, drawn]), head)
        own = (hidden * rows[: len(targets)]).sum(-1)
        negatives = torch.addmm(weights, hidden, rows[len(targets) :].T)
        negatives = negatives.masked_fill_(drawn == targets[:, None], -1e4).logsumexp(-1)
        return functional.softplus(negatives - own).mean()
