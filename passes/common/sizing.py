"""The size dial: choosing the best shape whose file keeps within `--size`."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tru_py.core.errors import TruError
from tru_py.core.model import ALIGNMENT
from tru_py.core.options import DEFAULT_SIZE, Options
from tru_py.core.vocabulary import Vocabulary
from tru_py.storage.llama import overhead

Shape = TypeVar("Shape")

SUPER_BLOCK = 256  # weights that share a scale in llama-quantize's K types


def off_super_block(width: int) -> int:
    """A row that K types cannot hold. llama-quantize then keeps blocks of 32, each with its own scale."""
    return width if width % SUPER_BLOCK else width + ALIGNMENT


def weight_budget(vocabulary: Vocabulary, options: Options) -> int:
    """The bytes that the cap leaves for tensors."""
    return (DEFAULT_SIZE if options.size is None else options.size) - overhead(vocabulary)


def first_fitting(
    shapes: Sequence[Shape],
    weight_bytes: Callable[[Shape], float],
    vocabulary: Vocabulary,
    options: Options,
    oversized: Shape,
) -> Shape:
    """`shapes` run from the best to the smallest. If none meets the default cap, it yields to `oversized`."""
    budget = weight_budget(vocabulary, options)
    for shape in shapes:
        if weight_bytes(shape) <= budget:
            return shape
    if options.size is None:
        return oversized
    least = options.size - budget + weight_bytes(shapes[-1])
    raise TruError(
        f"--size is too small for {len(vocabulary):,} tokens; the least is {least // 1000 + 1:.0f}kB"
    )
