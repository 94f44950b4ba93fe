"""Cutting sentences into parts."""

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.clauses import BOUNDARIES, LONGEST_PART, RANK_STEP
from keras_seq2seq.text_graph import arrays, patterns
from keras_seq2seq.text_graph.arrays import earlier, ints, places_of
from keras_seq2seq.text_graph.stream import Stream


def part_starts(texts: Stream, uncut: Tensor, wanted: Tensor) -> Tensor:
    """Flags for where a further part of a `wanted` row starts."""
    found = patterns.find(BOUNDARIES, texts)
    ranks = arrays.scatter(tf.zeros_like(texts.symbols), found.ends, found.values)
    ranks *= ints(~earlier(uncut, False))

    lengths = texts.ranges.lengths
    counts = tf.maximum((lengths + (LONGEST_PART - 1)) // LONGEST_PART, 2)
    rows, numbers = arrays.repeated((counts - 1) * ints(wanted))
    steps = tf.gather(lengths // counts, rows)
    firsts = tf.gather(texts.starts, rows) + steps * (numbers + 1) - steps // 2
    # The first of the best places has the highest merit, and its offset can be read from that.
    offsets, reach = tf.range(LONGEST_PART), tf.expand_dims(steps // 2, 1)
    places = tf.minimum(tf.expand_dims(firsts, 1) + offsets, texts.size - 1)
    near = tf.gather(ranks, places) * ints(offsets < 2 * reach)
    merits = (RANK_STEP * near - tf.abs(offsets - reach)) * RANK_STEP + (RANK_STEP - 1 - offsets)
    best = tf.reduce_max(tf.pad(tf.where(near > 0, merits, 0), [[0, 1], [0, 0]]), 1)[:-1]
    chosen = firsts + (RANK_STEP - 1) - best % RANK_STEP
    return arrays.flags_at(tf.gather(chosen, places_of(best > 0)), texts.size)
