"""Decoding in one pass: the best token of each frame, less repeats and blanks (CTC)."""

import tensorflow as tf

from keras_seq2seq.search.contract import Hypotheses, Request, SpecialIds, gather_each
from keras_seq2seq.tensors import Tensor


def best_path(logits: Tensor, frame_mask: Tensor, request: Request, ids: SpecialIds) -> Hypotheses:
    """Takes [batch, frames, vocabulary] logits, in which padding's id is the blank.

    The score is the path's log-probability over the output's length, the end token included.
    """
    best, tokens = tf.math.top_k(logits, 1)
    frame_scores = -tf.math.log(tf.reduce_sum(tf.exp(logits - best), axis=-1))  # [batch, frames]
    tokens = tokens[:, :, 0]

    previous = tf.pad(tokens, [[0, 0], [1, 0]], constant_values=ids.pad)[:, :-1]
    kept = frame_mask & (tokens != previous)
    for special in set(ids):
        kept &= tokens != special

    frames = tf.shape(tokens)[1]
    earliest_first = tf.cast(kept, tf.float32) * tf.cast(frames - tf.range(frames), tf.float32)
    _, order = tf.math.top_k(earliest_first, frames)
    lengths = tf.reduce_sum(tf.cast(kept, tf.int32), axis=1)
    path_scores = tf.reduce_sum(frame_scores * tf.cast(frame_mask, tf.float32), axis=1)
    one_best = Hypotheses(
        ids=gather_each(tokens, order),
        token_scores=gather_each(frame_scores, order),
        lengths=tf.minimum(lengths, request.max_lengths),
        scores=path_scores / tf.cast(lengths + 1, tf.float32),
        cut=tf.cast(lengths > request.max_lengths, tf.int32),
    )
    return Hypotheses(*(part[:, None] for part in one_best))
