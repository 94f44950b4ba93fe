"""Picking, counting and branching, in ops that tf2onnx converts and that take any size."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from keras_seq2seq.tensors import Tensor

_FEWEST = 4096  # among fewer scores, the added operations take as long as they save
_BLOCK_SIZES = sorted(range(24, 257), key=lambda size: (size % 8 > 0, abs(size - 80)))


def flat_places(indices: Tensor, values: Tensor) -> Tensor:
    """Turns [batch, k] indices into each row of [batch, n, ...] values into ones into batch * n."""
    shape = tf.shape(values)
    return indices + tf.reshape(tf.range(shape[0]) * shape[1], [-1, 1])


def gather_each(values: Tensor, indices: Tensor) -> Tensor:
    """For each row b, picks values[b, indices[b]]: [batch, n, ...] becomes [batch, k, ...]."""
    shape = tf.shape(values)
    flat = tf.reshape(values, [-1, *(shape[axis] for axis in range(2, values.shape.rank))])
    return tf.gather(flat, flat_places(indices, values))


def gather_rows(nest: Any, rows: Tensor) -> Any:
    """A plain number stands for all rows."""
    return tf.nest.map_structure(lambda x: x if isinstance(x, float) else tf.gather(x, rows), nest)


def true_rows(flags: Tensor) -> Tensor:
    return tf.cast(tf.reshape(tf.where(flags), [-1]), tf.int32)


def top(values: Tensor, count: Tensor) -> tuple[Tensor, Tensor]:
    """The `count` highest in each row, or all if there are fewer, and their indices."""
    return tuple(tf.math.top_k(values, tf.minimum(count, tf.shape(values)[1])))


def count(flags: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32), axis=-1)


def extents(ids: Tensor, pad_id: int) -> Tensor:
    """Each row's length without the padding at its end."""
    return tf.reduce_max(tf.where(ids != pad_id, tf.range(tf.shape(ids)[1]) + 1, 0), 1)


def longest(lengths: Tensor, among: Tensor) -> Tensor:
    """At least 1."""
    return tf.maximum(tf.reduce_max(tf.where(among, lengths, 0)), 1)


def multi_hot(ids: Tensor, vocab_size: int) -> Tensor:
    """[rows, n] ids to [rows, vocabulary] floats, 1 at each of a row's ids and 0 elsewhere.

    LiteRT adds where a scatter repeats a place. So there an id that occurs twice gets 2.
    """
    rows = tf.shape(ids)[0]
    places = tf.reshape(ids + tf.range(rows)[:, None] * vocab_size, [-1, 1])
    marks = tf.tensor_scatter_nd_update(
        tf.zeros([rows * vocab_size]), tf.cast(places, tf.int64), tf.ones([tf.size(ids)])
    )
    return tf.reshape(marks, [-1, vocab_size])


def not_empty(tensor: Tensor, value: int, axes: int) -> Tensor:
    """Pads each of the first `axes` axes to a size of at least 1."""
    least = [[0, int(axis < axes)] for axis in range(tensor.shape.rank)]
    paddings = tf.maximum(tf.constant(least, tf.int64) - tf.shape(tensor, tf.int64)[:, None], 0)
    return tf.pad(tensor, paddings, constant_values=value)


def assume_shape(tensor: Tensor, shape: Any) -> Tensor:
    """Unlike `tf.ensure_shape`, it adds no operator, which LiteRT would lack."""
    tensor.set_shape(shape)
    return tensor


def top_tokens(scores: Tensor, vocab_size: int, count: Tensor) -> tuple[Tensor, Tensor]:
    """The `count` highest in each row of [hypotheses, vocab_size], and their tokens."""
    size = next((size for size in _BLOCK_SIZES if vocab_size % size == 0), None)
    if size is None or vocab_size < _FEWEST:
        return tuple(tf.math.top_k(scores, count))
    return top_in_blocks(scores, vocab_size, size, count)


def top_in_blocks(
    scores: Tensor, vocab_size: int, size: int, count: Tensor, in_order: bool = True
) -> tuple[Tensor, Tensor]:
    """Looks only in the blocks with the highest maxima. In TensorFlow and ONNX Runtime, top-k
    compares one number at a time, and a maximum whole vectors.
    """
    blocks = tf.reshape(scores, [-1, vocab_size // size, size])
    searched = tf.minimum(count, vocab_size // size)
    _, best = tf.math.top_k(tf.reduce_max(blocks, axis=2), searched, in_order)
    near = tf.reshape(tf.gather(blocks, best, batch_dims=1), [-1, searched * size])
    highest, places = tf.math.top_k(near, count, in_order)
    among = places // size
    return highest, (tf.gather(best, among, batch_dims=1) - among) * size + places


def may_be_given(inputs: Mapping[str, Tensor], *names: str) -> Tensor:
    """False if all of those inputs are absent or empty.

    Where options are fixed it is always True, since LiteRT cannot convert their checks in a branch.
    """
    if "max_memory" not in inputs:
        return tf.constant(True)
    sizes = [tf.size(inputs[name]) for name in names if name in inputs]
    return sum(sizes[1:], sizes[0]) > 0 if sizes else tf.constant(False)


def branch(condition: Tensor, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """A `tf.cond` whose other side costs nothing. Of a constant condition, only one is traced."""
    if (known := tf.get_static_value(condition)) is not None:
        return if_true() if known else if_false()
    # For any other executor TensorFlow dissolves the branches, and visits every node of both.
    with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
        return tf.cond(condition, if_true, if_false)
