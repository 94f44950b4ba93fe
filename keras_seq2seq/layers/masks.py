"""Boolean masks, turned into biases that are added to attention scores.

A mask is True where attention is allowed. Biases are float32 and broadcast to
[batch, heads, queries, keys], so any number of them combine by addition.
"""

import keras
from keras import ops

from keras_seq2seq.tensors import Tensor

# Finite, so that a row with every key masked gets even weights instead of NaN.
MASKED = -1e9


def attention_bias(
    mask: Tensor | None, pair_mask: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """Joins a [batch, keys] mask, a [(batch,) queries, keys] mask and a bias. Any may be None."""
    bias = 0.0 if bias is None else ops.cast(bias, "float32")
    if mask is not None:
        bias = bias + _bias(mask)[:, None, None, :]
    if pair_mask is not None:
        bias = bias + ops.expand_dims(_bias(pair_mask), -3)
    return bias


def same_pair(query_positions: Tensor, key_positions: Tensor) -> Tensor:
    """The [batch, queries, keys] mask that keeps apart the pairs of a packed row."""
    return ops.equal(
        pair_numbers(query_positions)[:, :, None], pair_numbers(key_positions)[:, None]
    )


def pair_numbers(positions: Tensor) -> Tensor:
    """Numbers a packed row's pairs from 1. Each starts at position 0, as does each padding id."""
    return ops.cumsum(ops.cast(ops.equal(positions, 0), "int32"), axis=1)


def causal_bias(length: Tensor) -> Tensor:
    """Hides later positions from earlier ones: [length, length]."""
    positions = ops.arange(length, dtype="int32")
    # Deeper than the other masks together, so that even a padded position cannot look ahead.
    return 4 * _bias(positions[None, :] <= positions[:, None])


def _bias(mask: Tensor) -> Tensor:
    return (1.0 - ops.cast(ops.cast(mask, "bool"), "float32")) * MASKED


class LengthMask(keras.Operation):
    """[batch, length], True at the first `lengths` positions of each row of `vectors`."""

    def call(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        positions = ops.arange(ops.shape(vectors)[1], dtype="int32")
        return positions[None, :] < ops.cast(lengths, "int32")[:, None]

    def compute_output_spec(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        return keras.KerasTensor(vectors.shape[:2], "bool")
