"""Finding spans."""

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.spans import SPANS, SpanKind
from keras_seq2seq.text_graph import patterns
from keras_seq2seq.text_graph.stream import Stream


def span_kinds(texts: Stream) -> Tensor:
    kinds = patterns.kinds(SPANS, texts)
    return tf.where(is_kind(kinds, SpanKind.PROSE), 0, kinds)


def is_kind(kinds: Tensor, kind: int) -> Tensor:
    return tf.equal(kinds, int(kind))
