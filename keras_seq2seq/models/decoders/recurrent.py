"""A decoder of Keras's own recurrent layers, with attention or with one fixed context vector."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_seq2seq.errors import check_choice, check_positive
from keras_seq2seq.layers.base import register
from keras_seq2seq.layers.dropout import Dropout
from keras_seq2seq.layers.recurrent import ATTENTIONS, recurrent_class, summarise
from keras_seq2seq.models.contracts import Decoder
from keras_seq2seq.objectives.optimizers import WarmupSchedule, recurrent_schedule
from keras_seq2seq.search.contract import DecoderState
from keras_seq2seq.tensors import Shape, Tensor


@register
class RecurrentDecoder(Decoder):
    """A stack of recurrent layers with attention.

    It maps the embedded, shifted target [batch, length, hidden_dim] and a memory [batch, source
    length, any width] to features of the target's shape.

    The first layer's output asks for a context, which every later layer and the output read. That
    is the wiring of Wu et al. (2016) without feedback into the first layer, so training runs each
    Keras layer once over the whole target. All states start from a summary of the source.

    >>> import keras_seq2seq as ks
    >>> decoder = ks.RecurrentDecoder("lstm", hidden_dim=64, attention="additive")
    >>> ks.Seq2Seq(ks.RecurrentEncoder(hidden_dim=32), decoder, vocab_size=100).output_shape
    (None, None, 100)

    Args:
        cell: "rnn", "lstm" or "gru".
        num_layers: The number of layers.
        hidden_dim: The width of the embeddings and of each layer.
        attention: "dot", "additive", "forward", which starts with a bias to move through the source
            in order, or None, where that summary is also the only context.
        dropout: The rate on each layer's input.
        token_dropout: The share of earlier tokens that training hides, so it relies on the source.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name`.
    """

    def __init__(
        self,
        cell: str = "lstm",
        num_layers: int = 2,
        hidden_dim: int = 192,
        *,
        attention: str | None = "dot",
        dropout: float = 0.1,
        token_dropout: float = 0.0,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_dim, **kwargs)
        check_positive(num_layers=num_layers)
        self.num_layers = num_layers
        check_choice("attention", attention, ATTENTIONS)
        self.cell = cell
        self.dropout = self._sublayer(Dropout, dropout, name="dropout")
        self.token_dropout = self._sublayer(Dropout, token_dropout, name="token_dropout")
        self.rnns = [
            self._sublayer(
                recurrent_class(cell), hidden_dim, return_sequences=True, name=f"rnn_{i}"
            )
            for i in range(num_layers)
        ]
        self.attention = self._sublayer(ATTENTIONS[attention], hidden_dim, name="attention")
        self._states_per_layer = len(self.rnns[0].state_size)  # an LSTM has two
        state_dim = num_layers * self._states_per_layer * hidden_dim
        self.bridge = self._sublayer(keras.layers.Dense, state_dim, "tanh", name="bridge")
        self.combine = self._sublayer(keras.layers.Dense, hidden_dim, "tanh", name="combine")

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        self.attention.build(memory_shape)
        self.bridge.build((None, 2 * memory_shape[-1]))
        joined = (None, None, self.hidden_dim + self.attention.context_dim)
        self.rnns[0].build((None, None, self.hidden_dim))
        for rnn in self.rnns[1:]:
            rnn.build(joined)
        self.combine.build(joined)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
    ) -> Tensor:
        (states, _), source = self.initial_state(memory, memory_mask)
        inputs = ops.copy(inputs)  # without its Keras mask: padding comes last, so none is needed
        if self.token_dropout.rate:
            kept = self.token_dropout(ops.ones_like(inputs[:, :, :1])) > 0
            inputs = inputs * ops.cast(kept, inputs.dtype)
        return self._through_layers(
            inputs,
            recur=lambda i, x: self.rnns[i](x, initial_state=states[i]),
            attend=lambda queries: self.attention.attend(queries, *source),
        )

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> DecoderState:
        per_layer = ops.split(self.bridge(summarise(memory, memory_mask)), len(self.rnns), axis=-1)
        states = [list(ops.split(each, self._states_per_layer, axis=-1)) for each in per_layer]
        source = self.attention.prepare(memory, memory_mask)
        return DecoderState([states, self.attention.start(*source)], source)

    def step(self, inputs: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        states, attended = map(list, state.per_hypothesis)

        def recur(i: int, x: Tensor) -> Tensor:
            x, states[i] = self.rnns[i].cell(x, states[i])
            return x

        def attend(queries: Tensor) -> Tensor:
            by_source = ops.reshape(
                queries, (ops.shape(state.per_source[0])[0], -1, self.hidden_dim)
            )
            context, attended[:] = self.attention.step(by_source, attended, *state.per_source)
            return ops.reshape(context, (-1, self.attention.context_dim))

        return self._through_layers(inputs, recur, attend), [states, attended]

    def _through_layers(
        self,
        inputs: Tensor,
        recur: Callable[[int, Tensor], Tensor],
        attend: Callable[[Tensor], Tensor],
    ) -> Tensor:
        x = recur(0, self.dropout(inputs))
        context = attend(x)
        for i in range(1, len(self.rnns)):
            x = x + recur(i, self.dropout(ops.concatenate([x, context], axis=-1)))
        return self.combine(self.dropout(ops.concatenate([x, context], axis=-1)))

    def default_schedule(self) -> WarmupSchedule:
        return recurrent_schedule(self.hidden_dim, gated=self.cell != "rnn")

    def compute_output_shape(self, inputs_shape: Shape, memory_shape: Shape) -> Shape:
        return inputs_shape
