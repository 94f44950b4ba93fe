"""Searching any number of rows inside a graph, a few at a time."""

from collections.abc import Callable

import tensorflow as tf

from keras_seq2seq.runtime.options import MAX_BATCH_ATTENTION, MAX_BATCH_WORK, MAX_ROW_WORK
from keras_seq2seq.tensors import Tensor

Tensors = dict[str, Tensor]
Search = Callable[[Tensors], Tensors]

_OUTPUT_TYPES = {
    "output_ids": (tf.int64, 3),
    "token_scores": (tf.float32, 3),
    "output_lengths": (tf.int64, 2),
    "scores": (tf.float32, 2),
    "status": (tf.int64, 1),
}


def search_in_batches(search: Search, rows: Tensors, lengths: Tensor, options: Tensors) -> Tensors:
    """Keeps each batch within the search's limits, whatever a server has put together.

    `rows` are the inputs with a row for each source. Values past an output's length are zeros.
    """
    order, count = tf.argsort(lengths, stable=True), tf.size(lengths)
    longest = tf.cast(tf.reduce_max(tf.concat([lengths, [1]], 0)), tf.int32)
    size = tf.minimum(MAX_BATCH_WORK // MAX_ROW_WORK, MAX_BATCH_ATTENTION // longest**2)

    def add_batch(start: Tensor, done: Tensors) -> tuple[Tensor, Tensors]:
        chosen = order[start : start + size]
        found = search(options | {name: tf.gather(each, chosen) for name, each in rows.items()})
        return start + size, {name: _stacked(each, found[name]) for name, each in done.items()}

    nothing = {name: tf.zeros([0] * rank, dtype) for name, (dtype, rank) in _OUTPUT_TYPES.items()}
    shapes = {name: tf.TensorShape([None] * each.shape.rank) for name, each in nothing.items()}
    _, done = tf.while_loop(
        lambda start, _: start < tf.maximum(count, 1),
        add_batch,
        (0, nothing),
        (tf.TensorShape([]), shapes),
        parallel_iterations=1,
    )
    places = tf.math.invert_permutation(order)
    return {name: tf.gather(each, places) for name, each in done.items()}


def _stacked(first: Tensor, second: Tensor) -> Tensor:
    """Puts one's rows after the other's, padding the other axes to the larger size."""
    sizes = tf.maximum(tf.shape(first), tf.shape(second))

    def padded(x: Tensor) -> Tensor:
        missing = sizes - tf.shape(x)
        return tf.pad(x, [[0, missing[axis] if axis else 0] for axis in range(x.shape.rank)])

    return tf.concat([padded(first), padded(second)], 0)
