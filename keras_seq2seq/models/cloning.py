"""`keras.models.clone_model` makes a plain functional model of any other, layer by layer."""

from collections.abc import Iterator
from contextlib import contextmanager

from keras_seq2seq.errors import InputError, notify

_INSTEAD = (
    "For a Seq2Seq with new weights, use type(model).from_config(model.get_config()), and for one "
    "with the same weights, copy.deepcopy(model)."
)


@contextmanager
def advised() -> Iterator[None]:
    """A layer that holds another, as a tied output layer does, cannot be made from its config."""
    try:
        yield
    except (TypeError, NotImplementedError) as error:
        raise InputError(f"clone_model cannot copy these layers one by one. {_INSTEAD}") from error
    notify(f"clone_model gives a plain Keras model, which cannot generate. {_INSTEAD}")
