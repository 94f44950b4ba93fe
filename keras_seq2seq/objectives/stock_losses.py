"""What it takes for any Keras loss to train a `Seq2Seq` correctly."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.errors import InputError
from keras_seq2seq.tensors import Tensor


def token_weights(real: Tensor, given: Tensor | None) -> Tensor:
    """Returns weights under which Keras's mean over all positions is the mean over real tokens.

    Weights given for each pair multiply those. Weights given for each token are taken to be
    normalised already, as those of `make_dataset` are, across all devices.
    """
    normalised = ops.divide_no_nan(real, ops.mean(real))
    if given is None:
        return normalised
    given = ops.cast(given, real.dtype)
    return normalised * given[:, None] if len(given.shape) == 1 else real * given


def checked_loss(loss: Any) -> Any:
    """Keras's cross-entropy expects probabilities by default, and learns nothing from logits."""
    if loss in ("sparse_categorical_crossentropy", keras.losses.sparse_categorical_crossentropy):
        return keras.losses.SparseCategoricalCrossentropy(from_logits=True)
    sparse = isinstance(loss, keras.losses.SparseCategoricalCrossentropy)
    if sparse and not loss.get_config()["from_logits"]:
        raise InputError("A Seq2Seq returns logits. Give the loss from_logits=True.")
    return loss
