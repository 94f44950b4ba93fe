"""Every workaround that Keras 3 needs for several devices to train exactly like one."""

from collections.abc import Callable
from typing import Any
from unittest import mock

import keras
import tensorflow as tf

from keras_seq2seq.data.packing import PackedRows
from keras_seq2seq.objectives.optimizers import inner_optimizer
from keras_seq2seq.objectives.stock_losses import token_weights
from keras_seq2seq.tensors import Tensor


class Distributed:
    """A mixin for a `keras.Model`. It changes nothing on one device."""

    distribute_strategy: Any
    optimizer: Any
    _loss_tracker: Any
    _space: Any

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
            data, growth = _equal_share(data, self._space.ids.pad)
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


def _equal_share(data: Any, pad_id: int) -> tuple[Any, Tensor]:
    """Keras averages the replicas' means, so each needs as many rows as the fullest one.

    Also returns the factor by which that makes the whole batch grow.
    """
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
    replica = tf.distribute.get_replica_context()
    real = tf.cast(y != pad_id, tf.float32)
    own = tf.stack([tf.cast(tf.shape(y)[0], tf.float32), tf.reduce_sum(real)])
    all_rows, all_tokens = tf.unstack(replica.all_reduce("SUM", own), 2)
    rows = tf.math.ceil(all_rows / replica.num_replicas_in_sync)
    growth = rows * replica.num_replicas_in_sync / all_rows
    real_share = all_tokens / all_rows / tf.cast(tf.shape(y)[1], tf.float32)
    weights = growth * token_weights(real, weights, real_share)

    positions = (x.source_positions, x.target_positions) if isinstance(x, PackedRows) else ()

    def fill(tensor: Tensor) -> Tensor:
        missing = [[0, tf.cast(rows, tf.int32) - tf.shape(tensor)[0]]]
        ids = tensor.shape.rank == 2 and all(tensor is not each for each in (weights, *positions))
        paddings = missing + [[0, 0]] * (tensor.shape.rank - 1)
        return tf.pad(tensor, paddings, constant_values=tf.cast(pad_id * ids, tensor.dtype))

    return tf.nest.map_structure(fill, (x, y, weights)), growth


def _sum_gradients_first(optimizer: Any) -> None:
    """Keras clips each replica's gradients before it sums them, and fails to accumulate them."""
    stock = type(optimizer)._backend_apply_gradients

    def accumulate(strategy: Any, gradients: list[Any], variables: list[Any]) -> None:
        # Replicas cannot meet inside Keras's `cond`, so here they have met before it.
        gradients = [strategy.experimental_local_results(each)[0] for each in gradients]
        with mock.patch.object(strategy.extended, "_use_merge_call", lambda: False):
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
