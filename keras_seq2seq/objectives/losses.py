"""The loss and the metric of an autoregressive decoder, and what any Keras loss needs."""

from collections.abc import Callable
from typing import Any

import keras
from keras import ops

from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.base import register
from keras_seq2seq.tensors import Tensor


@register
class SmoothedCrossentropy(keras.losses.Loss):
    """Cross-entropy of integer targets and logits, smoothed towards all tokens evenly.

    With a `consistency`, a model that trains makes two passes, and adds that many times their
    `Disagreement` (R-Drop; Liang et al., 2021).
    """

    def __init__(
        self,
        label_smoothing: float = 0.1,
        consistency: float = 0.0,
        name: str = "smoothed_crossentropy",
        **kwargs: Any,
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.label_smoothing, self.consistency = label_smoothing, consistency

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        ids, smoothing = ops.cast(y_true, "int32"), self.label_smoothing

        # The derived gradient would fill and add several arrays as large as the logits.
        @ops.custom_gradient
        def crossentropy(logits: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
            highest = ops.max(logits, axis=-1)
            odds = ops.exp(logits - highest[..., None])
            total = ops.sum(odds, axis=-1)
            expected = (1 - smoothing) * _logit_of(ids, logits) + smoothing * ops.mean(logits, -1)

            def gradient(*args: Tensor, upstream: Tensor = None) -> Tensor:
                """The predicted distribution less the smoothed true one."""
                upstream = args[0] if upstream is None else upstream  # Keras's backends differ
                size = ops.shape(logits)[-1]
                right = ops.equal(ids[..., None], ops.arange(size, dtype="int32"))
                even = smoothing / ops.cast(size, logits.dtype)
                true = (1 - smoothing) * ops.cast(right, logits.dtype) + even
                return upstream[..., None] * (odds * (1 / total)[..., None] - true)

            return highest + ops.log(total) - expected, gradient

        return crossentropy(y_pred)

    def get_config(self) -> dict[str, Any]:
        own = {"label_smoothing": self.label_smoothing, "consistency": self.consistency}
        return super().get_config() | own


class Disagreement(keras.losses.Loss):
    """Of two arrays of logits: the mean of the Kullback-Leibler divergences in both directions."""

    def call(self, y_true: Tensor, y_pred: Tensor) -> Tensor:
        p, q = ops.log_softmax(y_true), ops.log_softmax(y_pred)
        return ops.sum((ops.exp(p) - ops.exp(q)) * (p - q), axis=-1) / 2


@register
class TokenAccuracy(keras.metrics.Mean):
    """The share of real target tokens that have the highest logit."""

    def __init__(self, pad_id: int = 0, name: str = "token_accuracy", **kwargs: Any) -> None:
        super().__init__(name=name, **kwargs)
        self.pad_id = pad_id
        self._direction = "up"  # lets EarlyStopping and ModelCheckpoint choose their mode

    def update_state(self, y_true: Tensor, y_pred: Tensor, sample_weight: Tensor = None) -> None:
        y_true = ops.cast(y_true, "int32")
        # Under XLA on a CPU, argmax takes 40 times as long as max.
        right = _logit_of(y_true, y_pred) >= ops.max(y_pred, axis=-1)
        super().update_state(right, ops.not_equal(y_true, self.pad_id))

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "pad_id": self.pad_id}


def _logit_of(ids: Tensor, logits: Tensor) -> Tensor:
    return ops.take_along_axis(logits, ids[..., None], axis=-1)[..., 0]


def token_weights(real: Tensor, given: Tensor | None, real_share: Tensor = None) -> Tensor:
    """Returns weights under which Keras's mean over all positions is the mean over real tokens.

    Weights given for each pair multiply those. Weights given for each token are taken to be
    normalised already, as those of `make_dataset` are, across all devices.
    `real_share` is the mean of `real` over the whole batch, if this is only a part of it.
    """
    normalised = ops.divide_no_nan(real, ops.mean(real) if real_share is None else real_share)
    if given is None:
        return normalised
    given = ops.cast(given, real.dtype)
    return normalised * given[:, None] if len(given.shape) == 1 else real * given


def checked_loss(loss: Any, default: keras.losses.Loss, pad_id: int) -> Any:
    """Adapts or refuses the forms of Keras's cross-entropy that would go wrong."""
    if loss in ("sparse_categorical_crossentropy", keras.losses.sparse_categorical_crossentropy):
        loss = keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    if type(loss) is not keras.losses.SparseCategoricalCrossentropy:
        return loss
    if not isinstance(default, SmoothedCrossentropy):
        raise InputError(
            f"Cross-entropy cannot train this decoder. Leave loss out to get {default.name}."
        )
    config = loss.get_config()
    if not config["from_logits"]:
        raise InputError("A Seq2Seq returns logits. Give the loss from_logits=True.")
    if config["ignore_class"] == pad_id:  # the weights do that; both would normalise twice
        return type(loss).from_config(config | {"ignore_class": None})
    return loss
