"""A branch of the graph that costs nothing unless it is taken."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq2seq.tensors import Tensor


def branch(condition: Tensor, if_true: Callable[[], Any], if_false: Callable[[], Any]) -> Any:
    """`tf.cond`. Of a constant condition, only one side is traced."""
    if (known := tf.get_static_value(condition)) is not None:
        return if_true() if known else if_false()
    # For any other executor TensorFlow dissolves the branches, and visits every node of both.
    with tf.experimental.function_executor_type("SINGLE_THREADED_EXECUTOR"):
        return tf.cond(condition, if_true, if_false)
