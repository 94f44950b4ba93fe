"""How a decoder is trained and searched: from left to right, or all at once."""

from collections.abc import Mapping
from typing import Any, ClassVar

import keras
from keras import ops

from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.embeddings import ShiftRight
from keras_seq2seq.models.contracts import Decoder, TargetTokens
from keras_seq2seq.models.decoders.parallel import Glancing, ParallelDecoder, upsampled
from keras_seq2seq.models.wrapped import WholeModel
from keras_seq2seq.objectives.ctc import CtcLoss, UnfitPairs, align
from keras_seq2seq.objectives.losses import SmoothedCrossentropy, TokenAccuracy
from keras_seq2seq.runtime.options import GREEDY, SearchOptions
from keras_seq2seq.runtime.prompts import PROMPT
from keras_seq2seq.search.contract import DecoderState, Hypotheses, Request
from keras_seq2seq.tensors import Tensor

Objective = tuple[keras.losses.Loss, list[keras.metrics.Metric]]


class Autoregressive:
    """Teacher forcing, cross-entropy and beam search."""

    # Search options that cannot apply, each with the one value that it accepts.
    fixed_options: ClassVar[Mapping[str, Any]] = {}
    longest_source: int | None = None

    def __init__(self, decoder: Decoder, tokens: TargetTokens) -> None:
        self._decoder, self._tokens = decoder, tokens
        self._shift = ShiftRight(tokens.ids.start, tokens.ids.pad, name="shift_right")

    def logits(self, target: Tensor, memory: Tensor, memory_mask: Tensor, **packing: Any) -> Tensor:
        """Takes the unshifted target, and for packed rows further arguments of the decoder."""
        positions = {"positions": packing["positions"]} if packing else {}
        shifted = self._shift(target, **positions)
        inputs = self._tokens.embed(shifted)
        return self._tokens.project(
            self._decoder(inputs, memory, memory_mask=memory_mask, **packing)
        )

    def step(self, last_ids: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        """Returns the next token's logits, and the next `state.per_hypothesis`."""
        features, per_hypothesis = self.features(last_ids, position, state)
        return self._tokens.project(features), per_hypothesis

    def features(
        self, last_ids: Tensor, position: Tensor, state: DecoderState
    ) -> tuple[Tensor, Any]:
        """A step without the output layer."""
        return self._decoder.step(self._tokens.embed(last_ids), position, state)

    def search(self, memory: Tensor, memory_mask: Tensor, request: Request) -> Hypotheses:
        from keras_seq2seq.search.beam import beam_search  # it needs TensorFlow

        # The memory of a whole model is the source's ids. One with no mask has a fixed length.
        if memory_mask is not None and not isinstance(self._decoder, WholeModel):
            # ONNX Runtime takes positions four at a time, and rounds the last few otherwise. So
            # a source's result would depend on its padding, and in 8 bits that can change a token.
            padding = [[0, 0], [0, 3 - (ops.shape(memory)[1] + 3) % 4]]
            memory = ops.pad(memory, [*padding, [0, 0]])
            memory_mask = ops.pad(ops.cast(memory_mask, "int32"), padding) > 0
        state = self._decoder.initial_state(memory, memory_mask)
        step = self.features if request.preview else self.step
        return beam_search(step, state, request, self._tokens.ids)

    def default_objective(self) -> Objective:
        return SmoothedCrossentropy(), [TokenAccuracy(self._tokens.ids.pad)]

    def attention_by_token(self, weights: Tensor, logits: Tensor, target: Tensor) -> Tensor:
        """Turns a row of attention for each decoder position into one for each target token."""
        return weights


class NonAutoregressive:
    """The same methods, with glancing, the CTC loss and the best path."""

    fixed_options: ClassVar[Mapping[str, Any]] = {
        name: value
        for name, value in vars(SearchOptions(**GREEDY)).items()
        if name not in ("max_length", "max_memory", "allow_unknown", *PROMPT)
        and name not in ("task", "split_sentences", "repair")
    }

    def __init__(self, decoder: ParallelDecoder, tokens: TargetTokens) -> None:
        self._decoder, self._tokens, self._blank_id = decoder, tokens, tokens.ids.pad
        self.longest_source = decoder.max_length and decoder.max_length // decoder.upsampling

    def logits(self, target: Tensor, memory: Tensor, memory_mask: Tensor) -> Tensor:
        glancing = Glancing(
            self._decoder, self._tokens, dtype=self._decoder.dtype_policy, name="glancing"
        )
        return glancing(target, memory, memory_mask)

    def frame_logits(self, memory: Tensor, memory_mask: Tensor) -> tuple[Tensor, Tensor]:
        """Also returns the frames' mask."""
        frames, frame_mask = upsampled(self._decoder, memory, memory_mask)
        features = self._decoder(frames, memory, memory_mask, inputs_mask=frame_mask)
        return self._tokens.project(features), frame_mask

    def search(self, memory: Tensor, memory_mask: Tensor, request: Request) -> Hypotheses:
        from keras_seq2seq.search.ctc import best_path  # it needs TensorFlow

        return best_path(*self.frame_logits(memory, memory_mask), request, self._tokens.ids)

    def default_objective(self) -> Objective:
        return CtcLoss(self._blank_id), [UnfitPairs(self._blank_id)]

    def attention_by_token(self, weights: Tensor, logits: Tensor, target: Tensor) -> Tensor:
        """Averages the frames, each by how likely it is to be the one that emits the token."""
        alignment = align(logits, target, self._blank_id)
        if not ops.all(alignment.fits):
            raise InputError("The target is too long for this source's frames.")
        shares = ops.softmax(alignment.through[:, :, 1::2], axis=1)  # [batch, frames, target]
        return ops.einsum("bft,bhfs->bhts", shares, weights)


def decoding_for(decoder: Decoder, tokens: TargetTokens) -> Autoregressive | NonAutoregressive:
    if isinstance(decoder, ParallelDecoder):
        return NonAutoregressive(decoder, tokens)
    return Autoregressive(decoder, tokens)
