"""The text that is held back, to fit the gains and to score them."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from gguf import Keys

from tru_py.core.aliases import Array
from tru_py.core.corpus import Corpus
from tru_py.core.holdback import HELD_ONE_IN, MAX_HELD_TOKENS, held_runs
from tru_py.passes.text.counting.stream import around

TINY = 400  # tokens; a twentieth of fewer says nothing of the gains
FEWEST_STRETCHES, MOST_STRETCHES = 8, 32  # gains differ between documents
# Tokens on each side of a stretch that are left out with it. Tables that have seen the rest of a source file
# know its names, and gains fitted there copy too little in a new file.
MARGIN = 8000


@dataclass(frozen=True, eq=False)
class HeldText:
    fitted: Sequence[Array]  # the runs of every other stretch
    scored: Sequence[Array]  # and those of the rest
    left_out: Sequence[slice]  # the spans around them all
    rest: Sequence[slice]


def held_spans(corpus: Corpus) -> tuple[list[slice], list[slice]]:
    """The runs, and the spans around them that the first solve leaves out."""
    if corpus.vocabulary.entries.get(Keys.Tokenizer.MODEL) != "gpt2":
        runs = held_runs(corpus, MOST_STRETCHES)  # a new name is the unknown word, which no head can copy
        return runs, runs
    spare = len(corpus.ids) // HELD_ONE_IN
    stretches = int(np.clip(spare // (2 * MARGIN), FEWEST_STRETCHES, MOST_STRETCHES))
    runs = held_runs(corpus, stretches)
    margin = min(MARGIN, max(spare - MAX_HELD_TOKENS, 0) // (2 * stretches))
    between = around(runs, len(corpus.ids))
    return runs, [slice(one.stop - margin, other.start + margin) for one, other in pairwise(between)]


def held_back(corpus: Corpus) -> HeldText:
    """A lone stretch is cut in two."""
    if len(corpus.ids) < TINY:
        return HeldText([], [], [], [slice(0, len(corpus.ids))])
    runs, left_out = held_spans(corpus)
    stretches = np.cumsum([0, *(one.stop != other.start for one, other in pairwise(runs))])
    ids = [np.asarray(corpus.ids[run]) for run in runs]
    if not stretches.any():
        ids, stretches = np.array_split(np.concatenate(ids), 2), np.arange(2)
    fitted, scored = (
        [run for run, at in zip(ids, stretches, strict=True) if at % 2 == side] for side in (0, 1)
    )
    return HeldText(fitted, scored, left_out, around(left_out, len(corpus.ids)))
