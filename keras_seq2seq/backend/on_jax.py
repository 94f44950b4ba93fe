"""Keras on JAX: steps that hold the state themselves, and `keras.distribution`."""

import copy
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import Any

import jax
import keras
from keras import distribution
from keras.src.backend.common.masking import set_keras_mask

from keras_seq2seq.backend.base import Backend
from keras_seq2seq.errors import InputError
from keras_seq2seq.tensors import Shape, Tensor

_STATE = [f"{kind}_variables" for kind in ("trainable", "non_trainable", "optimizer", "metrics")]


class Jax(Backend):
    checks_in_steps = False  # a step that fails takes the weights with it

    def check(self, holds: Tensor, message: str) -> None:
        if not isinstance(holds, jax.core.Tracer) and not holds:
            raise InputError(message)

    def restore_mask(self, logits: Tensor, mask: Tensor) -> None:
        """`jax.value_and_grad` returns other objects than the model did."""
        set_keras_mask(logits, mask)

    @contextmanager
    def looping(self, model: keras.Model) -> Iterator[None]:
        _unshare_averages(model)
        try:
            with _sending_whole_batches():
                yield
        except BaseException:
            with suppress(RuntimeError):  # a step that began has used the old arrays up
                self.attach_state(model)
            raise

    def attach_state(self, model: keras.Model) -> None:
        model.jax_state_sync()

    def metric_value(self, model: keras.Model, variable: keras.Variable) -> float:
        if model._jax_state_synced:
            return super().metric_value(model, variable)
        index = [id(each) for each in model.metrics_variables].index(id(variable))
        return float(model._jax_state["metrics_variables"][index])

    def _is_out_of_memory(self, error: Exception) -> bool:
        return "RESOURCE_EXHAUSTED" in str(error)

    def accelerators(self) -> list[str]:
        return [each.device_kind for each in jax.devices() if each.platform != "cpu"]

    def use_all_devices(self) -> AbstractContextManager[Any]:
        if jax.device_count() > 1:
            distribution.set_distribution(distribution.DataParallel())
        return nullcontext()


class JaxSteps:
    """A mixin for a `keras.Model`, whose steps give each device its share of a batch."""

    def _get_jax_state(self, purge_model_variables: bool = False, **kinds: bool) -> Any:
        """Keras would lose the weights if the first step cannot be traced."""
        state = super()._get_jax_state(**kinds, purge_model_variables=purge_model_variables)  # type: ignore[misc]
        self._jax_state = dict(zip(filter(kinds.get, _STATE), state, strict=True))
        return state

    def train_step(self, state: Any, data: Any) -> Any:
        return super().train_step(state, _sharded(data))  # type: ignore[misc]

    def test_step(self, state: Any, data: Any) -> Any:
        return super().test_step(state, _sharded(data))  # type: ignore[misc]

    def predict_step(self, state: Any, data: Any) -> Any:
        return super().predict_step(state, _sharded(data))  # type: ignore[misc]


def _unshare_averages(model: keras.Model) -> None:
    """Keras gives a model the very arrays of its optimizer's moving average. A step, even one that
    only evaluates, uses up the model's arrays.
    """
    model.jax_state_sync()
    held = {id(each.value) for each in getattr(getattr(model, "optimizer", None), "variables", ())}
    for weight in model.trainable_variables:
        if id(weight.value) in held:
            weight.assign(weight.value.copy())


def _sending_whole_batches() -> AbstractContextManager[Any]:
    """JAX refuses to send uneven shares of a batch to the devices, but a step can cut them."""
    current = distribution.distribution()
    if current is None or jax.process_count() > 1:
        return nullcontext()

    def whole(shape: Shape) -> distribution.TensorLayout:
        return distribution.TensorLayout([None] * len(shape), current.device_mesh)

    unsharded = copy.copy(current)
    unsharded.get_data_layout = whole
    return unsharded.scope()


def _sharded(data: Any) -> Any:
    if (current := distribution.distribution()) is None:
        return data

    def shard(array: Tensor) -> Tensor:
        if not isinstance(array, jax.core.Tracer):  # an eager step cannot cut unevenly
            return array
        layout = type(current).get_data_layout(current, array.shape)
        return jax.lax.with_sharding_constraint(array, layout.backend_layout)

    return jax.tree.map(shard, data)
