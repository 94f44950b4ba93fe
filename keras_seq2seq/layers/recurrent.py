"""Keras's recurrent layers, which may run through cuDNN, and a decoder's attention over them."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import keras
from keras import ops

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import check_choice
from keras_seq2seq.layers.base import Layer, on_cross_attention
from keras_seq2seq.layers.masks import attention_bias
from keras_seq2seq.tensors import Shape, Tensor

CELLS = {"rnn": keras.layers.SimpleRNN, "lstm": keras.layers.LSTM, "gru": keras.layers.GRU}


def recurrent_class(cell: str) -> type[keras.layers.RNN]:
    check_choice("cell", cell, CELLS)
    return CELLS[cell]


def cudnn_layers(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    """The layers in `layer` that will run through cuDNN. Keras marks them as unfit for XLA.

    It takes only rows of one or more real positions and then padding. And its op stays in a traced
    graph, which then runs on a GPU alone.
    """
    return [each for each in _may_use_cudnn(layer) if not each.supports_jit]


@contextmanager
def without_cudnn(layer: keras.layers.Layer) -> Iterator[None]:
    """What is traced in here is the same graph on any machine."""
    settings = [(each, each.use_cudnn) for each in _may_use_cudnn(layer)]
    try:
        for each, _ in settings:
            each.use_cudnn = False
        yield
    finally:
        for each, setting in settings:
            each.use_cudnn = setting


def right_padded(run: Callable[[Tensor, Tensor], Tensor], inputs: Tensor, mask: Tensor) -> Tensor:
    """Does `run(inputs, mask)` under a mask that cuDNN takes. Masked positions give zeros.

    A recurrent layer skips masked positions, so moving them to the end changes nothing.
    """
    mask = ops.cast(mask, "bool")
    real = ops.cast(mask, "int32")
    lengths = ops.sum(real, axis=1, keepdims=True)
    places = ops.where(mask, ops.cumsum(real, axis=1), lengths + ops.cumsum(1 - real, axis=1)) - 1
    moved = ops.take_along_axis(inputs, ops.argsort(places, axis=1)[:, :, None], axis=1)
    leading = ops.arange(ops.shape(mask)[1], dtype="int32")[None, :] < ops.maximum(lengths, 1)
    outputs = ops.take_along_axis(run(moved, leading), places[:, :, None], axis=1)
    return outputs * ops.cast(mask, outputs.dtype)[:, :, None]


def _may_use_cudnn(layer: keras.layers.Layer) -> list[keras.layers.Layer]:
    return [each for each in all_layers(layer) if getattr(each, "use_cudnn", False)]


class DotAttention(Layer):
    """score = query · (W memory) / √width (Luong et al., 2015, "general", scaled)."""

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_dim = hidden_dim
        self.key_dense = self._sublayer(keras.layers.Dense, hidden_dim, name="key")

    def build(self, memory_shape: Shape) -> None:
        self.key_dense.build(memory_shape)
        self.context_dim = memory_shape[-1]

    def prepare(self, memory: Tensor, memory_mask: Tensor | None) -> tuple[Tensor, ...]:
        """What is computed once for each source."""
        return self.key_dense(memory), memory, attention_bias(memory_mask)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        """Takes [batch, n, hidden_dim], where n counts positions or beams."""
        scores = ops.cast(self._scores(queries, keys), "float32")
        weights = ops.softmax(scores[:, None] + bias)  # [batch, 1 head, n, source]
        on_cross_attention(weights)
        return ops.matmul(ops.cast(weights[:, 0], values.dtype), values)

    def _scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        return ops.matmul(queries, ops.transpose(keys, (0, 2, 1))) * self.hidden_dim**-0.5


class AdditiveAttention(DotAttention):
    """score = v · tanh(U query + W memory) (Bahdanau et al., 2015)."""

    def build(self, memory_shape: Shape) -> None:
        super().build(memory_shape)
        self.query_dense = self._sublayer(
            keras.layers.Dense, self.hidden_dim, use_bias=False, name="query"
        )
        self.score_dense = self._sublayer(keras.layers.Dense, 1, use_bias=False, name="score")
        self.query_dense.build((None, self.hidden_dim))
        self.score_dense.build((None, self.hidden_dim))

    def _scores(self, queries: Tensor, keys: Tensor) -> Tensor:
        pairs = self.query_dense(queries)[:, :, None, :] + keys[:, None, :, :]
        return self.score_dense(ops.tanh(pairs))[:, :, :, 0]


class FixedContext(Layer):
    """No attention: every query gets the same summary of the source."""

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)

    def build(self, memory_shape: Shape) -> None:
        self.context_dim = 2 * memory_shape[-1]

    def prepare(self, memory: Tensor, memory_mask: Tensor | None) -> tuple[Tensor, ...]:
        return (summarise(memory, memory_mask),)

    def attend(self, queries: Tensor, summary: Tensor) -> Tensor:
        return summary[:, None, :] + ops.zeros_like(queries[:, :, :1])


def summarise(memory: Tensor, memory_mask: Tensor | None) -> Tensor:
    """The first and the last real vector, which is where the two directions of an RNN end."""
    if memory_mask is None:
        return ops.concatenate([memory[:, 0], memory[:, -1]], axis=-1)
    real = ops.cast(memory_mask, "float32")
    count = ops.cumsum(real, axis=1)
    ends = ops.stack([count == 1, count == count[:, -1:]], axis=1)  # [batch, 2, source]
    picks = ops.cast(ops.cast(ends, "float32") * real[:, None, :], memory.dtype)
    return ops.reshape(ops.matmul(picks, memory), (-1, 2 * memory.shape[-1]))


ATTENTIONS = {"dot": DotAttention, "additive": AdditiveAttention, None: FixedContext}
