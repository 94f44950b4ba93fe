"""The position-wise feed-forward network."""

from typing import Any

import keras

from keras_seq2seq.layers.base import Layer
from keras_seq2seq.tensors import Shape, Tensor


class FeedForward(Layer):
    """activation(x W₁ + b₁) W₂ + b₂"""

    def __init__(self, intermediate_dim: int, activation: str, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.expand = self.sublayer(keras.layers.Dense, intermediate_dim, activation, name="expand")

    def build(self, inputs_shape: Shape) -> None:
        self.contract = self.sublayer(keras.layers.Dense, inputs_shape[-1], name="contract")
        self.expand.build(inputs_shape)
        self.contract.build((None, self.expand.units))

    def call(self, inputs: Tensor) -> Tensor:
        return self.contract(self.expand(inputs))
