"""What goes into a search and what comes out, whichever search it is."""

from collections.abc import Callable
from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import NO_SCORE
from keras_seq2seq.tensors import Tensor


class SpecialIds(NamedTuple):
    pad: int
    start: int
    end: int


class DecoderState(NamedTuple):
    """What a decoder remembers between steps. Each part is a tensor or any nest of tensors.

    Attributes:
        per_hypothesis: Has a row for each hypothesis, and the search reorders those rows. It
            starts with one for each source. Later a source's hypotheses are neighbours, and all
            sources have equally many. An axis that starts with size 0 may grow.
        per_source: Has a row for each source that is still being searched. It is never copied
            per hypothesis.
    """

    per_hypothesis: Any
    per_source: Any


# (last ids [hypotheses], position, state) -> (logits [hypotheses, vocabulary], per_hypothesis)
Step = Callable[[Tensor, Tensor, DecoderState], tuple[Tensor, Any]]


class Request(NamedTuple):
    wanted: Tensor  # [batch] bool: False for blank and invalid rows, which are not searched
    max_lengths: Tensor  # [batch] int32
    beam_size: Tensor
    n_best: Tensor
    length_penalty: Tensor


class Hypotheses(NamedTuple):
    """Finished outputs. Values past an output's length have no meaning."""

    ids: Tensor  # [batch, n, length] int32
    token_scores: Tensor  # [batch, n, length]
    lengths: Tensor  # [batch, n] int32, without the end token
    scores: Tensor  # [batch, n]
    cut: Tensor  # [batch, n] int32: 1 where the length limit ended it

    @classmethod
    def none_yet(cls, batch: Tensor, n: Tensor) -> "Hypotheses":
        """One column wide, since ONNX's Reshape reads a size of 0 as "unchanged"."""
        zeros = tf.zeros([batch, n], tf.int32)
        ids = zeros[:, :, None]
        return cls(ids, tf.cast(ids, tf.float32), zeros, tf.fill([batch, n], NO_SCORE), zeros)


def gather_each(values: Tensor, indices: Tensor) -> Tensor:
    """For each row b, picks values[b, indices[b]]: [batch, n, ...] becomes [batch, k, ...]."""
    shape = tf.shape(values)
    flat = tf.reshape(values, [-1, *(shape[axis] for axis in range(2, values.shape.rank))])
    return tf.gather(flat, indices + tf.range(shape[0])[:, None] * shape[1])
