"""Teacher forcing: the decoder reads the target one position late."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.base import Layer
from keras_seq2seq.tensors import Tensor


class ShiftRight(Layer):
    """[a, b, end, pad] becomes [start, a, b, end], masked where the *unshifted* id is padding.

    So the mask says which predictions count, even when padding and start are the same id.
    """

    def __init__(self, start_id: int, pad_id: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start_id = start_id
        self.pad_id = pad_id

    def call(self, ids: Tensor, positions: Tensor | None = None) -> Tensor:
        """With the `positions` of a packed row, each of its targets gets a start."""
        start = ops.full_like(ids[:, :1], self.start_id)
        shifted = ops.concatenate([start, ids[:, :-1]], axis=1)
        return shifted if positions is None else ops.where(ops.equal(positions, 0), start, shifted)

    def compute_mask(self, ids: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return ops.not_equal(ids, self.pad_id)

    def compute_output_spec(self, ids: Tensor) -> Tensor:
        return keras.KerasTensor(ids.shape, ids.dtype)
