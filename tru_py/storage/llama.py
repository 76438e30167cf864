"""Between a model and the entries and tensors of its GGUF."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any, cast

import gguf
from pydantic import TypeAdapter, ValidationError

from tru_py.core.aliases import Array, PathLike
from tru_py.core.anatomy import Anatomy, Neurons
from tru_py.core.errors import TruError
from tru_py.core.followers import MAX_FREQUENT, RECORD_BYTES
from tru_py.core.known_links import KEY as KNOWN_LINKS
from tru_py.core.model import Block, Model
from tru_py.core.options import FORMATS
from tru_py.core.vocabulary import Vocabulary
from tru_py.storage import keys
from tru_py.storage.container import Container, entries_size
from tru_py.storage.parser import read_container
from tru_py.storage.tensors import KINDS, Tensor

_RESERVE = 48_000  # bytes for the architecture, the anatomy, the certificate and the tensors' records
_FILE_TYPES = {
    "f32": gguf.LlamaFileType.ALL_F32,
    "f16": gguf.LlamaFileType.MOSTLY_F16,
    "q8_0": gguf.LlamaFileType.MOSTLY_Q8_0,
    "q4_0": gguf.LlamaFileType.MOSTLY_Q4_0,
}


def overhead(vocabulary: Vocabulary) -> int:
    """An upper bound on the bytes of a file besides its weights."""
    return entries_size(vocabulary.entries) + _RESERVE + RECORD_BYTES * min(len(vocabulary), MAX_FREQUENT)


def _architecture(model: Model) -> dict[str, Any]:
    name = keys.CLIFFORD if model.is_clifford else keys.LLAMA
    entries = {
        keys.CONTEXT_LENGTH: model.context_length,
        keys.WIDTH: model.width,
        keys.BLOCKS: len(model.blocks),
        keys.UNITS: model.units,
        keys.TOKENS: len(model.embedding),
        keys.HEADS: model.heads,
        keys.KEY_HEADS: model.heads,
        **dict.fromkeys(keys.HEAD_SIZES, model.head_size),
        keys.NORM_EPSILON: float(model.norm_epsilon),
        keys.ROPE_THETA: float(model.rope_theta),
    }
    return {gguf.Keys.General.ARCHITECTURE: name} | {key.format(arch=name): v for key, v in entries.items()}


def encode(model: Model) -> Container:
    """The model in its stored types. A weight that is not finite there is an error."""
    places: list[tuple[str, int | None]] = [(field, None) for field in keys.MODEL_TENSORS]
    places += [(field, index) for index in range(len(model.blocks)) for field in keys.BLOCK_TENSORS]
    tensors = {}
    for field, index in places:
        values = getattr(model if index is None else model.blocks[index], field)
        if values is not None:
            name = keys.tensor_name(field, index)
            tensors[name] = Tensor.of(values, model.storage.get(field, "f32"))
            if not tensors[name].is_finite():
                raise TruError(f"the tensor {name} holds a weight that is not finite")
    entries = {
        **_architecture(model),
        gguf.Keys.General.NAME: "tru",
        gguf.Keys.General.FILE_TYPE: int(_FILE_TYPES[model.storage.get("embedding", "f32")]),
        gguf.Keys.General.QUANTIZATION_VERSION: gguf.GGML_QUANT_VERSION,
        keys.FORMAT_VERSION: keys.VERSION,
        keys.KIND: model.vocabulary.kind,
        keys.ANATOMY: json.dumps(asdict(model.anatomy)),
        **{keys.SAMPLING[name]: value for name, value in model.sampling.items()},
        **model.vocabulary.entries,
    }
    return Container(entries, tensors)


def _entry(container: Container, key: str, kind: type) -> Any:
    value = container.entries.get(key)
    if not isinstance(value, kind) or (isinstance(value, int | float) and not 0 < value < math.inf):
        raise TruError(f"its entry {key} is missing or unusable")
    return value


def _weights(
    container: Container, field: str, block: int | None, shape: tuple[int, ...], spare: Model | None
) -> Array:
    name = keys.tensor_name(field, block)
    if name not in container.tensors:
        raise TruError(f"its tensor {name} is missing")
    if (tensor := container.tensors[name]).shape != shape:
        raise TruError(f"its tensor {name} has the shape {tensor.shape}, not {shape}")
    return tensor.values(getattr(spare if block is None else spare.blocks[block], field) if spare else None)


def _first_kind(entries: Mapping[str, Any]) -> str:
    """Format version 1 records no kind, but each kind left its own marks."""
    if entries[gguf.Keys.Tokenizer.LIST][1:2] != ["<|tru_end|>"]:
        return "text"
    return "walks" if "tokenizer.tru.walks" in entries else "links" if KNOWN_LINKS in entries else "histories"


def stored_vocabulary(container: Container) -> Vocabulary:
    """The tokenizer of any GGUF."""
    count = len(_entry(container, gguf.Keys.Tokenizer.LIST, list))
    for key in (gguf.Keys.Tokenizer.BOS_ID, gguf.Keys.Tokenizer.EOS_ID):
        if not isinstance(token := container.entries.get(key), int) or not 0 <= token < count:
            raise TruError(f"its entry {key} is missing or unusable")
    entries = {key: value for key, value in container.entries.items() if key.startswith("tokenizer.")}
    if (kind := str(container.entries.get(keys.KIND, "")) or _first_kind(entries)) not in FORMATS:
        raise TruError(f"its entry {keys.KIND} is unusable")
    return Vocabulary(entries, kind)


def _with_kind(run: Neurons) -> Neurons:
    """The first release stored no kinds, and named its two other sorts of neuron after them."""
    return replace(run, kind=cast(Any, run.name)) if run.name in ("limiter", "trained") else run


def _anatomy(container: Container, width: int, blocks: int, heads: int, units: int) -> Anatomy:
    try:
        anatomy = TypeAdapter(Anatomy).validate_json(_entry(container, keys.ANATOMY, str))
    except ValidationError as error:
        raise TruError(f"its entry {keys.ANATOMY} is unusable") from error
    fits = [0 <= part.start <= part.stop <= width for part in anatomy.subspaces.values()]
    fits += [0 <= run.block < blocks and 0 <= run.start <= run.stop <= units for run in anatomy.units]
    fits += [0 <= head.block < blocks and 0 <= head.index < heads for head in anatomy.heads]
    fits += [{head.reads, head.writes} <= anatomy.subspaces.keys() for head in anatomy.heads]
    if not all(fits):
        raise TruError(f"its entry {keys.ANATOMY} names parts that the model lacks")
    return replace(anatomy, units=tuple(map(_with_kind, anatomy.units)))


def _decode(container: Container, spare: Model | None = None) -> Model:
    if keys.FORMAT_VERSION not in container.entries:
        raise TruError("it is a GGUF file, but tru did not make it")
    if (version := _entry(container, keys.FORMAT_VERSION, int)) > keys.VERSION:
        raise TruError(f"its format version is {version}; upgrade tru to read it")
    name = _entry(container, gguf.Keys.General.ARCHITECTURE, str)
    width, blocks, units, heads, size, context_length = (
        _entry(container, key.format(arch=name), int)
        for key in (keys.WIDTH, keys.BLOCKS, keys.UNITS, keys.HEADS, keys.HEAD_SIZES[0], keys.CONTEXT_LENGTH)
    )
    if size % 2:
        raise TruError(f"its head size, {size}, is odd")
    shapes: dict[str, tuple[int, ...]] = {
        **dict.fromkeys(("attention_norm", "feed_norm"), (width,)),
        **dict.fromkeys(("query", "key", "value"), (heads * size, width)),
        **dict.fromkeys(("gate", "up"), (units, width)),
        "output": (width, heads * size),
        "down": (width, units),
    }
    if name == keys.CLIFFORD:
        shapes |= {"wedge": (heads, size, size), "blend": (heads,)}
    vocabulary = stored_vocabulary(container)
    table = (len(vocabulary), width)
    tied = keys.tensor_name("unembedding") not in container.tensors
    firsts = {field: keys.tensor_name(field) for field in keys.MODEL_TENSORS}
    firsts |= {field: keys.tensor_name(field, 0) for field in shapes}
    kinds = {
        field: container.tensors[name].kind for field, name in firsts.items() if name in container.tensors
    }
    return Model(
        vocabulary=vocabulary,
        embedding=_weights(container, "embedding", None, table, spare),
        blocks=tuple(
            Block(
                **{field: _weights(container, field, index, shape, spare) for field, shape in shapes.items()}
            )
            for index in range(blocks)
        ),
        output_norm=_weights(container, "output_norm", None, (width,), spare),
        unembedding=None if tied else _weights(container, "unembedding", None, table, spare),
        heads=heads,
        rope_theta=_entry(container, keys.ROPE_THETA.format(arch=name), float),
        norm_epsilon=_entry(container, keys.NORM_EPSILON.format(arch=name), float),
        context_length=context_length,
        anatomy=_anatomy(container, width, blocks, heads, units),
        storage={
            field: word for field in kinds for word in ("f16", "q8_0", "q4_0") if KINDS[word] == kinds[field]
        },
        sampling={
            name: value if isinstance(value, int) else float(f"{value:.6g}")  # as it was before f32
            for name, key in keys.SAMPLING.items()
            if isinstance(value := container.entries.get(key), int | float)
        },
    )


def decode(container: Container, source: PathLike = "the model") -> Model:
    """The model that a container holds, with exactly its stored weights. Errors name `source`."""
    try:
        return _decode(container)
    except TruError as error:
        raise TruError(f"cannot use {source}: {error}") from error


def as_stored(model: Model, container: Container | None = None) -> Model:
    """The weights that a reader of the model's file, `container`, will get.

    They take the memory of the model's own, so that a compile holds one copy.
    """
    return _decode(container or encode(model), model)


def load(path: PathLike) -> Model:
    """Read a model that tru wrote, or a quantised copy of one."""
    return decode(read_container(path), path)
