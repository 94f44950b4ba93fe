"""Forces each output to start with its prefix."""

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.processors.context import Context
from keras_seq2seq.tensors import Tensor


def force(log_probs: Tensor, context: Context) -> Tensor:
    """A forced token keeps the model's own score, whatever else would rule it out."""
    request, position = context.request, context.position
    forced = tf.gather(tf.gather(request.prefix_ids, position, axis=1), context.sources)[:, None]
    own = context.model_log_probs * tf.cast(position >= request.forced_length, tf.float32)
    only = tf.where(tf.equal(tf.range(request.vocab_size)[None], forced), own, NO_SCORE)
    return tf.where(tf.equal(forced, context.special_ids.pad), log_probs, only)
