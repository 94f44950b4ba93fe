"""Choosing a `tf.distribute` strategy, and keeping the workers of a run in agreement."""

import os
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from keras_seq2seq.errors import InputError


def choose_strategy() -> tf.distribute.Strategy:
    """Call it before any other TensorFlow op."""
    if os.environ.get("TF_CONFIG"):
        try:
            return tf.distribute.MultiWorkerMirroredStrategy()
        except (ValueError, KeyError) as error:
            raise InputError(f"TF_CONFIG does not describe a cluster and a task: {error}") from None
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


class Workers:
    """Reading some variables takes every worker, so all must save and stop at the same step."""

    def __init__(self, strategy: tf.distribute.Strategy) -> None:
        self._several = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        self._mean = tf.function(
            lambda x: strategy.reduce("MEAN", strategy.run(tf.identity, (x,)), axis=None),
            autograph=False,
        )

    def mean(self, values: Sequence[float]) -> list[float]:
        """Waits for all workers, and returns the mean of what each gave."""
        if not self._several:
            return list(values)
        return self._mean(tf.constant(np.array(values, "float64"))).numpy().tolist()

    def any(self, *flags: object) -> list[bool]:
        return [share > 0 for share in self.mean([bool(flag) for flag in flags])]
