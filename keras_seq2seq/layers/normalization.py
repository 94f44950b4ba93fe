"""The two kinds of normalisation, and the "Add & Norm" around each step of a block."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.base import Layer, on_norm
from keras_seq2seq.layers.dropout import Dropout
from keras_seq2seq.tensors import Shape, Tensor


class LayerNorm(keras.layers.LayerNormalization):
    """Keras's layer, kept on the last axis: a decoding step has one axis fewer than training."""

    def build(self, input_shape: Shape) -> None:
        super().build(input_shape)
        self.axis = [-1]

    def call(self, inputs: Tensor) -> Tensor:
        return on_norm(super().call(inputs), inputs, self)


class RmsNorm(Layer):
    """x / √(mean(x²) + ε) times a gain, in float32. It neither centres nor shifts."""

    def __init__(self, epsilon: float, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # the inputs may not fit float16
        self.epsilon = epsilon

    def build(self, inputs_shape: Shape) -> None:
        self.gamma = self.add_weight(
            shape=inputs_shape[-1:], initializer="ones", autocast=False, name="gamma"
        )

    def call(self, inputs: Tensor) -> Tensor:
        x = ops.cast(inputs, "float32")
        x = x * ops.rsqrt(ops.mean(ops.square(x), axis=-1, keepdims=True) + self.epsilon)
        return on_norm(ops.cast(x * self.gamma, self.compute_dtype), inputs, self)


NORMS: dict[str, type[keras.layers.Layer]] = {"layer": LayerNorm, "rms": RmsNorm}


class Residual(Layer):
    """norm(x + f(x)), or x + f(norm(x)) with `normalize_first`."""

    def __init__(
        self, normalize_first: bool, dropout: float, norm: str, epsilon: float, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)  # the block chooses the sum's precision
        self.normalize_first = normalize_first
        self.norm = self._sublayer(NORMS[norm], epsilon=epsilon, name="norm")
        self.dropout = self._sublayer(Dropout, dropout, name="dropout")

    def build(self, inputs_shape: Shape) -> None:
        self.norm.build(inputs_shape)

    def call(
        self, inputs: Tensor, around: Callable[[Tensor], Tensor], training: bool | None = None
    ) -> Tensor:
        return self.leave(inputs, around(self.enter(inputs)), training)

    def enter(self, inputs: Tensor) -> Tensor:
        """Returns what f receives."""
        return self.norm(inputs) if self.normalize_first else inputs

    def leave(self, inputs: Tensor, update: Tensor, training: bool | None = False) -> Tensor:
        """Adds what f returned."""
        total = inputs + self.dropout(ops.cast(update, inputs.dtype), training=training)
        return total if self.normalize_first else self.norm(total)
