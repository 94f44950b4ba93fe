"""A training step on TensorFlow: traced once, and on several devices exactly as on one."""

from collections.abc import Callable
from functools import partial
from typing import Any

import tensorflow as tf

from keras_seq2seq.backend.keras_optimizers import inner_optimizer
from keras_seq2seq.tensors import Tensor

# An optimizer's methods that accumulation calls, and that start by making the replicas meet.
NEED_REPLICAS = (
    "_apply_weight_decay",
    "_backend_update_step",
    "_backend_increment_gradient_accumulators",
)


class Distributed:
    """A mixin for a `keras.Model`. It changes nothing on one device."""

    distribute_strategy: Any
    optimizer: Any
    _loss_tracker: Any

    def _equal_share(self, data: Any, replicas: int, total: Any) -> tuple[Any, Tensor]:
        """Fills a replica's rows up to the fullest one's, and says how much the batch grows."""
        raise NotImplementedError

    def _maybe_symbolic_build(self, iterator: Any = None, data_batch: Any = None) -> None:
        """Keras would take a batch and average its shards, which fails across workers."""
        if iterator is not None and self.distribute_strategy.num_replicas_in_sync > 1:
            dataset = iterator.data_adapter.get_tf_dataset()
            if isinstance(dataset, tf.data.Dataset):
                iterator, data_batch = None, dataset.element_spec
        super()._maybe_symbolic_build(iterator, data_batch)  # type: ignore[misc]

    def _make_function(self, step: Callable[[Any], Any]) -> Any:
        strategy = self.distribute_strategy
        if strategy.num_replicas_in_sync == 1:
            return super()._make_function(step)  # type: ignore[misc]
        _sum_gradients_first(inner_optimizer(self))

        def step_on_share(data: Any) -> Any:
            total = partial(tf.distribute.get_replica_context().all_reduce, "SUM")
            data, growth = self._equal_share(data, strategy.num_replicas_in_sync, total)
            before = [tf.identity(each.value) for each in self._loss_tracker.variables]
            logs = step(data)
            # An epoch's loss weights each batch by its rows, and the added ones must not count.
            for variable, old in zip(self._loss_tracker.variables, before, strict=True):
                variable.assign(old + (variable - old) / growth)
            if isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
                # There, Keras averages each log along an axis that a scalar lacks.
                logs = tf.nest.map_structure(lambda value: value[None], logs)
            return logs

        return super()._make_function(step_on_share)  # type: ignore[misc]


def _sum_gradients_first(optimizer: Any) -> None:
    """Keras clips each replica's gradients before it sums them, and fails to accumulate them."""
    stock = type(optimizer)._backend_apply_gradients

    def accumulate(strategy: Any, gradients: list[Any], variables: list[Any]) -> None:
        # Replicas cannot meet inside a `cond` of their own, so they share one.
        gradients = [strategy.experimental_local_results(each)[0] for each in gradients]
        stock(optimizer, gradients, variables)

    def apply(gradients: list[Any], variables: list[Any]) -> None:
        replica = tf.distribute.get_replica_context()
        gradients = replica.all_reduce("SUM", [tf.convert_to_tensor(each) for each in gradients])
        if optimizer.gradient_accumulation_steps:
            replica.merge_call(accumulate, (gradients, variables))
        else:
            stock(optimizer, gradients, variables)

    optimizer._backend_apply_gradients = apply
    optimizer._all_reduce_sum_gradients = lambda summed: summed
    if optimizer.gradient_accumulation_steps:
        for name in NEED_REPLICAS:
            setattr(
                optimizer, name, partial(_on_replicas, getattr(type(optimizer), name), optimizer)
            )


def _on_replicas(function: Callable[..., None], *args: Any) -> None:
    tf.distribute.get_strategy().run(lambda: function(*args))


class TensorFlowSteps(Distributed):
    """A mixin for a `keras.Model`, which traces a step once for a whole dataset.

    Keras 3.16 traces it for the first batch's own shape, and again when another comes.
    """

    jit_compile: bool
    run_eagerly: bool
    steps_per_execution: int

    def _make_function(self, step: Callable[[Any], Any]) -> Any:
        stock = super()._make_function(step)
        if self.run_eagerly or self.steps_per_execution > 1:
            return stock
        traced = tf.function(step, jit_compile=self.jit_compile, autograph=False)

        def function(iterator: Any) -> Any:
            on_one_device = isinstance(iterator, tf.data.Iterator)
            suits = on_one_device and _lengths_vary(iterator.element_spec)
            if not suits or tf.config.functions_run_eagerly():
                return stock(iterator)
            batch = next(iterator)
            return traced.get_concrete_function(iterator.element_spec)(batch)

        return function


def _lengths_vary(specs: Any) -> bool:
    parts = tf.nest.flatten(specs)
    plain = all(isinstance(each, tf.TensorSpec) and each.shape.rank for each in parts)
    return plain and any(None in each.shape[1:] for each in parts)
