"""libllama through ctypes. It runs as a process of its own, since llama.cpp aborts on some faults.

Settings are structs whose layout changes between builds. They are kept opaque, and a field is found by the
default values around it.
"""

import ctypes
import json
import os
import sys
from ctypes import POINTER, c_bool, c_char_p, c_float, c_int8, c_int32, c_void_p
from typing import Any

import numpy as np

_F32, _F16 = 0, 1  # ggml's types
_BATCH = 512


class _Settings(ctypes.Structure):
    _fields_ = (("words", c_int32 * 128),)

    def find(self, defaults: list[int]) -> int:
        words = list(self.words)
        for at in range(48):
            if words[at : at + len(defaults)] == defaults:
                return at
        sys.exit("error: tru does not know the settings of this build of llama.cpp")


class _Batch(ctypes.Structure):
    _fields_ = (
        ("count", c_int32),
        ("tokens", POINTER(c_int32)),
        *((name, c_void_p) for name in ("embeddings", "positions", "sequence_counts", "sequences")),
        ("wanted", POINTER(c_int8)),
    )


class _Model:
    def __init__(self, library: str, path: str) -> None:
        self.library = ctypes.CDLL(library, ctypes.RTLD_GLOBAL)
        if hasattr(self.library, "ggml_backend_load_all_from_path"):
            self.call("ggml_backend_load_all_from_path", None, os.fsencode(os.path.dirname(library)))
        self.call("llama_backend_init", None)
        settings = self.call("llama_model_default_params", _Settings)
        self.no_devices = c_void_p()  # an empty list, in the first field, keeps the model on the CPU
        c_void_p.from_buffer(settings).value = ctypes.addressof(self.no_devices)
        self.model = self.pointer("llama_model_load_from_file", os.fsencode(path), settings)
        self.vocabulary = self.pointer("llama_model_get_vocab", self.model)

    def call(self, name: str, result: Any, *arguments: Any) -> Any:
        function = getattr(self.library, name)
        function.restype = result
        return function(*arguments)

    def pointer(self, name: str, *arguments: Any) -> c_void_p:
        return c_void_p(self.call(name, c_void_p, *arguments) or sys.exit(f"error: {name} failed"))

    def tokenize(self, text: str, special: bool) -> Any:
        data = text.encode(errors="replace")
        ids = (c_int32 * (2 * len(data) + 8))()
        options = c_bool(False), c_bool(special)
        count = self.call(
            "llama_tokenize", c_int32, self.vocabulary, c_char_p(data), len(data), ids, len(ids), *options
        )
        return np.ctypeslib.as_array(ids)[:count]

    def context(self, length: int, threads: int, exact: bool) -> c_void_p:
        settings = self.call("llama_context_default_params", _Settings)
        at_length, at_threads = settings.find([512, 2048, 512]), settings.find([4, 4])
        if exact:
            at_flash, at_cache = settings.find([-1, -1, -1, -1, 0]) + 3, settings.find([0, 0, _F16, _F16]) + 2
            settings.words[at_flash] = 0
            settings.words[at_cache : at_cache + 2] = _F32, _F32
        settings.words[at_length] = max(length, _BATCH)
        settings.words[at_threads : at_threads + 2] = threads, threads
        return self.pointer("llama_init_from_model", self.model, settings)

    def logits(self, context: c_void_p, ids: list[int], step: int) -> Any:
        self.call("llama_memory_clear", None, self.pointer("llama_get_memory", context), c_bool(True))
        logits = np.empty((len(ids), self.call("llama_vocab_n_tokens", c_int32, self.vocabulary)), np.float32)
        for start in range(0, len(ids), step):
            part = ids[start : start + step]
            wanted = (c_int8 * len(part))(*[1] * len(part))
            batch = _Batch(len(part), (c_int32 * len(part))(*part), wanted=wanted)
            if self.call("llama_decode", c_int32, context, batch):
                sys.exit("error: llama_decode failed")
            rows = self.call("llama_get_logits", POINTER(c_float), context)
            logits[start : start + step] = np.ctypeslib.as_array(rows, (len(part), logits.shape[1]))
        return logits


def main() -> None:
    """Answer the JSON request on standard input, with one array an item."""
    request = json.load(sys.stdin)
    model = _Model(request["library"], request["model"])
    if "texts" in request:
        arrays = [model.tokenize(text, request["special"]) for text in request["texts"]]
    else:
        context = model.context(max(map(len, request["sequences"])), request["threads"], request["exact"])
        arrays = [
            model.logits(context, ids, 1 if request["stepwise"] else _BATCH) for ids in request["sequences"]
        ]
    np.savez(request["answer"], *arrays)


if __name__ == "__main__":
    main()
