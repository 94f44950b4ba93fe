"""The inputs and outputs of an ONNX file that goes from text to text."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from keras_seq2seq.exporting import byte_rows
from keras_seq2seq.runtime import framing
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.search.indexing import not_empty
from keras_seq2seq.search.request import rows_that_fit
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.arrays import indices
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.pipeline import Pipeline


def optional_inputs(manifest: Manifest) -> dict[str, np.ndarray]:
    inputs = manifest.option_inputs(manifest.defaults) | manifest.switch_inputs()
    return inputs | framing.TEXT_INPUTS | {"source_ids": np.zeros([0, 0], np.int64)}


def generate(search: Callable[[Tensors], Tensors], manifest: Manifest, inputs: Tensors) -> Tensors:
    """Given `source_ids`, the one search takes those in place of the texts. So `OnnxGenerator`
    can do with this file all that it does with any other.
    """
    given_ids = tf.shape(inputs["source_ids"])[0] > 0
    batch = tf.shape(inputs["text"])[0]
    batch = tf.where(given_ids, tf.shape(inputs["source_ids"])[0], batch)
    texts = byte_rows.unpadded(inputs["text"]).only(~given_ids)

    def search_rows(made: Tensors, options: Tensors, rows: Tensor) -> Tensors:
        made |= {"prefix_ids": tf.zeros([0, 0], tf.int64)} if manifest.autoregressive else {}
        own = tf.cond(given_ids, lambda: _given(inputs, made, rows, manifest), lambda: made)
        for name, each in own.items():
            each.set_shape([None] * inputs[name].shape.rank)
        return search(options | rows_that_fit(own, options, manifest))

    texts, padding = texts.take(_first(texts.lengths, batch)), tf.shape(inputs["source_ids"])[1]
    pipeline = Pipeline(manifest, search_rows, texts, inputs, padding=padding)
    found, by_text = pipeline.found, byte_rows.outputs(pipeline)
    rows = tf.minimum(batch, 1) * tf.size(found["status"])  # no text at all still makes a row
    found = {name: each[:rows] for name, each in found.items()}
    return found | {name: each[:batch] for name, each in by_text.items()}


def _first(values: Tensor, count: Tensor) -> Tensor:
    """At least one index, and `count` of them, of which any spare ones repeat the last."""
    return tf.minimum(tf.range(tf.maximum(count, 1)), indices(values)[-1])


def _given(inputs: Tensors, made: Tensors, rows: Tensor, manifest: Manifest) -> Tensors:
    """The caller's inputs for those rows. One that has a single row serves all."""
    chosen = {}
    for name in sorted(made.keys() - {"row_seeds"}):
        fill = 0 if name == "constraint_kinds" else manifest.pad_id
        given = not_empty(inputs[name], fill, axes=inputs[name].shape.rank)
        chosen[name] = tf.gather(given, tf.minimum(rows, tf.shape(given)[0] - 1))
    if manifest.autoregressive:
        numbers = tf.cast(indices(inputs["source_ids"]), tf.int64)
        chosen["row_seeds"] = tf.gather(tf.concat([inputs["row_seeds"], numbers], 0), rows)
    return chosen
