"""What Keras keeps to itself of an optimizer."""

from collections.abc import Sequence
from typing import Any

import keras
from keras import ops

from keras_seq2seq.tensors import Tensor


class LeanAdam(keras.optimizers.Adam):
    """Adam, which computes its scalars once a step and not for each weight.

    Those would be a third of the operations that TensorFlow traces and XLA compiles.
    """

    def _backend_update_step(self, grads: Any, variables: Any, learning_rate: Tensor) -> None:
        step = ops.cast(self.iterations + 1, "float32")
        first, second = (1 - ops.power(beta, step) for beta in (self.beta_1, self.beta_2))
        super()._backend_update_step(grads, variables, learning_rate * ops.sqrt(second) / first)

    def update_step(self, gradient: Tensor, variable: keras.Variable, step_size: Tensor) -> None:
        assert not self.amsgrad
        gradient, step_size = (ops.cast(each, variable.dtype) for each in (gradient, step_size))
        index = self._get_variable_index(variable)
        mean, square = self._momentums[index], self._velocities[index]
        self.assign_add(mean, ops.subtract(gradient, mean) * (1 - self.beta_1))
        self.assign_add(square, ops.subtract(ops.square(gradient), square) * (1 - self.beta_2))
        self.assign_sub(variable, mean * step_size / (ops.sqrt(square) + self.epsilon))

    def _update_model_variables_moving_average(self, variables: Sequence[keras.Variable]) -> None:
        momentum = ops.cast(ops.not_equal(self.iterations, 0), "float32") * self.ema_momentum
        shares = momentum, 1 - momentum
        for variable, average in zip(variables, self._model_variables_moving_average, strict=True):
            if average is not None:
                kept, added = (ops.cast(each, variable.dtype) for each in shares)
                average.assign(average * kept + variable * added)

    def restart_average(self) -> None:
        """It would still hold the weights from before a `set_weights`."""
        if self.built and self.use_ema:
            averages = self._model_variables_moving_average
            for variable, average in zip(self._trainable_variables, averages, strict=True):
                average.assign(variable)


def inner_optimizer(model: keras.Model) -> Any:
    """Its optimizer, without the `LossScaleOptimizer` that float16 puts round it."""
    return getattr(model.optimizer, "inner_optimizer", model.optimizer)


def schedule_of(model: keras.Model) -> Any:
    """None if its optimizer's rate is a number."""
    rate = getattr(inner_optimizer(model), "_learning_rate", None)
    return rate if isinstance(rate, keras.optimizers.schedules.LearningRateSchedule) else None


def for_any_backend(config: Any) -> Any:
    """On PyTorch, Keras describes a stock optimizer as a class that needs PyTorch."""
    if not isinstance(config, dict):
        return config
    if str(config.get("module")).startswith("keras.src.backend.torch.optimizers."):
        config = config | {"module": "keras.optimizers", "registered_name": None}
    return {key: for_any_backend(value) for key, value in config.items()}
