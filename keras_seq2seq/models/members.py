"""The layers of an ensemble. Its members' features lie side by side on the last axis.

So to the rest of the package it is one wide model. Only its output layer mixes the members.
"""

from collections.abc import Sequence
from functools import reduce
from itertools import accumulate, pairwise
from typing import Any, Self

import keras
from keras import ops

from keras_seq2seq.layers.base import Layer, register
from keras_seq2seq.models.contracts import Decoder, Encoder, Stack
from keras_seq2seq.objectives.optimizers import WarmupSchedule
from keras_seq2seq.search.contract import DecoderState
from keras_seq2seq.tensors import Tensor


class SideBySide(Layer):
    """Gives its inputs to each member, and joins their features."""

    def __init__(self, members: Sequence[Any], **kwargs: Any) -> None:
        super().__init__(autocast=False, **kwargs)  # each member has its own precision
        self.members = list(members)
        self.built = True  # each member builds itself when it is first called

    def call(self, *inputs: Tensor) -> Tensor:
        return _joined([member(*inputs) for member in self.members])

    def compute_output_spec(self, *args: Any, **kwargs: Any) -> Any:
        """`call` takes symbolic tensors too, so no member has to be traced."""
        return keras.tree.map_structure(
            lambda x: keras.KerasTensor(x.shape, x.dtype), self.call(*args, **kwargs)
        )


class Mixture(SideBySide):
    """The output layer. Its logits are the log of the mean of the members' probabilities."""

    def __init__(self, members: Sequence[Any], widths: Sequence[int], **kwargs: Any) -> None:
        super().__init__(members, **kwargs)
        self.widths = list(widths)

    def call(self, features: Tensor) -> Tensor:
        log_probs = [
            ops.log_softmax(ops.cast(member(own), "float32"))
            for member, own in zip(self.members, _split(features, self.widths), strict=True)
        ]
        peak = reduce(ops.maximum, log_probs)  # without it, an unlikely token would get log 0
        total = reduce(ops.add, [ops.exp(each - peak) for each in log_probs])
        return peak + ops.log(total / len(log_probs))


class EnsembleStack(SideBySide, Stack):
    """What the two stacks share."""

    def __init__(self, members: Sequence[Any], **kwargs: Any) -> None:
        widths = [member.hidden_dim for member in members]
        super().__init__(members, hidden_dim=sum(widths), **kwargs)
        self.widths = widths
        self.max_length = min((x.max_length for x in members if x.max_length), default=None)

    def default_schedule(self) -> WarmupSchedule:
        schedules = [member.default_schedule() for member in self.members]
        return WarmupSchedule(
            min(each.peak for each in schedules), max(each.warmup_steps for each in schedules)
        )

    def get_config(self) -> dict[str, Any]:
        members = [keras.saving.serialize_keras_object(member) for member in self.members]
        return {"name": self.name, "trainable": self.trainable, "members": members}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        members = [keras.saving.deserialize_keras_object(each) for each in config["members"]]
        return cls(**config | {"members": members})


@register
class EnsembleEncoder(EnsembleStack, Encoder):
    """Members that change the source's length must all change it alike."""

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        parts = zip(self.members, _split(inputs, self.widths), strict=True)
        return _joined([member(own, mask=mask) for member, own in parts])


@register
class EnsembleDecoder(EnsembleStack, Decoder):
    """For each member, `tying` has the arguments of `outer_layers`."""

    def __init__(
        self,
        members: Sequence[Decoder],
        memory_widths: Sequence[int],
        tying: Sequence[dict[str, Any]],
        **kwargs: Any,
    ) -> None:
        super().__init__(members, **kwargs)
        self.memory_widths = list(memory_widths)
        self.tying = [dict(each) for each in tying]

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
    ) -> Tensor:
        parts = self.members, _split(inputs, self.widths), _split(memory, self.memory_widths)
        features = [
            member(own, its_memory, memory_mask=memory_mask)
            for member, own, its_memory in zip(*parts, strict=True)
        ]
        return ops.concatenate(features, axis=-1)

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> DecoderState:
        states = [
            member.initial_state(own, memory_mask)
            for member, own in zip(self.members, _split(memory, self.memory_widths), strict=True)
        ]
        return DecoderState([x.per_hypothesis for x in states], [x.per_source for x in states])

    def step(self, inputs: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        steps = [
            member.step(own, position, DecoderState(*its_state))
            for member, own, *its_state in zip(
                self.members, _split(inputs, self.widths), *state, strict=True
            )
        ]
        return ops.concatenate([x for x, _ in steps], axis=-1), [kept for _, kept in steps]

    def get_config(self) -> dict[str, Any]:
        tying = [dict(each) for each in self.tying]
        return super().get_config() | {"memory_widths": list(self.memory_widths), "tying": tying}


def _joined(outputs: Sequence[Any]) -> Any:
    """Layers that change the length return a mask too, and the first one's stands for all."""
    features, *masks = zip(*map(keras.tree.flatten, outputs), strict=True)
    joined = ops.concatenate(list(features), axis=-1)
    return (joined, masks[0][0]) if masks else joined


def _split(features: Tensor, widths: Sequence[int]) -> list[Tensor]:
    return [features[..., start:end] for start, end in pairwise([0, *accumulate(widths)])]
