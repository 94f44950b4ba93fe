"""The texts that go into and come out of an export.

In the formats that have no strings, they are rows of UTF-8 with zeros after them.
"""

from collections.abc import Callable

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import MAX_TEXT_BYTES
from keras_seq2seq.search.ops import not_empty
from keras_seq2seq.search.request import rows_that_fit
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import tokenizer, utf8
from keras_seq2seq.text_graph.arrays import Ranges, indices, ints
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.pipeline import BatchSearch, Pipeline
from keras_seq2seq.text_graph.stream import Stream

Search = Callable[[Tensors], Tensors]

TEXT_SPEC = {"text": tf.TensorSpec([None, None], tf.uint8, "text")}


def fitting(search: Search, manifest: Manifest) -> BatchSearch:
    """It searches as many of the rows as `max_memory` allows."""
    return lambda rows, options, _: search(options | rows_that_fit(rows, options, manifest))


def spell(manifest: Manifest, ids: Tensor, lengths: Tensor) -> Stream:
    """The text of each of a search's outputs, and a spare one, so that there is never no row."""
    lengths = ints(tf.reshape(lengths, [-1]))
    values = tf.concat([tf.reshape(ints(ids), [-1]), [0]], 0)
    lengths = tf.concat([lengths, [0]], 0)
    ranges = Ranges(values, indices(lengths) * tf.shape(ids)[-1], lengths)
    return tokenizer.decode(manifest.text_tokenizer(), Stream.of(ranges))


def with_best_text(manifest: Manifest, found: Tensors) -> Tensors:
    """For sources that are no texts."""
    if manifest.transcribes:
        return found
    texts = spell(manifest, found["output_ids"][:, 0], found["output_lengths"][:, 0])
    octets = tf.cast(utf8.encode(texts).ranges.padded(0)[:-1], tf.uint8)
    return found | {"output_text": octets, "score": found["scores"][:, 0]}


def unpadded(octets: Tensor) -> Ranges:
    """At least one text."""
    octets = not_empty(ints(octets), 0, axes=2)
    places = tf.minimum(tf.range(tf.shape(octets)[1]), MAX_TEXT_BYTES) + 1
    return Ranges.of_rows(octets, tf.reduce_max(tf.where(octets > 0, places, 0), 1))


def best_texts(pipeline: Pipeline) -> Tensors:
    """The best output for each text."""
    scores, lengths = pipeline.found["scores"], pipeline.found["output_lengths"]
    best = Stream.of(pipeline.spelt.take(indices(scores) * tf.shape(scores)[1]))
    return {
        "output_text": tf.cast(pipeline.joined(best).padded(0), tf.uint8),
        "lost_text": tf.cast(pipeline.lost_text().padded(0), tf.uint8),
        "score": pipeline.score(scores[:, 0], lengths[:, 0]),
        "status": pipeline.status,
    }
