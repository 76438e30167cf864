"""What each component gains and costs: the recipe without it, compiled afresh, beside the whole.

python benchmarks/ablation.py DATA [CASE...]
"""

import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from clock import print_table
from corpora import cases

from tru_py.core.options import Options
from tru_py.core.threads import serial_blas
from tru_py.metrics.text import score_text
from tru_py.passes.circuit.circuit import Circuit
from tru_py.passes.text.circuit import text_circuit
from tru_py.passes.text.components.offset import OffsetHead
from tru_py.passes.text.plan import plan
from tru_py.passes.text.recipe import compile_corpus
from tru_py.passes.text.shape import TextShape
from tru_py.passes.text.solving.tuning import TEXT
from tru_py.reading.inputs import read_input
from tru_py.reading.request import Reading
from tru_py.storage.llama import encode

TEST_TOKENS = 16_384
LEFT_OUT = {
    "nothing": (),
    "memory": ("memory",),
    "offset tables": ("offset 1", "offset 2", "offset 3"),
    "window": ("window",),
    "topic cache": ("topic cache",),
    "induction": ("induction",),
    "long match and damping": ("long match", "damping"),
    "damping": ("damping",),
    "loop brake": ("loop brake",),
}


def without(names: tuple[str, ...], shape: TextShape) -> Circuit:
    """An offset head still brings its id, which memories and induction need."""
    circuit = text_circuit(shape)
    blocks = [
        [
            OffsetHead(part.offset) if part.name in names else part
            for part in block
            if part.name not in names or isinstance(part, OffsetHead)
        ]
        for block in circuit.blocks
    ]
    return replace(circuit, blocks=blocks)


def main() -> None:
    rows: dict[str, dict[str, Any]] = {label: {"without": label} for label in LEFT_OUT}
    with tempfile.TemporaryDirectory() as scratch, serial_blas():
        known = cases(Path(sys.argv[1]), Path(scratch))
        for name in sys.argv[2:] or ["tinystories", "quijote", "linux-c-1MB"]:
            case = known[name]()
            reading = Reading(format="text", tokenizer="word" if case.options else None, distinct=True)
            corpus: Any = read_input([case.train], reading).data
            test: Any = read_input([case.test], Reading(format="text"), vocabulary=corpus.vocabulary).data
            for label, names in LEFT_OUT.items():
                began = time.process_time()
                shape = plan(corpus.vocabulary, len(corpus.ids), Options(), TEXT)
                shape = replace(shape, memories=0) if "memory" in names else shape
                model = compile_corpus(corpus, shape, TEXT, partial(without, names)).model
                seconds = time.process_time() - began
                size = sum(tensor.data.nbytes for tensor in encode(model).tensors.values()) / 1e6
                scores = score_text(model, replace(test, ids=test.ids[:TEST_TOKENS]), dtype=np.float32).scores
                rows[label][name] = f"{scores[0].value:.1f}, {size:.1f} MB, {seconds:.1f} s"
    print_table(list(rows.values()))


if __name__ == "__main__":
    main()
