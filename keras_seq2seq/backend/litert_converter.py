"""TensorFlow's converter to LiteRT, with a setting that it keeps to itself."""

from typing import Any

import tensorflow as tf

from keras_seq2seq.backend.choice import native_logs_hidden


def to_litert(function: Any, owner: tf.Module) -> bytes:
    """`owner` holds the variables. An op that has no built-in form becomes a custom operator."""
    converter = tf.lite.TFLiteConverter.from_concrete_functions([function], owner)
    converter.allow_custom_ops = True
    # It would move a norm's gain into the next matrix, and so store a tied embedding twice.
    converter._experimental_disable_fuse_mul_and_fc = True
    with native_logs_hidden():
        return converter.convert()
