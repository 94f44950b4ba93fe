"""The "Add & Norm" around each step of a Transformer block."""

from collections.abc import Callable
from typing import Any

from keras import ops

from keras_seq2seq.layers.base import Layer
from keras_seq2seq.layers.dropout import Dropout
from keras_seq2seq.layers.normalization import NORMS
from keras_seq2seq.tensors import Shape, Tensor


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
