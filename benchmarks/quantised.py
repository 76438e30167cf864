"""The perplexity of llama-quantize's copies of a model.

python benchmarks/quantised.py MODEL TEST
"""

import sys
import tempfile
from pathlib import Path

from clock import print_table, timed

from tru_py.runtime import llama_cpp


def main() -> None:
    model, test = map(Path, sys.argv[1:])
    row = {"as compiled": llama_cpp.perplexity(model, test)}
    with tempfile.TemporaryDirectory() as scratch:
        for kind in ("Q6_K", "Q5_K_M", "Q4_K_M"):
            timed(["llama-quantize", "--allow-requantize", model, Path(scratch) / "copy.gguf", kind])
            row[kind] = llama_cpp.perplexity(Path(scratch) / "copy.gguf", test)
    print_table([row])


if __name__ == "__main__":
    main()
