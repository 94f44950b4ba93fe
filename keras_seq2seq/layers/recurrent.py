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
_MOVE_SCORES = (-4.0, -4.0, -4.0, -4.0, -1.5, 0.0, -1.5, -3.0, -4.0)  # from four back to four ahead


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


class Attention(Layer):
    """`prepare` gives what is computed once for each source, which the other methods then take."""

    def start(self, *source: Tensor) -> list[Tensor]:
        """What it remembers from one step to the next."""
        return []

    def step(self, queries: Tensor, state: list[Tensor], *source: Tensor) -> tuple[Tensor, Any]:
        """Does for [batch, beams, hidden_dim] what `attend` does for a whole target."""
        return self.attend(queries, *source), state


class DotAttention(Attention):
    """score = query · (W memory) / √width (Luong et al., 2015, "general", scaled)."""

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.hidden_dim = hidden_dim
        self.key_dense = self._sublayer(keras.layers.Dense, hidden_dim, name="key")

    def build(self, memory_shape: Shape) -> None:
        self.key_dense.build(memory_shape)
        self.context_dim = memory_shape[-1]

    def prepare(self, memory: Tensor, memory_mask: Tensor | None) -> tuple[Tensor, ...]:
        return self.key_dense(memory), memory, attention_bias(memory_mask)

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor) -> Tensor:
        """Takes [batch, n, hidden_dim], where n counts positions or beams."""
        return _context(self._weights(queries, keys, bias), values)

    def _weights(self, queries: Tensor, keys: Tensor, bias: Tensor) -> Tensor:
        scores = ops.cast(self._scores(queries, keys), "float32")
        return ops.softmax(scores[:, None] + bias)[:, 0]  # [batch, n, source]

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


class ForwardAttention(DotAttention):
    """Dot attention, times the odds of the move from where it looked last (Zhang et al., 2018).

    The odds of each distance are learnt. They start in favour of one step forward, and none is
    zero, so it can also learn to jump.
    """

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(hidden_dim, **kwargs)
        cell = _MoveCell(dtype="float32", name="move")
        self.sweep = keras.layers.RNN(cell, return_sequences=True, dtype="float32", name="sweep")

    def build(self, memory_shape: Shape) -> None:
        super().build(memory_shape)
        self.sweep.build((None, None, None))
        self.move_scores = self.add_weight(
            shape=(len(_MOVE_SCORES),),
            initializer=lambda _, dtype: ops.array(_MOVE_SCORES, dtype),
            autocast=False,
            name="move_scores",
        )

    def prepare(self, memory: Tensor, memory_mask: Tensor | None) -> tuple[Tensor, ...]:
        """Adds the odds of each first place, and [batch, from, to] those of each move."""
        real = ops.ones_like(memory[:, :, 0]) if memory_mask is None else memory_mask
        places = ops.cumsum(ops.cast(real, "int32"), axis=1)
        distances = places[:, None, :] - ops.pad(places, [[0, 0], [1, 0]])[:, :, None]
        reach = len(_MOVE_SCORES) // 2
        odds = ops.exp(ops.cast(self.move_scores, "float32"))
        moves = ops.take(odds, ops.clip(distances, -reach, reach) + reach, axis=0)
        return *super().prepare(memory, memory_mask), moves[:, 0], moves[:, 1:]

    def attend(self, queries: Tensor, *source: Tensor) -> Tensor:
        keys, values, bias, first, moves = source
        by_content = self._weights(queries, keys, bias)
        return _context(self.sweep(by_content, initial_state=[first, moves]), values)

    def start(self, *source: Tensor) -> list[Tensor]:
        return [source[3]]

    def step(self, queries: Tensor, state: list[Tensor], *source: Tensor) -> tuple[Tensor, Any]:
        keys, values, bias, _, moves = source
        by_content = self._weights(queries, keys, bias)
        weights, odds = _move(by_content, ops.reshape(state[0], ops.shape(by_content)), moves)
        return _context(weights, values), [ops.reshape(odds, ops.shape(state[0]))]


class _MoveCell(keras.layers.Layer):
    """For `keras.layers.RNN`, since TensorFlow's XLA cannot take the gradient of `ops.scan`."""

    state_size, output_size = (1, 1), 1  # Keras asks for them, but they follow the source's length

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.built = True

    def call(self, by_content: Tensor, states: list[Tensor]) -> tuple[Tensor, list[Tensor]]:
        odds, moves = states
        weights, odds = _move(by_content[:, None], odds[:, None], moves)
        return weights[:, 0], [odds[:, 0], moves]


def _move(by_content: Tensor, odds: Tensor, moves: Tensor) -> tuple[Tensor, Tensor]:
    """This step's weights and the next one's odds, both [batch, beams, source]."""
    weights = by_content * odds
    weights = weights / ops.sum(weights, axis=-1, keepdims=True)
    return weights, ops.matmul(weights, moves)


def _context(weights: Tensor, values: Tensor) -> Tensor:
    on_cross_attention(weights[:, None])  # as one head
    return ops.matmul(ops.cast(weights, values.dtype), values)


class FixedContext(Attention):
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


ATTENTIONS = {
    "dot": DotAttention,
    "additive": AdditiveAttention,
    "forward": ForwardAttention,
    None: FixedContext,
}
