"""A step's likely tokens, for a part of the output layer's work.

A few components of the decoder's features rank all tokens roughly, and the layer itself scores only
the best of those. The other components say how rough the ranking is. Where a token that matters
may have been missed, as in a language that the preview has not seen, the hypothesis gets the whole
layer. Each hypothesis is on its own, so an output does not depend on its batch.

`exporting/onnx/previewing.py` finds the numbers.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search import ops
from keras_seq2seq.search.ops import assume_shape, branch, flat_places, true_rows
from keras_seq2seq.tensors import Tensor

BLOCK_SIZE = 32
LIMIT = 127  # of the components that rank, in 8 bits
_MARGIN = 7  # rough logits must put a missed token this many standard errors below the others


class Likely(NamedTuple):
    tokens: Tensor  # [hypotheses, scored]
    log_probs: Tensor  # [hypotheses, scored]
    cutoff: Tensor  # [hypotheses, 1], the rough logit of the lowest one
    sure: Tensor  # [hypotheses, 1] bool: no other token matters


class Preview(NamedTuple):
    whole: Callable[[Tensor], Tensor]  # features to all logits
    some: Callable[[Tensor, Tensor], Tensor]  # features and tokens to the logits of those
    scored: int  # how many tokens
    vocab_size: int
    scales: Tensor  # [width], which make all features about as large
    basis: Tensor  # [width, components], the weightiest first
    origin: Tensor  # [components], of features that are all 0
    errors: Tensor  # [components]: by how much one unit of each moves a typical logit
    integers: Tensor  # [those that rank, vocabulary in whole blocks] int8
    unit: float  # the logit of a product of 1
    tail: float  # the logit of all other tokens together, above that of the lowest one scored

    def likely(self, features: Tensor, lag: Tensor = 0.0) -> Likely:
        """The further a hypothesis lags behind the best of its beam, the less it matters."""
        rank, size = self.integers.shape
        components = tf.matmul(features * self.scales, self.basis) + self.origin
        rounded = tf.round(tf.maximum(tf.minimum(components[:, :rank], LIMIT), -LIMIT))
        rough = tf.matmul(rounded, tf.cast(self.integers, tf.float32))
        highest, tokens = ops.top_in_blocks(rough, size, BLOCK_SIZE, self.scored, in_order=False)
        tokens = tf.minimum(tokens, self.vocab_size - 1)
        logits = self.some(features, tokens)
        above = (highest - tf.reduce_min(highest, axis=1, keepdims=True)) * self.unit
        cutoff = tf.reduce_mean(logits - above, axis=1, keepdims=True)  # rough ones are centred
        log_probs = tf.nn.log_softmax(tf.concat([logits, cutoff + self.tail], 1))

        limits = [float(LIMIT * (i < rank)) for i in range(len(self.errors))]
        missed = tf.nn.relu(tf.abs(components) - limits) * self.errors
        error = tf.sqrt(tf.reduce_sum(missed * missed, axis=1, keepdims=True))
        # Nor may the guess for the other tokens be a large share of the probability.
        sure = log_probs[:, -1:] < tf.minimum(self.tail - _MARGIN * error + lag, -1.0)
        return Likely(tokens, log_probs[:, :-1], cutoff, sure)

    def ranked(
        self, features: Tensor, cum_log_probs: Tensor, ruled: Tensor, count: Tensor
    ) -> tuple[Callable[[], Tensor], Tensor, Tensor]:
        """A way to all log-probabilities, and each hypothesis's `count` highest with their tokens.

        `ruled` are the rows with a logits processor, which need the whole layer. Whatever those
        are, a hypothesis of which the preview is sure goes on only with a likely token.
        """
        hypotheses = tf.shape(features)[0]

        def previewed() -> list[Tensor]:
            lag = tf.reduce_max(cum_log_probs, axis=1, keepdims=True) - cum_log_probs
            tokens, log_probs, _, sure = self.likely(features, tf.reshape(lag, [-1, 1]))
            unsure = ~tf.reshape(sure, tf.shape(lag)) | ruled[:, None]
            scores, places = ops.top(log_probs, count)
            best = tf.gather(tokens, places, batch_dims=1)
            return [true_rows(tf.reshape(unsure, [-1])), tokens, log_probs, scores, best]

        def skipped() -> list[Tensor]:
            both = tf.zeros([hypotheses, count]), tf.zeros([hypotheses, count], tf.int32)
            return [tf.range(hypotheses), *both[::-1], *both]

        any_free = ops.count(~ruled) > 0
        chosen, *matrices = branch(any_free, previewed, skipped)
        tokens, log_probs, scores, best = (assume_shape(each, [None, None]) for each in matrices)
        any_chosen = tf.size(assume_shape(chosen, [None])) > 0

        def with_whole() -> list[Tensor]:
            every = tf.nn.log_softmax(self.whole(tf.gather(features, chosen)))
            pairs = zip((scores, best), ops.top_tokens(every, self.vocab_size, count), strict=True)
            return [every, *(_with_rows(old, chosen, new) for old, new in pairs)]

        parts = branch(any_chosen, with_whole, lambda: [tf.zeros([1, 1]), scores, best])
        every, top_scores, top_tokens = (assume_shape(each, [None, None]) for each in parts)

        def mixed() -> Tensor:
            none = tf.fill([hypotheses, self.vocab_size], NO_SCORE)
            flat = none, flat_places(tokens, none), log_probs
            few = tf.reshape(_with_rows(*(tf.reshape(x, [-1]) for x in flat)), tf.shape(none))
            return branch(any_chosen, lambda: _with_rows(few, chosen, every), lambda: few)

        def all_log_probs() -> Tensor:
            return assume_shape(branch(any_free, mixed, lambda: every), [None, self.vocab_size])

        return all_log_probs, top_scores, top_tokens


def _with_rows(tensor: Tensor, rows: Tensor, values: Tensor) -> Tensor:
    return tf.tensor_scatter_nd_update(tensor, tf.cast(rows[:, None], tf.int64), values)
