"""Windows of a token stream, or answered prompts, as batches. A step's number decides its batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.threads import evenly

UNSCORED = -1
MAX_VALID_TOKENS = 32_768
SORTED_BATCHES = 16


@dataclass(frozen=True, eq=False)
class Batch:
    ids: Array  # (rows, positions)
    targets: Array  # the token after each position, or UNSCORED


@dataclass(frozen=True, eq=False)
class Example:
    """A run of tokens. The loss counts those from `first` on."""

    ids: Array
    first: int = 1


def stacked(examples: Sequence[Example]) -> Batch:
    """Short rows are padded at the end, where causal attention hides the padding."""
    shape = (len(examples), max(len(example.ids) for example in examples) - 1)
    ids, targets = np.zeros(shape, np.int64), np.full(shape, UNSCORED, np.int64)
    for row, example in enumerate(examples):
        length = len(example.ids) - 1
        ids[row, :length] = example.ids[:-1]
        targets[row, example.first - 1 : length] = example.ids[example.first :]
    return Batch(ids, targets)


@dataclass(frozen=True, eq=False)
class Windows:
    """A stream in windows of `context` targets, each opened with the start token if prompts are."""

    corpus: Corpus
    context: int

    def __len__(self) -> int:
        return -(-(len(self.corpus.ids) - 1) // self.context)

    def example(self, index: int, epoch: int = 0) -> Example:
        """Every epoch after the first moves the cuts, by the golden ratio so that they never repeat."""
        stream, vocabulary = self.corpus.ids, self.corpus.vocabulary
        start = (index * self.context + int(epoch * 0.618034 % 1 * self.context)) % (len(stream) - 1)
        ids = np.array(stream[start : start + self.context + 1], np.int64)
        if vocabulary.adds_start:
            ids[0] = vocabulary.start
        return Example(ids)


@dataclass(frozen=True, eq=False)
class Examples:
    items: Sequence[Example]

    def __len__(self) -> int:
        return len(self.items)

    def example(self, index: int, epoch: int = 0) -> Example:
        return self.items[index]


Split = Windows | Examples


@lru_cache(maxsize=2)
def _order(split: Split, size: int, seed: int, epoch: int) -> Array:
    """An epoch's shuffle. Records of like length share a batch, so that little of it is padding."""
    random = np.random.default_rng([seed, epoch])
    order = random.permutation(len(split))
    if isinstance(split, Windows):
        return order
    lengths = np.array([len(split.items[index].ids) for index in order])
    order = order[np.lexsort((lengths, np.arange(len(order)) // (SORTED_BATCHES * size)))]
    lead = -epoch * len(order) % size  # the draws that finish the batch which the last epoch began
    first, *batches = np.split(order, range(lead, len(order), size))
    return np.concatenate(
        [first, *(batches[at] for at in random.permutation(len(batches[:-1]))), *batches[-1:]]
    )


def training_batch(split: Split, size: int, seed: int, step: int) -> Batch:
    """Each epoch visits everything once."""
    places = (divmod(draw, len(split)) for draw in range(step * size, (step + 1) * size))
    return stacked([split.example(_order(split, size, seed, epoch)[at], epoch) for epoch, at in places])


def validation_batches(split: Split, size: int = 8) -> list[Batch]:
    """All of the split, or about MAX_VALID_TOKENS targets spread evenly over it."""

    def spread(count: int) -> list[Example]:
        return [split.example(index) for index in evenly(len(split), count)]

    typical = np.mean([len(example.ids) - example.first for example in spread(64)])
    examples = spread(max(1, int(MAX_VALID_TOKENS / typical)))
    return [stacked(examples[at : at + size]) for at in range(0, len(examples), size)]
