"""The widths of a model of text, and the residual stream that follows from them."""

from dataclasses import dataclass, replace

from tru_py.core.model import aligned
from tru_py.passes.circuit.residual import Faint, Group, Residual, in_groups
from tru_py.passes.common.sizing import off_super_block

TRAITS = 3
PREDICTION = 4.0  # small beside the ids, so that it leaves the norm alone
IDENTITY = 64.0  # also of the marks, which share a quantised block with the id
CONTEXT_CODE = IDENTITY / 2048  # in the coordinates of the earlier ids, until those arrive
COPY_TARGET = 16.0  # large enough that the faint source keeps its norm weight within f16
COPY_SOURCE = COPY_TARGET / 256  # a token's own copy code stays in the stream, so it must be faint
MAX_CONTEXT_CODES = 64  # their noise adds up in a memory's gate


@dataclass(frozen=True)
class TextShape:
    rank: int  # of the prediction
    copy_width: int  # of a copy code, with the match coordinate; 0 where nothing is copied
    head_size: int
    depth: int  # how many tokens back a memory can match
    id_width: int = 0
    memories: int = 0
    quantised: bool = True
    rests: bool = True  # whether prompts open with a start token, on which attention can rest


def back(offset: int) -> str:
    """The subspace that holds the id of the token `offset` back."""
    return f"{offset} back" if offset else "token"


def context_codes(residual: Residual) -> slice:
    return slice(first := residual.at(back(1)), min(first + MAX_CONTEXT_CODES, residual.width))


def text_residual(shape: TextShape) -> Residual:
    copied: Group = {
        "copy": (shape.copy_width - 1, "a token's faint copy code, then the codes that retrieval brings"),
        "match": (1, "the share of a long match's attention that found one"),
    }
    own: Group = {
        "token": (shape.id_width, "this token's id"),
        "constant": (1, "stands in for every bias, and carries the prior"),
        "start": (1, "marks the start token, where attention rests"),
        "rested": (1, "the share of attention that found no recent repeat"),
        "traits": (TRAITS, "this token's rarity, commonness and burstiness"),
    }
    earlier = {
        back(at): (shape.id_width, f"faint context codes, then the id {at} back")
        for at in range(1, shape.depth + 1)
    }
    predicted: Group = {"prediction": (shape.rank, "the next token, as the output head reads it")}
    subspaces = in_groups([predicted, *[copied] * bool(shape.copy_width), own, earlier])
    sizes = dict.fromkeys([*own, *earlier], IDENTITY) | {"prediction": PREDICTION}
    plain = Residual(subspaces, off_super_block(aligned(subspaces[back(shape.depth)].stop)), sizes)
    faint = [Faint(context_codes(plain), CONTEXT_CODE, back(1))]
    if not shape.copy_width:
        return replace(plain, faint=faint)
    both = replace(
        subspaces["copy"], stop=subspaces["match"].stop, purpose="both as one, for the head that copies both"
    )
    faint.append(Faint(both.span, COPY_SOURCE, "copy"))
    return Residual(
        subspaces | {"copy and match": both},
        plain.width,
        sizes | {"copy and match": COPY_TARGET},
        faint,
        ["copy and match"],
    )
