"""A vocabulary as a tokenizer.json that gives tru's ids, and has no token that the model lacks."""

import json
from typing import Any

import numpy as np
from gguf import Keys, TokenType
from tokenizers import AddedToken, Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers

from tru_py.core.model import Model
from tru_py.core.vocabulary import UNKNOWN, Vocabulary, chat_template
from tru_py.tokenizing.bpe import BytePairTokenizer
from tru_py.tokenizing.tokenizer import tokenizer_for


def _byte_pairs(vocabulary: Vocabulary, split: str) -> Tokenizer:
    ids = {token: id_ for id_, token in enumerate(vocabulary.tokens)}
    pairs = (merge.partition(" ")[::2] for merge in vocabulary.entries[Keys.Tokenizer.MERGES])
    tokenizer = Tokenizer(models.BPE(ids, [pair for pair in pairs if {*pair, "".join(pair)} <= ids.keys()]))
    spelling = pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False)
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [pre_tokenizers.Split(Regex(split), "isolated"), spelling]
    )
    tokenizer.decoder = decoders.ByteLevel()
    return tokenizer


def _words(vocabulary: Vocabulary) -> Tokenizer:
    """Text is not split at its spaces, so that a run of unknown words is one token."""
    tokenizer = Tokenizer(models.Unigram([(token, -1.0) for token in vocabulary.tokens], UNKNOWN))
    spaces = normalizers.Replace(Regex(r"[\s\x1c-\x1f▁]+"), " ")
    tokenizer.normalizer = normalizers.Sequence([spaces, normalizers.Strip()])
    tokenizer.pre_tokenizer = pre_tokenizers.Metaspace(split=False)
    tokenizer.decoder = decoders.Metaspace(prepend_scheme="never")  # a continuation keeps its first space
    return tokenizer


def _opening(vocabulary: Vocabulary) -> dict[str, Any]:
    """As JSON, since the library's template language cannot name a token with a space or a colon."""
    text = vocabulary.tokens[vocabulary.start]  # transformers.js looks a special token up by its id
    start = [{"SpecialToken": {"id": text, "type_id": 0}}] * vocabulary.adds_start
    first, second = ({"Sequence": {"id": name, "type_id": 0}} for name in "AB")
    token = {"id": text, "ids": [vocabulary.start], "tokens": [text]}
    templates = {"single": [*start, first], "pair": [*start, first, second]}
    return {"type": "TemplateProcessing", **templates, "special_tokens": {text: token}}


def tokenizer_json(vocabulary: Vocabulary) -> dict[str, Any]:
    ours, kinds = tokenizer_for(vocabulary), vocabulary.entries[Keys.Tokenizer.TOKEN_TYPE]
    theirs = (
        _byte_pairs(vocabulary, ours.split) if isinstance(ours, BytePairTokenizer) else _words(vocabulary)
    )
    literal = np.isin(kinds, (TokenType.CONTROL, TokenType.USER_DEFINED, TokenType.UNKNOWN))
    for token in np.flatnonzero(literal).tolist():
        silent = bool(kinds[token] == TokenType.CONTROL)
        theirs.add_tokens([AddedToken(vocabulary.tokens[token], normalized=False, special=silent)])
    return json.loads(theirs.to_str()) | {"post_processor": _opening(vocabulary)}


def tokenizer_config(model: Model) -> dict[str, Any]:
    vocabulary = model.vocabulary
    padding = vocabulary.entries.get(Keys.Tokenizer.PAD_ID, vocabulary.end)
    return {
        "tokenizer_class": "PreTrainedTokenizerFast",
        "bos_token": vocabulary.tokens[vocabulary.start],
        "eos_token": vocabulary.tokens[vocabulary.end],
        "pad_token": vocabulary.tokens[padding],
        "model_max_length": model.context_length,
        "model_input_names": ["input_ids", "attention_mask"],
        "clean_up_tokenization_spaces": False,
        "chat_template": chat_template(vocabulary.adds_start),
        "padding_side": "left",
    }
