"""The loss and the metric of an autoregressive decoder."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.layers.base import register
from keras_seq2seq.tensors import Tensor


@register
class SmoothedCrossentropy(keras.losses.Loss):
    """Cross-entropy of integer targets and logits, smoothed towards all tokens evenly."""

    def __init__(
        self, label_smoothing: float = 0.1, name: str = "smoothed_crossentropy", **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.label_smoothing = label_smoothing

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        right = ops.take_along_axis(y_pred, ops.cast(y_true, "int32")[..., None], axis=-1)[..., 0]
        smoothing = self.label_smoothing
        expected = (1 - smoothing) * right + smoothing * ops.mean(y_pred, axis=-1)
        return ops.logsumexp(y_pred, axis=-1) - expected

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "label_smoothing": self.label_smoothing}


@register
class TokenAccuracy(keras.metrics.Mean):
    """The share of real target tokens that have the highest logit."""

    def __init__(self, pad_id: int = 0, name: str = "token_accuracy", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.pad_id = pad_id
        self._direction = "up"  # lets EarlyStopping and ModelCheckpoint choose their mode

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_true = ops.cast(y_true, "int32")
        right = ops.equal(ops.argmax(y_pred, axis=-1), y_true)
        super().update_state(right, ops.not_equal(y_true, self.pad_id))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pad_id": self.pad_id}
