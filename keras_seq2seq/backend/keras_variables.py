"""What Keras keeps to itself of a layer's variables."""

from collections.abc import Callable
from typing import TypeVar

import keras

Model = TypeVar("Model", bound=keras.Model)


def with_blank_weights(make: Callable[[], Model]) -> Model:
    """Its trainable weights are zero. Drawing them takes as long as reading a checkpoint."""
    with keras.StatelessScope():  # variables get their values as it ends
        model = make()
        for weight in model.trainable_weights:
            weight._initializer = keras.initializers.Zeros()
    return model


def own_statistics(layer: keras.layers.Layer) -> list[keras.Variable]:
    """The floats that it made not trainable. `non_trainable_weights` has frozen ones too."""
    variables = layer._non_trainable_variables
    return [each for each in variables if keras.backend.is_float_dtype(each.dtype)]
