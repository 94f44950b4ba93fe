"""What Keras keeps to itself of a layer, its variables and a functional model."""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, TypeVar

import keras

Model = TypeVar("Model", bound=keras.Model)


def all_layers(layer: keras.layers.Layer) -> list[Any]:
    """The layer and those inside it at any depth, each once. Only a model lists even its own."""
    return list(layer._flatten_layers())


def frozen_kernel(dense: keras.layers.Dense) -> keras.Variable:
    """The variable under a layer with LoRA, whose `kernel` is the sum with the update."""
    return dense._kernel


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


class ModelHooks:
    """A mixin for a functional `keras.Model`, which writes the first two methods."""

    _layers: list[keras.layers.Layer]

    def _check_inputs(self, inputs: Any, keras_check: Callable[[Any], None]) -> None:
        """Runs before each call, in the place of Keras's check against the model's inputs."""
        raise NotImplementedError

    def _while_cloned(self) -> AbstractContextManager[None]:
        """Surrounds the work of `keras.models.clone_model`."""
        raise NotImplementedError

    def _order_layers(self, first: Sequence[keras.layers.Layer], last: keras.layers.Layer) -> None:
        """Left to itself, Keras 3.13 orders them otherwise than 3.16, and misses a late one."""
        self._layers[:] = dict.fromkeys([*first, *self._layers, last])

    def _inputs_as_list(self, inputs: Any) -> list[Any]:
        """Tensors in the order of the model's inputs, however the caller nested them."""
        return self._standardize_inputs(inputs)  # type: ignore[attr-defined]

    def _assert_input_compatibility(self, inputs: Any) -> None:
        self._check_inputs(inputs, super()._assert_input_compatibility)  # type: ignore[misc]

    def _run_through_graph(self, *args: Any, **kwargs: Any) -> Any:
        clones = kwargs.keys() >= {"operation_fn", "call_fn"}  # only `clone_model` gives both
        with self._while_cloned() if clones else nullcontext():
            return super()._run_through_graph(*args, **kwargs)  # type: ignore[misc]


def check_compiled(model: keras.Model, method: str) -> None:
    """Raises Keras's own error if `compile` was not called."""
    model._assert_compile_called(method)


def replace_optimizer(model: keras.Model, optimizer: keras.optimizers.Optimizer) -> None:
    """Compiles the model again, with the same other arguments."""
    model.compile(**model._compile_config.config | {"optimizer": optimizer})
