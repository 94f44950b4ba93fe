"""A batch's real positions as the rows of one matrix, so that padding costs an encoder little.

Only attention needs the padded form. Gathering by head takes the place of its transposes.
"""

import tensorflow as tf

from keras_seq2seq.search.ops import true_rows
from keras_seq2seq.tensors import Tensor


class Unpadded:
    """In the padded forms, padding repeats a real position, and must be masked."""

    def __init__(self, mask: Tensor, num_heads: int) -> None:
        self._num_heads, length = num_heads, tf.shape(mask)[1]
        kept = tf.reshape(mask | tf.equal(tf.range(length), 0), [-1])  # so no source is empty
        self._real = true_rows(kept)
        self._places = tf.reshape(tf.cumsum(tf.cast(kept, tf.int32)) - 1, tf.shape(mask))
        heads = tf.range(num_heads)
        self._by_head = tf.expand_dims(self._places * num_heads, 1) + tf.expand_dims(heads, 1)
        in_first_head = self._real // length * length * num_heads + self._real % length
        self._by_row = tf.expand_dims(in_first_head, 1) + heads * length

    def rows(self, padded: Tensor) -> Tensor:
        """[batch, length, features] to [rows, features]"""
        return _pick(padded, padded.shape[-1], self._real)

    def padded(self, rows: Tensor) -> Tensor:
        return tf.gather(rows, self._places)

    def split_heads(self, rows: Tensor) -> Tensor:
        """[rows, heads * head_dim] to [batch, heads, length, head_dim]"""
        return _pick(rows, rows.shape[-1] // self._num_heads, self._by_head)

    def join_heads(self, heads: Tensor) -> Tensor:
        head_dim = heads.shape[-1]
        return tf.reshape(_pick(heads, head_dim, self._by_row), [-1, self._num_heads * head_dim])


def _pick(x: Tensor, width: int, indices: Tensor) -> Tensor:
    return tf.gather(tf.reshape(x, [-1, width]), indices)
