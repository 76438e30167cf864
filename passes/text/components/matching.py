"""How a head of the second block scores earlier positions: by matches of ids, by distance and by traits."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from tru_py.core.aliases import Array
from tru_py.passes.circuit.component import HeadWeights
from tru_py.passes.circuit.residual import Residual
from tru_py.passes.text import rope
from tru_py.passes.text.prompt import Prompt
from tru_py.passes.text.shape import TRAITS, TextShape, back
from tru_py.passes.text.solving.copy_codes import TRAIT_BOUND
from tru_py.passes.text.solving.solution import Solution

_MARK_ROWS = 1 + 2 * TRAITS  # of a head's still rows: the start token, and the traits of query and key


def _room(head_size: int, id_width: int) -> int:
    """How many pairs of ids a head can match."""
    return (head_size - rope.first_still(head_size) - _MARK_ROWS) // id_width


@dataclass(frozen=True)
class Matching:
    # (tokens back from the query, tokens back from the key): the score if those two are the same token
    matches: Mapping[tuple[int, int], float]
    fade: float  # taken off for each token of distance
    key_traits: tuple[float, ...]  # a position's score by trait
    rest: float  # the score of the start token, which copies nothing
    rest_traits: tuple[float, ...]  # added to that, by the query's traits

    @property
    def reads(self) -> list[str]:
        return ["traits", *(back(offset) for pair in self.matches for offset in pair)]

    def within(self, shape: TextShape) -> "Matching":
        """With the matches that a narrow or shallow shape has room for.

        The rest falls by the scores of the others, so that a full match beats it by as much as before.
        """
        near = [pair for pair in self.matches if pair[1] <= shape.depth]
        kept = {pair: self.matches[pair] for pair in near[: _room(shape.head_size, shape.id_width)]}
        return replace(self, matches=kept, rest=self.rest - sum(self.matches.values()) + sum(kept.values()))

    def attention(self, prompt: Prompt) -> Array:
        """(queries, positions)"""
        traits = prompt.solution.traits[prompt.ids]
        scores = traits @ np.array(self.key_traits, np.float32) - np.float32(self.fade) * prompt.distances
        for pair, score in self.matches.items():
            scores += np.float32(score) * prompt.likeness(*pair)
        rests = self.rest + traits[prompt.queries] @ np.array(self.rest_traits, np.float32)
        scores[:, prompt.solution.starts[prompt.ids] > 0] = rests[:, None]
        return prompt.attention(scores)

    def lower(self, solution: Solution, residual: Residual, head: HeadWeights) -> None:
        """Fill in the query and the key."""
        one, start, traits, bits = (
            residual.at("constant"),
            residual.at("start"),
            residual["traits"],
            solution.ids.shape[1],
        )
        if len(self.matches) > _room(len(head.query), bits):
            raise ValueError("a head has more matches than it holds")
        head.key[rope.fade(head, one, self.fade), start] = -1
        # A row of one sign survives any quantising, so each reads one mark, and the ids are not centred.
        by_query, by_key = slice(-1 - TRAITS, -1), slice(-_MARK_ROWS, -1 - TRAITS)
        head.query[-1, one], head.key[-1 - TRAITS :, start] = self.rest, 1
        head.query[by_query, traits] = TRAIT_BOUND * np.diag(self.rest_traits)
        head.query[by_key, one], head.key[by_key, traits] = 1, TRAIT_BOUND * np.diag(self.key_traits)
        for index, ((asked, found), score) in enumerate(self.matches.items()):
            first = rope.first_still(len(head.query)) + index * bits
            query, key = head.query[first : first + bits], head.key[first : first + bits]
            query[:, residual[back(asked)]] = 4 * score / bits * np.eye(bits)
            head.query[-1, one] += score  # what two unrelated ids share
            # The start token holds its stand-in's id at every offset, and must match nothing.
            key[:, residual[back(found)]], key[:, start] = np.eye(bits), -solution.ids[solution.opening.token]
