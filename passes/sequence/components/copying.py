"""A retrieval head: it attends to earlier tokens and adds their copy codes, which lift those tokens again.

A cache and an induction head differ only in how they score a position.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from tru_py.core.anatomy import Head
from tru_py.passes.sequence import rope
from tru_py.passes.sequence.components.base import Allotment, Component, Gain, Gains, Term
from tru_py.passes.sequence.prompt import Prompt
from tru_py.passes.sequence.residual import back
from tru_py.passes.sequence.retrieval import TRAIT_BOUND, TRAITS
from tru_py.passes.sequence.shape import Widths
from tru_py.passes.sequence.solution import Solution

_MARK_ROWS = 1 + 2 * TRAITS  # of a head's still rows: the start token, and the traits of query and key


@dataclass(frozen=True)
class Retrieval(Component):
    name: str
    purpose: str
    gain: Gain
    # (tokens back from the query, tokens back from the key): the score if those two are the same token
    matches: Mapping[tuple[int, int], float]
    fade: float  # taken off for each token of distance
    key_traits: tuple[float, ...]  # a position's score by trait
    rest: float  # the score of the start token, which copies nothing
    rest_traits: tuple[float, ...]  # added to that, by the query's traits
    subspace: str = "copy"  # "copy and match" also reports how much attention did not rest

    has_head = True

    @property
    def reads(self) -> Sequence[str]:
        return ["copy", "traits", *(back(offset) for pair in self.matches for offset in pair)]

    @property
    def writes(self) -> Sequence[str]:
        return "copy", self.subspace

    @property
    def gains(self) -> Mapping[str, Gain]:
        return {self.name: self.gain}

    def _matches(self, shape: Widths) -> Iterator[tuple[int, int, float]]:
        """Those that the shape has room for, each with its weight on (query's id − ½) · key's id."""
        room = (shape.head_size - rope.first_still(shape.head_size) - _MARK_ROWS) // shape.id_width
        for (asked, found), score in list(self.matches.items())[:room]:
            if found <= shape.depth:
                yield asked, found, 4 * score / shape.id_width

    def terms(self, prompt: Prompt, earlier: Sequence[Term], gains: Gains) -> list[Term]:
        solution, recent = prompt.solution, prompt.recent
        traits = solution.traits[prompt.ids]
        scores = traits @ np.array(self.key_traits, np.float32) - self.fade * prompt.distances
        for asked, found, weight in self._matches(solution.residual.shape):
            scores += (
                weight
                * (solution.ids[recent[prompt.queries, asked]] - 0.5)
                @ solution.ids[recent[:, found]].T
            )
        rests = self.rest + traits[prompt.queries] @ np.array(self.rest_traits, np.float32)
        scores[:, solution.starts[prompt.ids] > 0] = rests[:, None]
        copied = prompt.attention(scores) @ solution.sources[prompt.ids]
        return [Term(self.name, self.subspace, copied, solution.targets)]

    def lower(self, solution: Solution, gains: Gains, allotment: Allotment) -> Sequence[Head]:
        residual, head, bits = solution.residual, allotment.head, solution.residual.shape.id_width
        one, start, traits = residual.at("constant"), residual.at("start"), residual["traits"]
        head.key[head.fade(residual, self.fade), start] = -1
        # A row of one sign survives any quantising, so each reads one mark, and the ids are not centred.
        by_query, by_key = slice(-1 - TRAITS, -1), slice(-_MARK_ROWS, -1 - TRAITS)
        head.query[-1, one], head.key[-1 - TRAITS :, start] = self.rest, 1
        head.query[by_query, traits] = TRAIT_BOUND * np.diag(self.rest_traits)
        head.query[by_key, one], head.key[by_key, traits] = 1, TRAIT_BOUND * np.diag(self.key_traits)
        for index, (asked, found, weight) in enumerate(self._matches(residual.shape)):
            first = rope.first_still(allotment.head_size) + index * bits
            query, key = head.query[first : first + bits], head.key[first : first + bits]
            query[:, residual[back(asked)]] = weight * np.eye(bits)
            head.query[-1, one] += weight * bits / 4  # what two unrelated ids share
            # The start token holds its stand-in's id at every offset, and must match nothing.
            key[:, residual[back(found)]], key[:, start] = np.eye(bits), -solution.ids[solution.opening.token]
        span, gain = residual[self.subspace], gains[self.name]
        identity = np.eye(span.stop - span.start)
        head.value[: len(identity), span], head.output[: len(identity), span] = identity, gain * identity
        place, directed = (allotment.block_index, allotment.head_index), any(a != b for a, b in self.matches)
        return [
            Head(*place, self.name, "retrieval", self.purpose, self.subspace, self.subspace, gain, directed)
        ]
