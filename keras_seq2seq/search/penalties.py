"""Making repeats less likely, or impossible. `output` is [hypotheses, length], the ids so far."""

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.tensors import Tensor


def mark(ids: Tensor, vocab_size: int) -> Tensor:
    """[rows, n] ids to [rows, vocabulary] floats, 1 at each of a row's ids and 0 elsewhere."""
    rows = tf.shape(ids)[0]
    places = tf.reshape(ids + tf.range(rows)[:, None] * vocab_size, [-1, 1])
    marks = tf.tensor_scatter_nd_update(
        tf.zeros([rows * vocab_size]), tf.cast(places, tf.int64), tf.ones([tf.size(ids)])
    )
    return tf.reshape(marks, [-1, vocab_size])


def penalise_repeats(log_probs: Tensor, output: Tensor, penalty: Tensor) -> Tensor:
    repeated = (mark(output, log_probs.shape[-1]) > 0) & (log_probs > NO_SCORE / 2)
    return tf.where(repeated, log_probs * penalty, log_probs)


def block_ngrams(
    log_probs: Tensor, output: Tensor, size: Tensor, needed: Tensor, pad_id: int
) -> Tensor:
    """Rules out each token that would repeat a run of `size`, unless a constraint needs it."""
    length = tf.shape(output)[1]
    ends = tf.range(size - 1, length)  # of the earlier runs
    back = tf.range(size)  # 0 stands for the new token, which any token matches
    earlier = tf.gather(output, ends[:, None] - back[None, :], axis=1)  # [hypotheses, runs, size]
    latest = tf.gather(output, tf.minimum(length - back, length - 1), axis=1)
    differences = tf.cast((earlier != latest[:, None, :]) & (back > 0), tf.int32)
    banned = tf.where(tf.equal(tf.reduce_sum(differences, axis=2), 0), earlier[:, :, 0], pad_id)
    vocab_size = log_probs.shape[-1]
    return tf.where(mark(banned, vocab_size) > mark(needed, vocab_size), NO_SCORE, log_probs)
