"""Rules out each token that would repeat an n-gram, unless a constraint needs it."""

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.ops import branch, count, multi_hot
from keras_seq2seq.search.processors import Context
from keras_seq2seq.tensors import Tensor


def process(log_probs: Tensor, size: Tensor, context: Context) -> Tensor:
    def blocked() -> Tensor:
        output, length = context.ids[:, 1:], context.position
        ends = tf.range(size - 1, length)  # of the earlier n-grams
        back = tf.range(size)  # 0 stands for the new token, which any token matches
        earlier = tf.gather(output, ends[:, None] - back[None, :], axis=1)  # [hypotheses, ends, n]
        latest = tf.gather(output, tf.minimum(length - back, length - 1), axis=1)
        differences = count((earlier != latest[:, None, :]) & (back > 0))
        repeats = tf.where(tf.equal(differences, 0), earlier[:, :, 0], context.special_ids.pad)
        banned, needed = (multi_hot(x, log_probs.shape[-1]) for x in (repeats, context.needed))
        return tf.where((banned > 0) & (needed < 1), NO_SCORE, log_probs)

    return branch(context.position >= size, blocked, lambda: log_probs)
