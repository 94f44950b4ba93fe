"""The first layers of a model whose source is float vectors."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.base import Layer
from keras_seq2seq.tensors import Shape, Tensor


class VectorEmbedding(Layer):
    """Projects [batch, length, features] to the encoder's width, ignoring padded positions."""

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense = self._sublayer(keras.layers.Dense, hidden_dim, name="dense")

    def build(self, vectors_shape: Shape) -> None:
        self.dense.build(vectors_shape)

    def call(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        mask = _real_positions(vectors, lengths)
        # Padding may hold anything, and no later mask could undo a NaN.
        return self.dense(ops.where(mask[:, :, None], vectors, ops.zeros_like(vectors)))

    def compute_output_shape(self, vectors_shape: Shape, lengths_shape: Shape) -> Shape:
        return self.dense.compute_output_shape(vectors_shape)


class LengthMask(keras.Operation):
    """[batch, length], True at the first `lengths` positions of each row of `vectors`."""

    def call(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        return _real_positions(vectors, lengths)

    def compute_output_spec(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        return keras.KerasTensor(vectors.shape[:2], "bool")


def _real_positions(vectors: Tensor, lengths: Tensor) -> Tensor:
    positions = ops.arange(ops.shape(vectors)[1], dtype="int32")
    return positions[None, :] < ops.cast(lengths, "int32")[:, None]
