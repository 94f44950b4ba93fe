"""Keras on TensorFlow: `tf.data` and `tf.distribute`."""

import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq2seq.backend.base import Backend, Mean
from keras_seq2seq.backend.passes import StartPass
from keras_seq2seq.errors import InputError
from keras_seq2seq.tensors import Tensor

_LOST_WORKER = (tf.errors.UnavailableError, tf.errors.AbortedError, tf.errors.CancelledError)
_CPU = Path("/proc/cpuinfo")
_BFLOAT16_FLAGS = "--xla_cpu_prefer_vector_width=512 --xla_cpu_experimental_onednn_custom_call=true"
_KNOWS_THE_FLAGS = "2.22."  # XLA ends the process at one that it does not know


def for_fit(dataset: tf.data.Dataset) -> tf.data.Dataset:
    """Every worker reads each batch and takes its share, so that they agree on its shape."""
    options = tf.data.Options()
    options.autotune.enabled = False  # its thread can keep `fit` waiting for 30 s at the end
    options.experimental_distribute.auto_shard_policy = tf.data.experimental.AutoShardPolicy.DATA
    return dataset.with_options(options)


class TensorFlow(Backend):
    can_search = True

    def dataset(self, start: StartPass, steps: int, specs: Any) -> tf.data.Dataset:
        signature = tf.nest.map_structure(lambda each: tf.TensorSpec(each.shape, each.dtype), specs)
        dataset = tf.data.Dataset.from_generator(
            lambda: map(start(), range(steps)), output_signature=signature
        )
        return for_fit(dataset.apply(tf.data.experimental.assert_cardinality(steps)))

    def prepare_fit(self, given: dict[str, Any]) -> None:
        if isinstance(given.get("x"), tf.data.Dataset):
            given.setdefault("shuffle", False)  # Keras cannot shuffle it, and by default says so

    def check(self, holds: Tensor, message: str) -> None:
        """XLA leaves it out."""
        tf.debugging.Assert(holds, [message])

    def jit_compile(self, model: keras.Model, pays: bool) -> bool | str:
        return (pays and model.distribute_strategy.num_replicas_in_sync == 1) or "auto"

    def speed_up_bfloat16(self) -> None:
        is_alone = os.environ.keys().isdisjoint(("XLA_FLAGS", "TF_CONFIG"))
        suits = _CPU.exists() and "avx512_bf16" in _CPU.read_text() and not self.accelerators()
        if not (is_alone and suits and tf.__version__.startswith(_KNOWS_THE_FLAGS)):
            return
        os.environ["XLA_FLAGS"] = _BFLOAT16_FLAGS
        try:
            tf.function(lambda x: x + x, jit_compile=True, autograph=False)(
                tf.ones(1)
            )  # reads them
        finally:
            del os.environ["XLA_FLAGS"]  # JAX or a child process may have another XLA
        self.has_fast_bfloat16 = True

    @contextmanager
    def explaining_errors(self) -> Iterator[None]:
        try:
            with super().explaining_errors():
                yield
        except _LOST_WORKER as error:
            raise ConnectionError(
                f"A worker is lost ({error.message.strip():.200}). Start them all again to go on."
            ) from error

    def _is_out_of_memory(self, error: Exception) -> bool:
        return isinstance(error, tf.errors.ResourceExhaustedError)

    def accelerators(self) -> list[str]:
        details = map(
            tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU")
        )
        return [each.get("device_name", "GPU") for each in details]

    def use_all_devices(self) -> AbstractContextManager[Any]:
        if os.environ.get("TF_CONFIG"):
            try:
                return tf.distribute.MultiWorkerMirroredStrategy().scope()
            except (ValueError, KeyError) as error:
                raise InputError(
                    f"TF_CONFIG does not describe a cluster and a task: {error}"
                ) from None
        if len(tf.config.list_logical_devices("GPU")) > 1:
            return tf.distribute.MirroredStrategy().scope()
        return tf.distribute.get_strategy().scope()

    def scope_of(self, model: keras.Model) -> AbstractContextManager[Any]:
        return model.distribute_strategy.scope()

    def mean_over_workers(self, model: keras.Model) -> Mean:
        strategy = model.distribute_strategy
        if not isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy):
            return list
        mean = tf.function(
            lambda x: strategy.reduce("MEAN", strategy.run(tf.identity, (x,)), axis=None),
            autograph=False,
        )
        return lambda values: mean(tf.constant(np.array(values, "float64"))).numpy().tolist()
