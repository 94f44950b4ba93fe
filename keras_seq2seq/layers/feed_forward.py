"""The position-wise feed-forward network."""

from functools import partial
from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.base import Layer
from keras_seq2seq.layers.dense import WideDense, as_rows, project, shaped_like
from keras_seq2seq.tensors import Shape, Tensor


def gelu(x: Tensor) -> Tensor:
    """The exact one. Keras's needs erfc, which neither ONNX nor LiteRT has."""
    return x * 0.5 * (ops.erf(x / 2**0.5) + 1)  # in this form ONNX Runtime fuses it


_OWN_ACTIVATIONS = {"gelu": gelu, "gelu_tanh": partial(keras.activations.gelu, approximate=True)}


class FeedForward(Layer):
    """activation(x W₁ + b₁) W₂ + b₂. If `gated`, x W₃ + b₃ multiplies the activation.

    If `wide`, what follows the activation is never computed in float16.
    """

    def __init__(
        self,
        intermediate_dim: int,
        activation: Any,
        gated: bool,
        use_bias: bool,
        wide: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(autocast=False, **kwargs)  # each projection has its own precision
        self.use_bias = use_bias
        self.wide = wide
        if activation is keras.activations.gelu:  # which is stored by its name
            activation = "gelu"
        if isinstance(activation, str):
            activation = _OWN_ACTIVATIONS.get(activation, activation)
        self.expand = self._dense(intermediate_dim, "expand", activation)
        self.gate = self._dense(intermediate_dim, "gate") if gated else None

    def build(self, inputs_shape: Shape) -> None:
        dense = WideDense if self.wide else keras.layers.Dense
        self.contract = self._sublayer(
            dense, inputs_shape[-1], use_bias=self.use_bias, name="contract"
        )
        self.expand.build(inputs_shape)
        if self.gate:
            self.gate.build(inputs_shape)
        self.contract.build((None, self.expand.units))

    def call(self, inputs: Tensor) -> Tensor:
        rows = as_rows(inputs)
        hidden = ops.cast(project(self.expand, rows), self.contract.compute_dtype)
        if self.gate:
            hidden = hidden * ops.cast(project(self.gate, rows), hidden.dtype)
        return shaped_like(project(self.contract, hidden), inputs)

    def _dense(self, units: int, name: str, activation: Any = None) -> keras.layers.Dense:
        return self._sublayer(keras.layers.Dense, units, activation, self.use_bias, name=name)
