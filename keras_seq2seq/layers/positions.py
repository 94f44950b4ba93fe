"""Layers that tell each feature vector where in its sequence it stands."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.errors import InputError, check_choice, check_positive
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.tensors import Shape, Tensor


class Positions(Layer):
    """Adds a vector for each position. `max_length` is None where there is no last position."""

    def __init__(self, max_length: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive(max_length=max_length)
        self.max_length = max_length

    def call(self, inputs: Tensor) -> Tensor:
        """[batch, length, features]"""
        length = inputs.shape[1]
        if None not in (length, self.max_length) and length > self.max_length:
            raise InputError(
                f"A sequence of {length} positions is longer than max_length={self.max_length}."
            )
        return inputs + ops.cast(self._rows(0, ops.shape(inputs)[1]), inputs.dtype)

    def step(self, inputs: Tensor, position: Tensor) -> Tensor:
        """[hypotheses, features], all at one position."""
        return inputs + ops.cast(self._rows(position, 1), inputs.dtype)

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        raise NotImplementedError


class SinusoidalPositions(Positions):
    """Features 2i and 2i + 1 of position p get sin and cos of p / 10000^(2i / width)."""

    def build(self, inputs_shape: Shape) -> None:
        features = np.arange(inputs_shape[-1])
        self._rates = (10_000.0 ** (-(features // 2 * 2) / len(features))).astype("float32")
        self._phases = (features % 2 * np.pi / 2).astype("float32")  # cos x = sin(x + π/2)

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        positions = ops.cast(start + ops.arange(count, dtype="int32"), "float32")
        return ops.sin(positions[:, None] * self._rates + self._phases)


class LearnedPositions(Positions):
    def __init__(self, max_length: int | None, **kwargs: Any) -> None:
        super().__init__(512 if max_length is None else max_length, **kwargs)

    def build(self, inputs_shape: Shape) -> None:
        self.table = self.add_weight(
            shape=(self.max_length, inputs_shape[-1]),
            initializer=keras.initializers.RandomNormal(stddev=0.5),
            name="table",
        )

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        # Past the table's end a slice fails, where a gather on a GPU would return zeros.
        return ops.slice(self.table, (start, 0), (count, self.table.shape[1]))


_KINDS: dict[str, type[Positions]] = {
    "sinusoidal": SinusoidalPositions,
    "learned": LearnedPositions,
}


def positions_class(kind: str) -> type[Positions]:
    check_choice("positions", kind, _KINDS)
    return _KINDS[kind]
