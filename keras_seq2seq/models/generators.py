"""Generating with a model in memory: here on TensorFlow, and in a child process otherwise."""

import json
import zlib
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.backend.choice import require_tensorflow
from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.backend.tensorflow_process import TensorFlowProcess
from keras_seq2seq.models import lora
from keras_seq2seq.models.copying import check_not_quantized
from keras_seq2seq.models.interface import manifest_of, network_of
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import LengthRule, Manifest
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.tokenizer import Tokenizer


def generator_of(model: keras.Model, workers: int | None = 1) -> Generator:
    """All of a model's generators share one trace of the search."""
    if backend.can_search:
        return traced_generator(model, workers)
    network = network_of(model)
    if not (network.traced_search and network.traced_search.process.is_alive):
        network.traced_search = Mirror(model, "Generating with a Keras model")
    network.traced_search.update(model)
    return _MirroredGenerator(network.traced_search, manifest_of(model))


def traced_generator(
    model: keras.Model, workers: int | None = 1, tokenizer: Tokenizer | None = None
) -> Generator:
    """On TensorFlow. A `tokenizer` that frames texts otherwise than the model's is traced anew."""
    from keras_seq2seq.search.graph import TracedGenerator, traced

    network, manifest = network_of(model), manifest_of(model)

    def trace(manifest: Manifest) -> Any:
        # A trace outlives the choice of a language. Python refuses a source that has none.
        manifest = replace(manifest, needs_language=False)

        def graph(inputs: Mapping[str, Tensor], rule: LengthRule) -> dict[str, Tensor]:
            columns = [ops.transpose(each.table.value) for each in network.tied_embeddings]
            return network.graph(manifest, inputs, rule, columns)

        return traced(graph, manifest)

    if tokenizer and tokenizer is not manifest.tokenizer:
        manifest = manifest.with_tokenizer(tokenizer)
        return TracedGenerator(trace(manifest), manifest, workers)
    network.traced_search = network.traced_search or trace(manifest)
    return TracedGenerator(network.traced_search, manifest, workers)


class _MirroredGenerator(Generator):
    def __init__(self, mirror: "Mirror", manifest: Manifest) -> None:
        super().__init__(manifest)
        self._mirror = mirror

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return self._mirror.call(_run, inputs)


def _run(model: keras.Model, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    return traced_generator(model).run(inputs)


class Mirror:
    """A model's copy in a TensorFlow process, which searches and exports for the other backends.

    It has the model's layers and settings as they were at first, with LoRA merged.
    """

    def __init__(self, model: keras.Model, purpose: str) -> None:
        require_tensorflow(purpose)
        if lora.is_enabled(model):
            check_not_quantized(model)
        self.process = TensorFlowProcess()
        self._checksums: dict[int, int] = {}
        config = model.get_config()
        self.process.call(_build, type(model), config, _custom_objects(model, config))

    def update(self, model: keras.Model) -> None:
        """Sends the weights that have changed, one at a time."""
        backend.attach_state(model)
        for index, (_, value) in enumerate(lora.merged_weights(model)):
            checksum = zlib.crc32(np.ascontiguousarray(value).ravel().view(np.uint8).data)
            if self._checksums.get(index) != checksum:
                self.process.call(_assign, index, value)
                self._checksums[index] = checksum

    def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Returns `function(copy, *args)`."""
        return self.process.call(_apply, function, args)


def _custom_objects(model: keras.Model, config: dict[str, Any]) -> dict[str, Any]:
    """Those that the other process may be unable to import, as from a script or a notebook."""
    described = json.dumps(config, default=str)
    registered = keras.saving.get_custom_objects().items()
    named = {name: each for name, each in registered if json.dumps(name) in described}
    classes = {type(layer) for layer in all_layers(model)}
    named |= {keras.saving.get_registered_name(each): each for each in classes}
    stock = ("keras", "keras_seq2seq")
    return {name: x for name, x in named.items() if x.__module__.split(".")[0] not in stock}


def _build(state: dict[str, Any], cls: Any, config: Any, custom_objects: dict[str, Any]) -> None:
    keras.config.enable_unsafe_deserialization()  # the config is a live model's, not a file's
    keras.saving.get_custom_objects().update(custom_objects)
    state["model"] = cls.from_config(config)
    state["weights"] = state["model"].weights


def _assign(state: dict[str, Any], index: int, value: np.ndarray) -> None:
    state["weights"][index].assign(value)


def _apply(state: dict[str, Any], function: Callable[..., Any], args: tuple[Any, ...]) -> Any:
    return function(state["model"], *args)
