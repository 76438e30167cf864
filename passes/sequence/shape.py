"""The widths of a sequence model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Widths:
    rank: int  # of the prediction
    copy_width: int  # of a copy code, with the match coordinate
    head_size: int
    depth: int  # how many tokens back a memory can match
    id_width: int = 0
    neurons: int = 0  # in each block
    quantised: bool = True
