"""SASRec (Kang and McAuley, 2018) with one user a row and full cross-entropy, beside a compile.

python benchmarks/sasrec.py TABLE [--length 50 --dropout 0.5 --device cuda --epochs N]

Each user's last item is the test, and the one before it chooses the epoch. The order of ties is tru's.
"""

import argparse
import sys
import time
from pathlib import Path

import numpy as np
import torch
from clock import print_table
from torch import Tensor, nn

import tru_py
from tru_py.core.aliases import Array
from tru_py.core.histories import Histories
from tru_py.core.prefixes import Prefixes
from tru_py.core.vocabulary import PADDING
from tru_py.evaluation.histories import leave_one_out
from tru_py.metrics.histories import Questions, outcomes, questions
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading

WIDTH, BLOCKS, HEADS, BATCH, RATE, PATIENCE = 64, 2, 2, 128, 1e-3, 20
PARTS = 4  # of a batch, by length, so that little of it is padding


class SASRec(nn.Module):
    """Rows are padded at their end, and a position counts back from a row's last item."""

    def __init__(self, tokens: int, length: int, dropout: float) -> None:
        super().__init__()
        self.items, self.places = nn.Embedding(tokens, WIDTH), nn.Embedding(length, WIDTH)
        self.entry = nn.Sequential(nn.LayerNorm(WIDTH), nn.Dropout(dropout))
        block = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, dropout, "gelu", batch_first=True)
        self.blocks = nn.TransformerEncoder(block, BLOCKS, enable_nested_tensor=False)
        for weights in self.parameters():
            if weights.ndim > 1:
                nn.init.normal_(weights, std=0.02)

    def forward(self, ids: Tensor) -> Tensor:
        ages = (
            (ids != PADDING).sum(1, keepdim=True) - 1 - torch.arange(ids.shape[1], device=ids.device)
        ).clamp(min=0)
        mask = nn.Transformer.generate_square_subsequent_mask(ids.shape[1], ids.device)
        return self.blocks(self.entry(self.items(ids) + self.places(ages)), mask, is_causal=True)


def padded(spans: Prefixes, length: int, device: str) -> Tensor:
    spans, rows = spans.newest(length), np.zeros((len(spans), length), np.int64)
    rows[spans.owners, spans.lengths[spans.owners] - 1 - spans.ages] = spans.tokens
    return torch.from_numpy(rows).to(device)


@torch.no_grad()
def ndcg(network: SASRec, asked: Questions, device: str) -> float:
    network.eval()
    found: list[Array] = []
    for first in range(0, len(asked), 1024):
        ids = padded((part := asked[first : first + 1024]).before, network.places.num_embeddings, device)
        last = network(ids)[torch.arange(len(ids)), (ids != PADDING).sum(1) - 1]
        found.append(outcomes((last @ network.items.weight.T).cpu().numpy(), part)[0])
    return float(np.concatenate(found).mean())


def epoch(network: SASRec, optimizer: torch.optim.Optimizer, rows: Tensor) -> None:
    network.train()
    for batch in rows[torch.randperm(len(rows))].split(BATCH):
        lengths = (batch != PADDING).sum(1)
        optimizer.zero_grad()
        for part in lengths.argsort().chunk(PARTS):
            ids = batch[part, : int(lengths[part].max())]
            scored = ids[:, 1:] != PADDING
            logits = network(ids[:, :-1] * scored)[scored] @ network.items.weight.T
            (
                nn.functional.cross_entropy(logits, ids[:, 1:][scored], reduction="sum") / (lengths - 1).sum()
            ).backward()
        optimizer.step()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", type=Path)
    parser.add_argument("--length", type=int, default=50)
    parser.add_argument("--dropout", type=float, default=0.5)
    parser.add_argument("--epochs", type=int, default=500, help="at most")
    parser.add_argument("--device", default="cpu")
    given = parser.parse_args()
    whole = read_input([given.table], Reading("histories")).data
    assert isinstance(whole, Histories)
    kept, firsts, stops = leave_one_out(whole)
    valid, test = (
        questions(whole, firsts - back, stops - back, whole.vocabulary, given.length) for back in (1, 0)
    )
    torch.manual_seed(0)
    spans, network = (
        whole.select(kept).whole,
        SASRec(len(whole.vocabulary), given.length, given.dropout).to(given.device),
    )
    rows = padded(spans[spans.lengths > 1], given.length + 1, given.device)
    optimizer, seconds, curve = torch.optim.Adam(network.parameters(), RATE), 0.0, []
    while len(curve) < given.epochs and (not curve or len(curve) - np.argmax(curve) <= PATIENCE):
        began = time.perf_counter()
        epoch(network, optimizer, rows)
        seconds += time.perf_counter() - began
        curve.append(ndcg(network, valid, given.device))
        if curve[-1] == max(curve):
            tested = ndcg(network, test, given.device)
        print(
            f"epoch {len(curve)}: validation {curve[-1]:.4f}; test at the best {tested:.4f}", file=sys.stderr
        )
    compiled = tru_py.evaluate_histories(given.table, next="item").rows["tru"]["ndcg@10"].value
    figures = {"validation": f"{max(curve):.4f}", "test": f"{tested:.4f}", "tru": f"{compiled:.4f}"}
    print_table(
        [
            {
                "table": given.table.name,
                "best epoch": 1 + np.argmax(curve),
                "s an epoch": f"{seconds / len(curve):.2f}",
                **figures,
            }
        ]
    )


if __name__ == "__main__":
    main()
