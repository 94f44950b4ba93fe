"""A user's own model, from (source ids, shifted target ids) to logits, dressed as two stacks."""

from typing import Any, Self

import keras
import numpy as np
from keras import ops

from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.base import register
from keras_seq2seq.layers.positions import Positions
from keras_seq2seq.layers.transformer_block import TransformerBlock
from keras_seq2seq.models.contracts import Decoder, Encoder
from keras_seq2seq.objectives.optimizers import WarmupSchedule, transformer_schedule
from keras_seq2seq.search.contract import DecoderState
from keras_seq2seq.tensors import Shape, Tensor

_ROUNDING = 1e-5  # of the largest logit


@register
class UnchangedSource(Encoder):
    """Hands the source ids on as the memory."""

    def __init__(self, max_length: int | None = None, **kwargs: Any) -> None:
        super().__init__(hidden_dim=1, **kwargs)
        self.max_length = max_length

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        return inputs


@register
class WholeModel(Decoder):
    """Has no cache: each step runs all of `model` on the source and the output so far."""

    def __init__(self, model: keras.Model, loading: bool = False, **kwargs: Any) -> None:
        super().__init__(hidden_dim=1, **kwargs)
        _check_model(model)
        self.model = model
        layers = all_layers(model)
        limits = [
            each.max_length for each in layers if isinstance(each, Positions) and each.max_length
        ]
        self.max_length = min(limits, default=None)
        self.built = True
        if not loading:
            _check_causal(self)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
    ) -> Tensor:
        # The copies shed Keras masks: the model makes its own, and ours marks the logits.
        ids = [ops.copy(memory), ops.copy(inputs)]
        logits = self.model(keras.tree.pack_sequence_as(self.model.input, ids), training=training)
        return ops.copy(keras.tree.flatten(logits)[0])

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> DecoderState:
        return DecoderState(
            per_hypothesis=ops.zeros((ops.shape(memory)[0], 0), "int32"), per_source=memory
        )

    def step(self, inputs: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        prefix = ops.concatenate([state.per_hypothesis, inputs[:, None]], axis=1)
        sources = self.for_each_hypothesis(state.per_source, inputs)
        return self.call(prefix, sources, training=False)[:, -1], prefix

    def default_schedule(self) -> WarmupSchedule:
        blocks = [each for each in all_layers(self.model) if isinstance(each, TransformerBlock)]
        width = max((block.feed_forward.contract.units for block in blocks), default=128)
        return transformer_schedule(width, all(block.normalize_first for block in blocks))

    def compute_output_shape(self, inputs_shape: Shape, memory_shape: Shape) -> Shape:
        return (*inputs_shape, self.model.outputs[0].shape[-1])

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "model": keras.saving.serialize_keras_object(self.model)}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        model = keras.saving.deserialize_keras_object(config["model"])
        return cls(**{**config, "model": model}, loading=True)


def _check_causal(decoder: WholeModel) -> None:
    """A model that reads later target tokens learns to copy them, and then generates nothing."""
    tokens, length = decoder.model.outputs[0].shape[-1], min(decoder.max_length or 4, 4)
    source = np.full((1, length), 2, "int32")  # small ids are in any vocabulary; 0 and 1 may pad

    def logits(kept: int) -> np.ndarray:
        target = np.where(np.arange(length) < kept, 3, 4).astype("int32")[None] % tokens
        return ops.convert_to_numpy(
            ops.cast(decoder.call(target, source, training=False), "float32")
        )

    whole = logits(length)
    for kept in range(1, length):
        if np.abs(logits(kept) - whole)[:, :kept].max() > _ROUNDING * np.abs(whole).max():
            raise InputError(
                "This model sees the future: its logits at one position change with later target "
                "tokens. It would learn to copy those, and could not generate. Give the target's "
                "self-attention a causal mask, use no bidirectional or pooling layer on the "
                "target, and list the inputs as [source, target]."
            )


def _check_model(model: keras.Model) -> None:
    inputs = [tuple(x.shape) for x in getattr(model, "inputs", None) or []]
    outputs = [tuple(x.shape) for x in getattr(model, "outputs", None) or []]
    if inputs != [(None, None)] * 2 or [len(shape) for shape in outputs] != [3]:
        raise InputError(
            "from_model takes a functional model from [source ids, shifted target ids], each a "
            f"keras.Input((None,)), to logits. This one maps {inputs} to {outputs}."
        )
    if isinstance(model.input, dict):
        raise InputError(
            "from_model needs the model's inputs as a list: the source, then the target."
        )
    last = model.layers[-1]
    if (
        isinstance(last, keras.layers.Softmax)
        or getattr(last, "activation", None) is keras.activations.softmax
    ):
        raise InputError(f"The model must return logits. Remove the softmax from {last.name}.")
