"""The tensors and settings of transformers' LlamaForCausalLM."""

from typing import Any

import numpy as np

from tru_py.core.aliases import Array
from tru_py.core.errors import TruError
from tru_py.core.model import Model
from tru_py.reference.sampling import Sampling

_BLOCK_TENSORS = {
    "attention_norm": "input_layernorm",
    "query": "self_attn.q_proj",
    "key": "self_attn.k_proj",
    "value": "self_attn.v_proj",
    "output": "self_attn.o_proj",
    "feed_norm": "post_attention_layernorm",
    "gate": "mlp.gate_proj",
    "up": "mlp.up_proj",
    "down": "mlp.down_proj",
}


def _in_halves(weights: Array, heads: int) -> Array:
    """RoPE turns the rows (2i, 2i + 1) of a head in a GGUF, and (i, i + size/2) in transformers."""
    return weights.reshape(heads, -1, 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def tensors(model: Model) -> dict[str, Array]:
    named = {"model.embed_tokens": model.embedding, "model.norm": model.output_norm}
    if model.unembedding is not None:
        named["lm_head"] = model.unembedding
    for index, block in enumerate(model.blocks):
        for field, name in _BLOCK_TENSORS.items():
            weights = getattr(block, field)
            turned = field in ("query", "key")
            named[f"model.layers.{index}.{name}"] = _in_halves(weights, model.heads) if turned else weights
    for name, weights in named.items():
        if not np.isfinite(weights).all():
            raise TruError(f"the tensor {name} holds a weight that is not finite")
    return {f"{name}.weight": np.ascontiguousarray(weights, np.float32) for name, weights in named.items()}


def _token_ids(model: Model) -> dict[str, int]:
    return {"bos_token_id": model.vocabulary.start, "eos_token_id": model.vocabulary.end}


def config(model: Model) -> dict[str, Any]:
    return {
        "architectures": ["LlamaForCausalLM"],
        "model_type": "llama",
        "dtype": "float32",
        "vocab_size": len(model.embedding),
        "hidden_size": model.width,
        "intermediate_size": model.units,
        "num_hidden_layers": len(model.blocks),
        "num_attention_heads": model.heads,
        "num_key_value_heads": model.heads,
        "head_dim": model.head_size,
        "hidden_act": "silu",
        "max_position_embeddings": model.context_length,
        "rms_norm_eps": model.norm_epsilon,
        "rope_theta": model.rope_theta,
        "tie_word_embeddings": model.unembedding is None,
        **_token_ids(model),
    }


def generation_config(model: Model) -> dict[str, Any]:
    """The defaults of `tru generate`."""
    sampling = Sampling(**model.sampling)  # type: ignore[arg-type]
    names = ("temperature", "top_k", "top_p", "min_p")
    drawn = {"do_sample": True, **{name: getattr(sampling, name) for name in names}}
    return {
        **_token_ids(model),
        "pad_token_id": model.vocabulary.end,
        "repetition_penalty": float(sampling.repeat_penalty),
        **(drawn if sampling.temperature else {}),
    }
