"""Sampling, as beam search on perturbed scores (Kool, van Hoof and Welling, 2019).

Each continuation's log-probability gets Gumbel noise, shifted so that the best continuation has
its parent's perturbed score. The best finished hypothesis is then an exact sample, and the next
ones are further samples without replacement. So one loop both searches and samples.
"""

from collections.abc import Sequence
from types import SimpleNamespace

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.search.ops import branch, multi_hot, top
from keras_seq2seq.tensors import Tensor

_PRIME = 2**31 - 1
_ROUNDS = ((1_103_515_245, 12_345), (1_664_525, 1_013_904_223), (22_695_477, 362_437))


def perturb(
    log_probs: Tensor,
    parents: Tensor,
    drawn: Tensor,
    needed: Tensor,
    options: SimpleNamespace,
    keys: Sequence[Tensor],
) -> tuple[Tensor, Tensor]:
    """Returns each continuation's perturbed score, and its token's log-probability as sampled.

    Args:
        log_probs: [hypotheses, vocabulary].
        parents: [hypotheses, 1], their perturbed scores.
        drawn: [hypotheses, 1], their summed log-probabilities as sampled.
        needed: [hypotheses, n] tokens that `top_k` and `top_p` may not drop.
        options: The search options.
        keys: Integers that, with the seed, decide each hypothesis's noise.
    """
    vocab_size = log_probs.shape[-1]
    temperature = tf.where(options.temperature > 0, tf.maximum(options.temperature, 1e-4), 1.0)
    logits = (log_probs - tf.reduce_max(log_probs, axis=1, keepdims=True)) / temperature
    allowed = log_probs > NO_SCORE / 2
    allowed &= branch(
        (options.top_k > 0) | (options.top_p < 1),
        lambda: (logits >= _cutoff(logits, options)) | (multi_hot(needed, vocab_size) > 0),
        lambda: allowed,
    )
    steps = tf.nn.log_softmax(tf.where(allowed, logits, NO_SCORE))

    noisy = steps - tf.math.log(-tf.math.log(_uniform([options.seed, *keys], vocab_size)))
    below_best = noisy - tf.reduce_max(noisy, axis=1, keepdims=True)
    gap = parents - (drawn + noisy) + tf.math.log(tf.maximum(1 - tf.exp(below_best), 1e-30))
    perturbed = parents - tf.maximum(gap, 0.0) - tf.math.log(1 + tf.exp(-tf.abs(gap)))
    return tf.where(allowed & (parents > NO_SCORE / 2), perturbed, NO_SCORE), steps


def _cutoff(logits: Tensor, options: SimpleNamespace) -> Tensor:
    """The least logit that is among the `top_k` and, of those, within `top_p`."""
    best, _ = top(logits, tf.where(options.top_k > 0, options.top_k, logits.shape[-1]))
    probabilities = tf.nn.softmax(best)
    before = tf.cumsum(probabilities, axis=1) - probabilities
    within = (before < options.top_p) | (options.top_p >= 1)
    return tf.reduce_min(tf.where(within, best, best[:, :1]), axis=1, keepdims=True)


def _uniform(keys: Sequence[Tensor], count: int) -> Tensor:
    """[hypotheses, count] numbers between 0 and 1. ONNX has no random op that takes a seed."""
    state = tf.constant(0, tf.int64)
    for key in keys:
        state = _mix(state + tf.cast(key, tf.int64))
    tokens = _mix(tf.cast(tf.range(count), tf.int64))
    bits = _mix(state[:, None] + tokens[None, :]) // 256
    return (tf.cast(bits, tf.float32) + 0.5) / 2**23


def _mix(x: Tensor) -> Tensor:
    """A hash of a number below 2³², whose products all fit in 63 bits."""
    for factor, offset in _ROUNDS:
        x = (x * factor + offset) % _PRIME
        x = (x + (x // 2**15) * (x // 2**15 + offset)) % _PRIME
    return x
