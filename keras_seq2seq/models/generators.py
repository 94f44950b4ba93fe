"""Generating with a model in memory: here on TensorFlow, and in a child process otherwise."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.backend.current import backend
from keras_seq2seq.models.interface import manifest_of, network_of
from keras_seq2seq.models.mirror import Mirror
from keras_seq2seq.runtime.generators.base import Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.search.contract import Hypotheses, Request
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

    def search(source: Sequence[Tensor], request: Request) -> Hypotheses:
        tied = network.tied_embedding
        return network.search(source, request, tied and ops.transpose(tied.table.value))

    def trace(manifest: Manifest) -> Any:
        # A trace outlives the choice of a language. Python refuses a source that has none.
        return traced(search, replace(manifest, needs_language=False))

    if tokenizer and tokenizer is not manifest.tokenizer:
        manifest = manifest.with_tokenizer(tokenizer)
        return TracedGenerator(trace(manifest), manifest, workers)
    network.traced_search = network.traced_search or trace(manifest)
    return TracedGenerator(network.traced_search, manifest, workers)


class _MirroredGenerator(Generator):
    def __init__(self, mirror: Mirror, manifest: Manifest) -> None:
        super().__init__(manifest)
        self._mirror = mirror

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return self._mirror.call(_run, inputs)


def _run(model: keras.Model, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
    return traced_generator(model).run(inputs)
