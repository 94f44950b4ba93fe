"""What it takes for any Keras loss to train a `Seq2Seq` correctly."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.errors import InputError
from keras_seq2seq.objectives.crossentropy import SmoothedCrossentropy
from keras_seq2seq.tensors import Tensor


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
