"""Makes a token that the output holds already less likely."""

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.ops import multi_hot
from keras_seq2seq.search.processors import Context
from keras_seq2seq.tensors import Tensor


def process(log_probs: Tensor, penalty: Tensor, context: Context) -> Tensor:
    repeated = multi_hot(context.ids, log_probs.shape[-1]) > 0
    return tf.where(repeated & (log_probs > NO_SCORE / 2), log_probs * penalty, log_probs)
