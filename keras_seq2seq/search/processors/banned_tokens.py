"""`suppress_tokens`, `allow_unknown` and `min_length`.

They are the same for every hypothesis, so they are a bias, which also works on the top tokens
alone. Like every processor it comes after the softmax, so that scores stay the model's.
"""

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.contract import Request, SpecialIds
from keras_seq2seq.search.indexing import multi_hot
from keras_seq2seq.tensors import Tensor


class BannedTokens:
    def __init__(self, request: Request, ids: SpecialIds) -> None:
        never = tf.concat([request.suppress_ids, list({ids.pad, ids.start} - {ids.end})], 0)
        banned = multi_hot(never[None], request.vocab_size)[0]
        self.count = tf.cast(tf.reduce_sum(banned), tf.int32)
        self._late_bias = banned * NO_SCORE
        self.early_bias = tf.tensor_scatter_nd_update(  # it bans the end too
            self._late_bias, tf.constant([[ids.end]], tf.int64), [NO_SCORE]
        )
        # No real source may get an empty output.
        self._shortest = tf.maximum(request.options.min_length, 1) + request.forced_length

    def bias(self, position: Tensor) -> Tensor:
        """[vocabulary]: 0, or `NO_SCORE` for a token that is banned at that position."""
        return tf.where(position < self._shortest, self.early_bias, self._late_bias)

    def bias_of(self, tokens: Tensor, position: Tensor) -> Tensor:
        early, late = (tf.gather(each, tokens) for each in (self.early_bias, self._late_bias))
        return tf.where(position < self._shortest, early, late)
