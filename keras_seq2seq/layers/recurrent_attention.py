"""The ways in which a recurrent decoder reads its source."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.base import Layer, on_cross_attention
from keras_seq2seq.layers.masks import attention_bias
from keras_seq2seq.tensors import Shape, Tensor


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
