"""An encoder of Keras's own recurrent layers."""

from collections import deque
from typing import Any

import keras

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.layers.base import register
from keras_seq2seq.layers.dropout import Dropout
from keras_seq2seq.layers.recurrent import cudnn_layers, recurrent_class, right_padded
from keras_seq2seq.models.contracts import Encoder
from keras_seq2seq.objectives.optimizers import WarmupSchedule, recurrent_schedule
from keras_seq2seq.tensors import Shape, Tensor


@register
class RecurrentEncoder(Encoder):
    """A stack of recurrent layers. Each after the first adds its input to its output.

    It maps embeddings [batch, length, hidden_dim] and a mask [batch, length] to a memory of the
    embeddings' shape.

    >>> import keras
    >>> import keras_seq2seq as ks
    >>> ks.RecurrentEncoder("gru", hidden_dim=64)(keras.Input((None, 64))).shape
    (None, None, 64)

    Args:
        cell: "rnn", "lstm" or "gru".
        num_layers: The number of layers.
        hidden_dim: The width of the embeddings and of each layer's output.
        bidirectional: Read both ways, each with half of `hidden_dim`.
        dropout: The rate on each layer's input.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name`.
    """

    def __init__(
        self,
        cell: str = "lstm",
        num_layers: int = 2,
        hidden_dim: int = 192,
        *,
        bidirectional: bool = True,
        dropout: float = 0.1,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_dim, **kwargs)
        check_positive(num_layers=num_layers)
        self.num_layers = num_layers
        if bidirectional and hidden_dim % 2:
            raise InputError(f"Two directions need an even hidden_dim; got {hidden_dim}.")
        self.cell = cell
        units = hidden_dim // 2 if bidirectional else hidden_dim
        self.dropout = self._sublayer(Dropout, dropout, name="dropout")
        self.rnns = []
        # Keras copies a layer for each direction. While it loads a model it knows objects by their
        # `id`, so it would take a new one for an original that was freed. It tracks no deque.
        self._originals: deque[keras.layers.RNN] = deque()
        for i in range(num_layers):
            rnn = self._sublayer(
                recurrent_class(cell), units, return_sequences=True, name=f"rnn_{i}"
            )
            if bidirectional:
                self._originals.append(rnn)
                rnn = self._sublayer(keras.layers.Bidirectional, rnn, name=f"both_ways_{i}")
            for layer in all_layers(rnn):
                layer.supports_masking = True  # they all do, but some Keras versions warn otherwise
            self.rnns.append(rnn)

    def build(self, inputs_shape: Shape) -> None:
        for rnn in self.rnns:
            rnn.build((None, None, self.hidden_dim))

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        if mask is not None and cudnn_layers(self):
            return right_padded(self._through_layers, inputs, mask)
        return self._through_layers(inputs, mask)

    def _through_layers(self, inputs: Tensor, mask: Tensor | None) -> Tensor:
        x = self.rnns[0](self.dropout(inputs), mask=mask)
        for rnn in self.rnns[1:]:
            x = x + rnn(self.dropout(x), mask=mask)
        return x

    def default_schedule(self) -> WarmupSchedule:
        return recurrent_schedule(self.hidden_dim, gated=self.cell != "rnn")

    def compute_output_shape(self, inputs_shape: Shape) -> Shape:
        return inputs_shape
