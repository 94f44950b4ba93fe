"""Searching any number of rows inside a graph, a few at a time."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq2seq.runtime.options import MAX_BATCH_WORK, MAX_ROW_WORK, MAX_TERMS
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import arrays

Tensors = dict[str, Tensor]

_MOST_ROWS = MAX_BATCH_WORK // MAX_ROW_WORK
_MOST_CHARACTERS = 8192  # in a batch; it bounds the tokenizer's lattice
_OUTPUT_TYPES = {
    "output_ids": (tf.int64, 3),
    "token_scores": (tf.float32, 3),
    "output_lengths": (tf.int64, 2),
    "scores": (tf.float32, 2),
    "status": (tf.int64, 1),
}
_SOURCE_MEASURES = ("source_lengths", "source_repeats")


def search_in_batches(
    search_rows: Callable[[Tensor], Tensors], lengths: Tensor, terms: Tensor, unrepeated: Tensor
) -> Tensors:
    """Keeps each batch within the search's limits, whatever a server has put together.

    `search_rows` takes the numbers of some rows. They have equally many `terms`, since all pay for
    the widest beam among them, and all or none are `unrepeated`. It may search only the first few,
    if memory allows no more. Values past an output's length have no meaning.
    """
    lengths = tf.minimum(lengths, _MOST_CHARACTERS)
    groups = 2 * tf.minimum(terms, MAX_TERMS + 1) + arrays.ints(unrepeated)
    order = arrays.descending(groups * (_MOST_CHARACTERS + 1) + lengths)
    lengths, groups = tf.gather(lengths, order), tf.gather(groups, order)
    sizes = tf.minimum(_MOST_CHARACTERS // tf.maximum(lengths, 1), _MOST_ROWS)
    starts, others = arrays.indices(order), groups != arrays.earlier(groups, -1)
    ends = tf.minimum(starts + sizes, arrays.first_from(others, starts + 1))

    def add_batch(start: Tensor, done: Tensors) -> Any:
        found = search_rows(order[start : tf.gather(ends, start)])
        end = start + tf.size(found["status"])
        return end, {name: stacked(each, found[name]) for name, each in done.items()}

    nothing = no_outputs() | {name: tf.zeros([0], tf.int32) for name in _SOURCE_MEASURES}
    _, done = arrays.loop(lambda start, _: start < tf.size(order), add_batch, 0, nothing)
    places = arrays.scatter(order, order, arrays.indices(order))
    return {name: tf.gather(each, places) for name, each in done.items()}


def row_by_row(encode: Callable[[Tensor], Any], rows: Tensor) -> tuple[Tensor, Tensor]:
    """Joins the memories and masks that `encode` gives for each row's number."""
    widths: list[int] = []

    def add_row(memory: Tensor, mask: Tensor) -> list[Tensor]:
        own, its_mask = encode(tf.shape(mask)[0])
        widths.append(own.shape[-1])
        return [stacked(memory, own), stacked(mask, arrays.ints(its_mask))]

    nothing = tf.zeros([0, 0, 0]), tf.zeros([0, 0], tf.int32)
    memory, mask = arrays.loop(lambda _, mask: tf.shape(mask)[0] < rows, add_row, *nothing)
    return tf.reshape(memory, [tf.shape(mask)[0], tf.shape(mask)[1], widths[0]]), mask > 0


def no_outputs() -> Tensors:
    return {name: tf.zeros([0] * rank, dtype) for name, (dtype, rank) in _OUTPUT_TYPES.items()}


def stacked(first: Tensor, second: Tensor) -> Tensor:
    """Puts one's rows after the other's, padding the other axes to the larger size."""
    rank = first.shape.rank
    second.set_shape([None] * rank)
    sizes = tf.maximum(tf.shape(first), tf.shape(second))

    def padded(x: Tensor) -> Tensor:
        missing = (sizes - tf.shape(x)) * tf.constant([0] + [1] * (rank - 1))
        return tf.pad(x, tf.stack([[0] * rank, missing], 1))

    return tf.concat([padded(first), padded(second)], 0)
