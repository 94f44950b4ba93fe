"""Decoding in one pass: the best token of each frame, less repeats and blanks (CTC)."""

import numpy as np
import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.contract import Hypotheses, Request, SpecialIds
from keras_seq2seq.search.ops import gather_each
from keras_seq2seq.tensors import Tensor


def best_path(logits: Tensor, frame_mask: Tensor, request: Request, ids: SpecialIds) -> Hypotheses:
    """Takes [batch, frames, vocabulary] logits, in which padding's id is the blank.

    The score is the path's log-probability over the output's length, the end token included.
    """
    log_probs = tf.nn.log_softmax(logits)
    banned = np.arange(logits.shape[-1]) == request.unknown_id
    log_probs += tf.where(banned & ~request.options.allow_unknown, NO_SCORE, 0.0)
    frame_scores, tokens = (x[:, :, 0] for x in tf.math.top_k(log_probs, 1))  # [batch, frames]

    # No real source may get an empty output. The frame that loses least then emits a token.
    special = np.isin(np.arange(logits.shape[-1]), list(ids))
    own_scores, own = (x[:, :, 0] for x in tf.math.top_k(tf.where(special, NO_SCORE, log_probs), 1))
    _, frame = tf.math.top_k(tf.where(frame_mask, own_scores - frame_scores, NO_SCORE), 1)
    emits = tf.equal(tf.range(tf.shape(tokens)[1])[None, :], frame)
    tokens, frame_scores = tf.where(emits, own, tokens), tf.where(emits, own_scores, frame_scores)

    previous = tf.pad(tokens, [[0, 0], [1, 0]], constant_values=ids.pad)[:, :-1]
    kept = frame_mask & (tokens != previous)
    for special_id in set(ids):
        kept &= tokens != special_id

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
    return Hypotheses(*(part[:, None] for part in one_best[:-1]))
