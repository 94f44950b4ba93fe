"""Texts as rows of UTF-8 with zeros after them, for the formats that have no strings."""

import tensorflow as tf

from keras_seq2seq.runtime.options import MAX_TEXT_BYTES
from keras_seq2seq.search.indexing import not_empty
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.arrays import Ranges, indices, ints
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.pipeline import Pipeline
from keras_seq2seq.text_graph.stream import Stream

REQUIRED = {"text": tf.TensorSpec([None, None], tf.uint8, "text")}


def unpadded(octets: Tensor) -> Ranges:
    """At least one text."""
    octets = not_empty(ints(octets), 0, axes=2)
    places = tf.minimum(tf.range(tf.shape(octets)[1]), MAX_TEXT_BYTES) + 1
    return Ranges.of_rows(octets, tf.reduce_max(tf.where(octets > 0, places, 0), 1))


def outputs(pipeline: Pipeline) -> Tensors:
    """The best output for each text."""
    scores, lengths = pipeline.found["scores"], pipeline.found["output_lengths"]
    best = Stream.of(pipeline.spelt.take(indices(scores) * tf.shape(scores)[1]))
    return {
        "output_text": tf.cast(pipeline.joined(best).padded(0), tf.uint8),
        "lost_text": tf.cast(pipeline.lost_text().padded(0), tf.uint8),
        "score": pipeline.score(scores[:, 0], lengths[:, 0]),
        "status": pipeline.status,
    }
