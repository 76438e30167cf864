"""The names of entries and tensors in tru's files."""

from gguf import Keys

VERSION = 2  # of the file format: these names, and what they hold

FORMAT_VERSION = "tru.format_version"
KIND = "tru.kind"  # text, links, walks or histories
ANATOMY = "tru.anatomy"
CERTIFICATE = "tru.certificate"

LLAMA = "llama"
CLIFFORD = "tru-clifford"  # an architecture that llama.cpp does not know, so that it refuses the file

# Entries, each with an {arch} to fill in.
CONTEXT_LENGTH = Keys.LLM.CONTEXT_LENGTH
WIDTH = Keys.LLM.EMBEDDING_LENGTH
BLOCKS = Keys.LLM.BLOCK_COUNT
UNITS = Keys.LLM.FEED_FORWARD_LENGTH
TOKENS = Keys.LLM.VOCAB_SIZE
HEADS = Keys.Attention.HEAD_COUNT
KEY_HEADS = Keys.Attention.HEAD_COUNT_KV
HEAD_SIZES = (Keys.Attention.KEY_LENGTH, Keys.Attention.VALUE_LENGTH, Keys.Rope.DIMENSION_COUNT)
NORM_EPSILON = Keys.Attention.LAYERNORM_RMS_EPS
ROPE_THETA = Keys.Rope.FREQ_BASE

# Sampler defaults that llama.cpp obeys, by the field of Sampling that holds them.
SAMPLING = {
    "temperature": "general.sampling.temp",
    "top_k": "general.sampling.top_k",
    "top_p": "general.sampling.top_p",
    "min_p": "general.sampling.min_p",
    "repeat_penalty": "general.sampling.penalty_repeat",
    "penalty_window": "general.sampling.penalty_last_n",
}

# Tensors, by the field of Model or Block that holds them.
MODEL_TENSORS = {"embedding": "token_embd", "output_norm": "output_norm", "unembedding": "output"}
BLOCK_TENSORS = {
    "attention_norm": "attn_norm",
    "query": "attn_q",
    "key": "attn_k",
    "value": "attn_v",
    "output": "attn_output",
    "feed_norm": "ffn_norm",
    "gate": "ffn_gate",
    "up": "ffn_up",
    "down": "ffn_down",
    "wedge": "attn_wedge",
    "blend": "attn_blend",
}


def tensor_name(field: str, block: int | None = None) -> str:
    if block is None:
        return f"{MODEL_TENSORS[field]}.weight"
    return f"blk.{block}.{BLOCK_TENSORS[field]}.weight"
