"""Keras's recurrent layers, which run through cuDNN whenever it sees a GPU."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import keras
from keras import ops

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import check_choice
from keras_seq2seq.tensors import Tensor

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
