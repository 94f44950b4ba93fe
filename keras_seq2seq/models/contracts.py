"""What `Seq2Seq` asks of an encoder and of a decoder."""

from collections.abc import Mapping
from typing import Any, ClassVar, NamedTuple

import keras
from keras import ops

from keras_seq2seq.errors import check_positive
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.layers.shift import ShiftRight
from keras_seq2seq.objectives.crossentropy import SmoothedCrossentropy, TokenAccuracy
from keras_seq2seq.objectives.schedule import WarmupSchedule
from keras_seq2seq.search.beam import beam_search
from keras_seq2seq.search.contract import DecoderState, Hypotheses, Request, SpecialIds
from keras_seq2seq.tensors import Tensor


class TargetTokens(NamedTuple):
    """The layers between ids and features, which the model owns so that it can tie them."""

    embed: keras.layers.Layer
    project: keras.layers.Layer
    ids: SpecialIds


class Half(Layer):
    """An encoder or a decoder.

    Attributes:
        hidden_dim: The width of the embeddings that it takes. A decoder also returns that width.
        max_length: The longest sequence that it can take, or None.
    """

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive(hidden_dim=hidden_dim)
        self.hidden_dim = hidden_dim
        self.max_length: int | None = None

    def default_schedule(self) -> WarmupSchedule:
        """A learning rate that trains this half. The model takes the gentler of the two."""
        return WarmupSchedule(peak=5e-3, warmup_steps=200)


class Encoder(Half):
    """Turns embedded sources into a memory with one vector, of any width, for each position."""

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        """Takes [batch, length, hidden_dim] and a mask that is True at real positions."""
        raise NotImplementedError


class Decoder(Half):
    """A new autoregressive decoder defines `call`, `initial_state` and `step`.

    The private methods give it teacher forcing, a loss and beam search. `ParallelDecoder`, which
    does not go from left to right, replaces those instead.
    """

    # Search options that cannot apply to this decoder, each with the one value that it accepts.
    _fixed_options: ClassVar[Mapping[str, Any]] = {}
    # True if it and its encoder bring their own embeddings and output layer.
    _takes_ids: ClassVar[bool] = False

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
    ) -> Tensor:
        """Takes a whole shifted target, [batch, length, hidden_dim], and returns that shape."""
        raise NotImplementedError

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> DecoderState:
        raise NotImplementedError

    def step(self, inputs: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        """Does for one position, [hypotheses, hidden_dim], what `call` does for all.

        Returns the features and the next `state.per_hypothesis`.
        """
        raise NotImplementedError

    @staticmethod
    def for_each_hypothesis(per_source: Tensor, inputs: Tensor) -> Tensor:
        """Repeats a tensor's rows to match those of a step's `inputs`."""
        hypotheses = ops.shape(inputs)[0]
        beams = hypotheses // ops.shape(per_source)[0]
        return ops.take(per_source, ops.arange(hypotheses, dtype="int32") // beams, axis=0)

    def _connect(
        self, target: Tensor, memory: Tensor, memory_mask: Tensor, tokens: TargetTokens
    ) -> Tensor:
        """Wires the functional model from the unshifted target to the logits."""
        shifted = ShiftRight(tokens.ids.start, tokens.ids.pad, name="shift_right")(target)
        return tokens.project(self(tokens.embed(shifted), memory, memory_mask=memory_mask))

    def _search(
        self, memory: Tensor, memory_mask: Tensor, tokens: TargetTokens, request: Request
    ) -> Hypotheses:
        def step(last_ids: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
            features, per_hypothesis = self.step(tokens.embed(last_ids), position, state)
            return tokens.project(features), per_hypothesis

        if not self._takes_ids:
            # ONNX Runtime adds up the last three terms of a product in another order once padding
            # follows them. In 8 bits that rounding can change a token, so the length is made even.
            padding = [[0, 0], [0, ops.shape(memory)[1] % 2]]
            memory = ops.pad(memory, [*padding, [0, 0]])
            memory_mask = ops.pad(ops.cast(memory_mask, "int32"), padding) > 0
        return beam_search(step, self.initial_state(memory, memory_mask), request, tokens.ids)

    def _longest_source(self) -> int | None:
        """A limit that this decoder puts on the source's length."""
        return None

    @staticmethod
    def _default_objective(pad_id: int) -> tuple[keras.losses.Loss, list[keras.metrics.Metric]]:
        return SmoothedCrossentropy(), [TokenAccuracy(pad_id)]

    @staticmethod
    def _attention_by_token(weights: Tensor, logits: Tensor, target: Tensor, pad_id: int) -> Tensor:
        """Turns a row of attention for each of its positions into one for each target token."""
        return weights
