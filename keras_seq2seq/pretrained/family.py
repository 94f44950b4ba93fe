"""What a family of checkpoints must say about itself, and the parts that families share."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import keras
import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.pretrained.checkpoint import Checkpoint
from keras_seq2seq.runtime.options import Task
from keras_seq2seq.text.tokenizer import Tokenizer

_EMBEDDINGS = ("shared", "encoder.embed_tokens", "decoder.embed_tokens", "lm_head")
_ACTIVATIONS = {
    **{name: name for name in ("relu", "gelu", "silu", "swish")},
    **dict.fromkeys(("gelu_new", "gelu_pytorch_tanh"), "gelu_tanh"),
}


class Link(NamedTuple):
    """One of our weights, and the tensor that it comes from."""

    name: str
    variable: keras.Variable
    convert: Callable[[np.ndarray], np.ndarray] = np.asarray


class Family(NamedTuple):
    tokenizer: Callable[[Checkpoint], Tokenizer]
    model: Callable[[Checkpoint, Tokenizer], Seq2Seq]
    links: Callable[[Checkpoint, Any], Iterator[Link]]
    fine_tuning_rate: float | Callable[[Checkpoint], float]
    unused: str = ""  # a pattern for tensors that Transformers does not read either
    task: Task = Task.MAP  # that of a checkpoint which does not say


def dense(name: str, layer: keras.layers.Dense, scale: float = 1.0) -> Iterator[Link]:
    yield Link(f"{name}.weight", layer.kernel, lambda weight: scale * weight.T)
    if layer.use_bias:
        yield Link(f"{name}.bias", layer.bias)


def norm(name: str, layer: Any) -> Iterator[Link]:
    yield Link(f"{name}.weight", layer.gamma)
    if hasattr(layer, "beta"):
        yield Link(f"{name}.bias", layer.beta)


def activation(name: str) -> str:
    if name not in _ACTIVATIONS:
        raise InputError(f"Its activation, {name}, is none of {', '.join(_ACTIVATIONS)}.")
    return _ACTIVATIONS[name]


def embedding_name(checkpoint: Checkpoint, own: str) -> str:
    """A tied matrix may be stored under any of its names."""
    names = (f"{name}.weight" for name in (own, *_EMBEDDINGS))
    return next((name for name in names if name in checkpoint.tensors), "shared.weight")


def has_own_output_layer(checkpoint: Checkpoint) -> bool:
    """A configuration is not enough: a T5 that says "tied" may have two different matrices."""
    if "lm_head.weight" not in checkpoint.tensors:
        return checkpoint.config.get("tie_word_embeddings") is False
    table = checkpoint.tensor(embedding_name(checkpoint, "decoder.embed_tokens"))
    return not np.array_equal(table, checkpoint.tensor("lm_head.weight"))


def outer_links(checkpoint: Checkpoint, model: Any) -> Iterator[Link]:
    """Every copy of a tied matrix is linked, so that copies which differ are found out."""
    source, target = model.source_embedding.table, model.target_embedding.table
    yield Link(embedding_name(checkpoint, "encoder.embed_tokens"), source)
    yield Link(embedding_name(checkpoint, "decoder.embed_tokens"), target)
    copies = {"shared.weight": source}
    if isinstance(model.projection, keras.layers.Dense):
        yield Link("lm_head.weight", model.projection.kernel, np.transpose)
    else:
        copies["lm_head.weight"] = target
    yield from (Link(name, table) for name, table in copies.items() if name in checkpoint.tensors)
