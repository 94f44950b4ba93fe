"""The simpler simple recurrent unit (Kim et al., 2019), and the decoder block that has one."""

from functools import partial
from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.attention import KeysValues
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.layers.dense import as_rows, project, shaped_like
from keras_seq2seq.layers.masks import attention_bias
from keras_seq2seq.layers.transformer_block import TransformerBlock
from keras_seq2seq.tensors import Shape, Tensor


class SSRU(Layer):
    """relu(c), where cₜ = fₜ cₜ₋₁ + (1 - fₜ) W xₜ and the forget gate fₜ is sigmoid(V xₜ).

    No matrix multiplies the cell, so training projects all positions at once. The cell is float32.
    """

    def __init__(self, use_bias: bool, **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # each projection has its own precision
        self.use_bias = use_bias

    def build(self, inputs_shape: Shape) -> None:
        dense = partial(self._sublayer, keras.layers.Dense, use_bias=self.use_bias)
        self.forget_dense = dense(inputs_shape[-1], name="forget")
        self.value_dense = dense(inputs_shape[-1], name="value")
        self.forget_dense.build(inputs_shape)
        self.value_dense.build(inputs_shape)

    def call(self, inputs: Tensor, positions: Tensor) -> Tensor:
        """Takes [batch, length, features]. The cell starts empty wherever the position is 0."""
        forget, values = (shaped_like(each, inputs) for each in self._project(as_rows(inputs)))
        kept = forget * ops.cast(positions > 0, "float32")[:, :, None]
        return ops.relu(decayed_sums(kept, (1 - forget) * values))

    def step(self, inputs: Tensor, cell: Tensor) -> tuple[Tensor, Tensor]:
        """Takes [hypotheses, features] twice, and also returns the next cell."""
        forget, values = self._project(inputs)
        cell = values + forget * (cell - values)
        return ops.relu(cell), cell

    def _project(self, rows: Tensor) -> tuple[Tensor, Tensor]:
        forget, values = (project(each, rows) for each in (self.forget_dense, self.value_dense))
        return ops.sigmoid(ops.cast(forget, "float32")), ops.cast(values, "float32")


@ops.custom_gradient
def decayed_sums(gates: Tensor, values: Tensor) -> Tensor:
    """sumsₜ = gatesₜ sumsₜ₋₁ + valuesₜ, along axis 1. The first gate of each row must be 0.

    The gradient is the same scan, run backwards. Written out, it needs no gradient of a loop,
    which JAX and XLA lack, and it keeps nothing from the loop's rounds.
    """
    sums = _scan(gates, values)

    def gradient(*arguments: Tensor, upstream: Tensor = None) -> tuple[Tensor, Tensor]:
        upstream = arguments[0] if upstream is None else upstream  # PyTorch gives it by name
        next_gates = ops.roll(gates, -1, axis=1)
        by_value = ops.flip(_scan(ops.flip(next_gates, 1), ops.flip(upstream, 1)), 1)
        return by_value * ops.roll(sums, 1, axis=1), by_value

    return sums, gradient


def _scan(gates: Tensor, values: Tensor) -> Tensor:
    """Each round doubles how far back the sums reach (Hillis and Steele, 1986).

    Gates are only ever multiplied. Dividing by their running product would overflow in long rows.
    """
    length = ops.shape(values)[1]
    places = ops.arange(length, dtype="int32")

    def double(reach: Tensor, gates: Tensor, sums: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        earlier = ops.maximum(places - reach, 0)  # a gate that spans the first place is 0
        sums = sums + gates * ops.take(sums, earlier, axis=1)
        return 2 * reach, gates * ops.take(gates, earlier, axis=1), sums

    return ops.while_loop(lambda reach, *_: reach < length, double, (1, gates, values))[2]


class SSRUBlock(TransformerBlock):
    """A Transformer decoder's block, with an SSRU in the place of masked self-attention."""

    def __init__(self, num_heads: int, intermediate_dim: int, **kwargs: Any) -> None:
        super().__init__(num_heads, intermediate_dim, **kwargs)
        self.cross_attention = self._attention("cross_attention", cross=True)
        self.cross_attention_residual = self._residual("cross_attention_residual")

    def _make_first_step(self) -> None:
        self.ssru = self._sublayer(SSRU, self.use_bias, name="ssru")
        self.ssru_residual = self._residual("ssru_residual")

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        self.cross_attention.build(inputs_shape, memory_shape)
        residuals = self.ssru_residual, self.cross_attention_residual, self.feed_forward_residual
        for part in (self.ssru, self.feed_forward, *residuals):
            part.build(inputs_shape)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        positions: Tensor,
        memory_mask: Tensor | None = None,
        cross_attention_mask: Tensor | None = None,
        training: bool | None = None,
    ) -> Tensor:
        memory_bias = attention_bias(memory_mask, cross_attention_mask)

        x = self.ssru_residual(inputs, around=lambda x: self.ssru(x, positions))
        x = self.cross_attention_residual(
            x, around=lambda x: self.cross_attention(x, memory, bias=memory_bias)
        )
        return self.feed_forward_residual(x, around=self.feed_forward)

    def step(
        self, inputs: Tensor, cell: Tensor, memory: KeysValues, memory_bias: Tensor
    ) -> tuple[Tensor, Tensor]:
        """The same three steps for the next position alone, given as [hypotheses, features]."""
        update, cell = self.ssru.step(self.ssru_residual.enter(inputs), cell)
        x = self.cross_attention_residual(
            self.ssru_residual.leave(inputs, update),
            around=lambda x: self.cross_attention.attend(x, memory, memory_bias),
        )
        return self.feed_forward_residual(x, around=self.feed_forward), cell
