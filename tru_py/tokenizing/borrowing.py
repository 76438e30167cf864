"""Vocabularies that other models made: GPT-2's, a tokenizer.json, or the one in a GGUF."""

import json
import logging
import os
from typing import Any

import tokenizers
from gguf import Keys, TokenType

from tru_py.core.errors import TruError
from tru_py.core.vocabulary import Vocabulary
from tru_py.storage.llama import stored_vocabulary
from tru_py.storage.parser import read_container
from tru_py.tokenizing.base import END_MARK
from tru_py.tokenizing.bpe import SPLITS, BytePairTokenizer, bpe_vocabulary

GPT_2 = "openai-community/gpt2"  # on the Hugging Face hub
MAX_JSON_BYTES = 200_000_000
_END_NAMES = (END_MARK, "<|end_of_text|>", "</s>", "<eos>", "[EOS]")


def _split_name(described: dict[str, Any] | None) -> str:
    """llama.cpp's name for a pre-tokenizer."""
    steps = (described or {}).get("pretokenizers", [described or {}])
    *before, last = steps or [{}]
    if last.get("type") != "ByteLevel":
        raise TruError("it is not a byte-level BPE tokenizer")
    if last["add_prefix_space"]:
        raise TruError("it adds a space before the text, which llama.cpp would not")
    if last["use_regex"] and not before:
        return "gpt-2"
    if last["use_regex"] and before == [{"type": "Digits", "individual_digits": True}]:
        return "smollm"
    patterns = [step.get("pattern", {}).get("Regex") for step in before]
    for name, pattern in SPLITS.items():
        if patterns == [pattern] and not last["use_regex"]:
            return name
    raise TruError("it splits text by a rule other than those of GPT-2, SmolLM, Llama 3 and Qwen 2")


def _from_tokenizer(tokenizer: tokenizers.Tokenizer) -> Vocabulary:
    described = json.loads(tokenizer.to_str())
    if described["model"]["type"] != "BPE" or not described["model"]["merges"]:
        raise TruError("it is not a byte-level BPE tokenizer")
    if described["normalizer"] not in (None, {"type": "NFC"}, {"type": "Sequence", "normalizers": []}):
        raise TruError("it changes text before splitting it, which llama.cpp would not")
    split = _split_name(described["pre_tokenizer"])
    names = {token: name for name, token in tokenizer.get_vocab().items()}
    if max(names) > 2 * len(names):
        raise TruError("most of its ids have no token")
    tokens = [names.get(token, f"<|unused {token}|>") for token in range(max(names) + 1)]
    kinds = dict.fromkeys(set(range(len(tokens))) - names.keys(), TokenType.UNUSED)
    for added in described["added_tokens"]:
        kinds[added["id"]] = TokenType.CONTROL if added["special"] else TokenType.USER_DEFINED
    if (name := next((name for name in _END_NAMES if name in tokens), None)) is None:
        tokens.append(name := END_MARK)
    end = tokens.index(name)
    merges = [" ".join(pair) for pair in described["model"]["merges"]]
    return bpe_vocabulary(tokens, merges, kinds | {end: TokenType.CONTROL}, end, end, split)


def _from_json(path: str) -> Vocabulary:
    if os.path.getsize(path) > MAX_JSON_BYTES:
        raise TruError(f"it is larger than {MAX_JSON_BYTES // 10**6} MB")
    with open(path, "rb") as file:
        data = file.read()
    try:
        tokenizer = tokenizers.Tokenizer.from_str(data.decode(json.detect_encoding(data)))
    except Exception as error:  # the library raises nothing narrower
        raise TruError(f"it is neither a GGUF nor a tokenizer.json ({error})") from error
    return _from_tokenizer(tokenizer)


def _from_gguf(path: str) -> Vocabulary:
    """Every entry that llama.cpp compares between a model and its draft."""
    entries = stored_vocabulary(read_container(path)).entries
    if str(entries.get(Keys.Tokenizer.MODEL)) != "gpt2":
        raise TruError("it is not a byte-level BPE tokenizer")
    kept = {
        key: value for key, value in entries.items() if key.startswith("tokenizer.ggml.") and _held(value)
    }
    # llama.cpp adds a start token to these rules unless the file says otherwise.
    implied = str(kept.get(Keys.Tokenizer.PRE)) in ("llama-bpe", "llama3", "llama-v3", "lfm2")
    return Vocabulary(kept).with_start(bool(kept.get(Keys.Tokenizer.ADD_BOS, implied)))


def _held(value: Any) -> bool:
    """Whether the writer can store an entry: no list is empty, and whole numbers are 32 bits, unsigned."""
    return 0 <= value < 2**32 if isinstance(value, int) else isinstance(value, float) or len(value) > 0


def _gpt2() -> Vocabulary:
    import huggingface_hub

    logging.getLogger(huggingface_hub.__name__).setLevel(logging.ERROR)
    path = huggingface_hub.try_to_load_from_cache(GPT_2, "tokenizer.json")
    try:
        path = path if isinstance(path, str) else huggingface_hub.hf_hub_download(GPT_2, "tokenizer.json")
    except Exception as error:  # the hub's client raises its transport's errors too
        raise TruError(f"downloading {GPT_2} failed; pass a copy of its tokenizer.json instead") from error
    return _from_json(path)


def borrowed_vocabulary(name: str) -> Vocabulary:
    """The vocabulary of "gpt2", or of the tokenizer.json or GGUF at this path."""
    if name != "gpt2" and not os.path.isfile(name):
        raise TruError(f"the tokenizer must be bpe, word, gpt2, a tokenizer.json or a GGUF, not {name!r}")
    try:
        if name == "gpt2":
            return _gpt2()
        with open(name, "rb") as file:
            vocabulary = _from_gguf(name) if file.read(4) == b"GGUF" else _from_json(name)
        return BytePairTokenizer(vocabulary).vocabulary  # which refuses what it cannot encode
    except TruError as error:
        raise TruError(f"cannot use the tokenizer {name}: {error}") from error
