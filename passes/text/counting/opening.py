"""How a prompt opens. A corpus holds no start token, so another token stands in for it."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus

SHORT_DOCUMENT = 32  # tokens; documents that are shorter on average, such as walks, always run alone
RESTART_EVERY = 8  # runs; enough to learn how a prompt opens, while most still show long contexts
_ENOUGH_DOCUMENTS = 32  # to show how one opens


@dataclass(frozen=True)
class Opening:
    token: int  # the end token, or the line break where there are too few documents to learn from
    start: int  # the start token; -1 if prompts get none
    restart_every: int  # one run of text in so many is read as short prompts, cut at each `token`

    @property
    def always_restarts(self) -> bool:
        return self.restart_every == 1

    def prompts(self, runs: Sequence[Array]) -> list[Array]:
        """The runs as a model is given them: whole, or a document at a time where those are short."""
        if not self.always_restarts:
            return list(runs)
        documents = [part for run in runs for part in np.split(run, np.flatnonzero(run == self.token) + 1)]
        return [document for document in documents if len(document) > 1] or list(runs)

    def restarted(self, ids: Array) -> Array:
        """`ids` with the start token in place of its stand-in. Nothing looks back past a start token."""
        return np.where(ids == self.token, np.int32(self.start), ids) if self.start >= 0 else ids


def opening_of(corpus: Corpus) -> Opening:
    vocabulary, head = corpus.vocabulary, corpus.ids[: 1 << 20]
    start = vocabulary.start if vocabulary.adds_start else -1
    documents = np.count_nonzero(head == vocabulary.end)
    for line_break in corpus.line_breaks[:1]:
        if documents < min(int(np.count_nonzero(head == line_break)), _ENOUGH_DOCUMENTS):
            return Opening(line_break, start, RESTART_EVERY)
    return Opening(vocabulary.end, start, 1 if documents * SHORT_DOCUMENT > len(head) else RESTART_EVERY)
