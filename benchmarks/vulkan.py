"""The default text and graph models on llama.cpp's Vulkan back end, beside the f64 reference.

Usage: python benchmarks/vulkan.py
It uses the first Vulkan device, even a software one such as that of Debian's mesa-vulkan-drivers.
"""

import os
import sys
import tempfile
from pathlib import Path

import numpy as np
from clock import print_table
from ecosystem import cases
from scipy.special import log_softmax

import tru_py
from tru_py.reference.forward import Forward
from tru_py.runtime import llama_cpp
from tru_py.runtime.installed import program, run
from tru_py.tokenizing.tokenizer import tokenizer_for

DEVICE = "Vulkan0"
TOKENS = 128
BOUND = 0.01  # on the ratio of perplexities, less 1


def perplexity(logits: np.ndarray, ids: list[int]) -> float:
    own = log_softmax(logits[:-1].astype(float), axis=1)[np.arange(len(ids) - 1), ids[1:]]
    return float(np.exp(-own.mean()))


def main() -> None:
    os.environ.setdefault("GGML_VK_VISIBLE_DEVICES", "0")  # otherwise llama.cpp passes over a software device
    devices = run([program("llama-results"), "--list-devices"]).stdout.decode()
    if DEVICE not in devices:
        sys.exit("llama.cpp finds no Vulkan device; on Debian, install mesa-vulkan-drivers")
    print(devices)
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for label, source, options, prompts in cases(Path(folder)):
            tru_py.compile(source, path := Path(folder, "model.gguf"), **options)
            model = tru_py.load(path)
            sample = tru_py.generate(model, prompts[0], max_tokens=TOKENS, seed=0, ignore_end=True)
            ids = [*tokenizer_for(model.vocabulary).prompt(prompts[0]).tolist(), *sample.tokens]
            reference = Forward(model).logits(ids)
            for steps, stepwise in (("batched", False), ("stepwise", True)):
                [found] = llama_cpp.logits(path, [ids], stepwise, device=DEVICE)
                change = perplexity(found, ids) / perplexity(reference, ids) - 1
                row = {"Input": label, "Steps": steps, "Perplexity": f"{change:+.2%}"}
                row["Largest logit gap"] = f"{np.abs(found - reference).max():.3f}"
                rows.append(row | {"Verdict": "agrees" if abs(change) <= BOUND else "FAILS"})
    print_table(rows)
    sys.exit(any(row["Verdict"] == "FAILS" for row in rows))


if __name__ == "__main__":
    main()
