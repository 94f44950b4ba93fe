"""Dropout with a mask that is cheap to draw."""

import math
from typing import Any

import keras
from keras import ops

from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.tensors import Tensor

_MULTIPLIERS = (0x2C1B3C6D, 0x297A2D39)  # odd, so multiplying modulo 2³² loses nothing


class Dropout(Layer):
    """Like Keras's, but its noise is a hash of the seed, the row and the feature.

    On a CPU, drawing a random number for every element slows a training step by about a seventh.
    And XLA takes long to compile a generator, even for a few numbers.
    """

    def __init__(self, rate: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)
        if not 0 <= rate < 1:
            raise InputError(f"dropout must be at least 0 and below 1; got {rate!r}.")
        self.rate = rate
        if rate:
            self.seed_generator = keras.random.SeedGenerator()
        self.built = True

    def call(self, inputs: Tensor, training: bool | None = None) -> Tensor:
        if not training or not self.rate:
            return inputs
        *rows, features = ops.shape(inputs)
        noise = _hash(self._row_keys(rows) + ops.arange(features, dtype="int32"))
        kept = noise >= round((self.rate - 0.5) * 2**32)
        return inputs * (ops.cast(kept, inputs.dtype) * (1 / (1 - self.rate)))

    def _row_keys(self, rows: list[Any]) -> Tensor:
        seed, calls = ops.unstack(ops.cast(self.seed_generator.next(), "int32"))
        keys = _hash(seed + calls * _MULTIPLIERS[0] + ops.arange(math.prod(rows), dtype="int32"))
        return ops.reshape(keys, (*rows, 1))


def _hash(numbers: Tensor) -> Tensor:
    for multiplier in _MULTIPLIERS:
        numbers = numbers * multiplier
        numbers = ops.bitwise_xor(numbers, ops.bitwise_and(ops.right_shift(numbers, 15), 0x1FFFF))
    return numbers
