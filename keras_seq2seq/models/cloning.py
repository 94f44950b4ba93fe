"""`keras.models.clone_model` makes a plain functional model of any other, layer by layer."""

import keras

from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.layers.embeddings import TiedProjection
from keras_seq2seq.models.glancing import Glancing

_INSTEAD = (
    "For a Seq2Seq with new weights, use type(model).from_config(model.get_config()), and for one "
    "with the same weights, copy.deepcopy(model)."
)


def check(model: keras.Model) -> None:
    """Refuses a model in which one layer holds another, since each would be cloned alone."""
    if any(isinstance(layer, TiedProjection | Glancing) for layer in model.layers):
        raise InputError(f"clone_model cannot copy layers that share weights. {_INSTEAD}")
    notify(f"clone_model gives a plain Keras model, which cannot generate. {_INSTEAD}")
