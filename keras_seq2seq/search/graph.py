"""The whole generating graph. `model.generate`, the SavedModel and the ONNX file all trace this."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from keras_seq2seq.runtime.engines.saved_model import on_a_cpu
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import LengthRule, Manifest
from keras_seq2seq.runtime.options import NO_SCORE, Status
from keras_seq2seq.runtime.results import OUTPUTS
from keras_seq2seq.search.contract import Hypotheses, Request
from keras_seq2seq.search.ops import count, longest
from keras_seq2seq.search.request import make_request
from keras_seq2seq.tensors import Tensor

Search = Callable[[Sequence[Tensor], Request], Hypotheses]


def input_specs(manifest: Manifest) -> dict[str, tf.TensorSpec]:
    """The source's inputs, then the optional ones."""
    specs = {
        name: tf.TensorSpec(shape, dtype, name)
        for name, (shape, dtype) in manifest.sources.graph_inputs.items()
    }
    return specs | specs_of(manifest.option_inputs(manifest.defaults))


def specs_of(defaults: Mapping[str, Tensor]) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec([None] * x.ndim, x.dtype, name) for name, x in defaults.items()}


def generate(
    search: Search, manifest: Manifest, inputs: Mapping[str, Tensor], rule: LengthRule
) -> dict[str, Tensor]:
    """Returns the tensors named in `OUTPUTS`. The numbers in `rule` may be tensors too."""
    sources = manifest.sources.check(inputs, manifest)
    request, valid = make_request(inputs, sources, manifest, rule)
    rows = tf.where(count(valid) > 0, tf.size(valid), 1)  # of an invalid batch, only one
    first, *others = (each[:rows] for each in sources.inputs)
    found = search([first[:, : longest(sources.extents, valid)], *others], request)
    outputs = _present(found, request.wanted, valid, manifest.pad_id)
    batch = tf.shape(inputs[next(iter(manifest.sources.graph_inputs))])[
        0
    ]  # the check may add a row
    return {name: output[:batch] for name, output in zip(OUTPUTS, outputs, strict=True)}


def _present(found: Hypotheses, searched: Tensor, valid: Tensor, pad_id: int) -> list[Tensor]:
    lengths = tf.where(searched[:, None], found.lengths, 0)
    width = tf.reduce_max(lengths)
    real = tf.range(width)[None, None, :] < lengths[:, :, None]
    # A blank source has one certain output, the empty one.
    certain = valid[:, None] & (tf.range(tf.shape(lengths)[1])[None, :] == 0)
    scores = tf.where(searched[:, None], found.scores, tf.where(certain, 0.0, NO_SCORE))
    status = tf.where(searched, found.cut[:, 0], int(Status.FINISHED))
    # Weights that hold NaN, or vectors so large that they overflow, leave no output at all.
    valid &= scores[:, 0] > NO_SCORE
    return [
        tf.cast(tf.where(real, found.ids[:, :, :width], pad_id), tf.int64),
        tf.where(real, found.token_scores[:, :, :width], 0.0),
        tf.cast(lengths, tf.int64),
        scores,
        tf.cast(tf.where(valid, status, int(Status.INVALID_INPUT)), tf.int64),
    ]


def traced(function: Callable[[Mapping[str, Tensor], LengthRule], Any], manifest: Manifest) -> Any:
    """One trace serves every request. The length rule is an input, since training changes it."""
    rule = LengthRule(tf.TensorSpec([], tf.float32), tf.TensorSpec([], tf.int32))
    specs = [input_specs(manifest), rule]
    return tf.function(function, input_signature=specs, autograph=False)


class TracedGenerator(Generator):
    def __init__(self, function: Any, manifest: Manifest, workers: int | None = 1) -> None:
        """`function` comes from `traced`."""
        super().__init__(manifest, on_a_cpu(workers))
        self.function = function

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        outputs = self.function(inputs, self.manifest.length_rule)
        return {name: tensor.numpy() for name, tensor in outputs.items()}
