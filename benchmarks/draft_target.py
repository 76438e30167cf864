"""A llama-shaped model of the Hugging Face hub as a Q8_0 GGUF, to be drafted for."""

import json
from pathlib import Path

import gguf
from huggingface_hub import snapshot_download
from safetensors.torch import load_file

from tru_py.storage import keys
from tru_py.storage.container import Container, write_container
from tru_py.storage.tensors import Tensor
from tru_py.tokenizing.borrowing import borrowed_vocabulary

TARGET = "HuggingFaceTB/SmolLM2-135M-Instruct"
SETTINGS = {
    keys.CONTEXT_LENGTH: "max_position_embeddings",
    keys.WIDTH: "hidden_size",
    keys.BLOCKS: "num_hidden_layers",
    keys.UNITS: "intermediate_size",
    keys.HEADS: "num_attention_heads",
    keys.KEY_HEADS: "num_key_value_heads",
    keys.NORM_EPSILON: "rms_norm_eps",
    keys.ROPE_THETA: "rope_theta",
}


def write_target(path: Path) -> None:
    folder = Path(snapshot_download(TARGET, allow_patterns=["*.json", "model.safetensors"]))
    config = json.loads((folder / "config.json").read_text())
    config["rope_theta"] = float(config["rope_theta"])
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    half = config["hidden_size"] // config["num_attention_heads"] // 2
    tensors = {}
    for name, stored in load_file(folder / "model.safetensors").items():
        weights = stored.float().numpy()
        if name.endswith(("q_proj.weight", "k_proj.weight")):  # RoPE's pairs become neighbours
            weights = weights.reshape(-1, 2, half, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
        tensors[names.get_name(name, (".weight",))] = Tensor.of(
            weights, "q8_0" if weights.ndim > 1 else "f32"
        )
    entries = {key.format(arch=keys.LLAMA): config[name] for key, name in SETTINGS.items()}
    entries |= borrowed_vocabulary(str(folder / "tokenizer.json")).entries
    entries |= {
        gguf.Keys.Tokenizer.BOS_ID: config["bos_token_id"],
        gguf.Keys.Tokenizer.EOS_ID: config["eos_token_id"],
    }
    write_container(Container({gguf.Keys.General.ARCHITECTURE: keys.LLAMA, **entries}, tensors), path)
