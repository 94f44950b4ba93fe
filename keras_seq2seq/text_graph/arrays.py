"""Operations on flat int32 tensors, in the few ops that every runtime has."""

from collections.abc import Callable, Iterable, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor


def ints(x: Tensor) -> Tensor:
    return tf.cast(x, tf.int32)


def places_of(flags: Tensor) -> Tensor:
    return ints(tf.reshape(tf.where(flags), [-1]))


def indices(x: Tensor) -> Tensor:
    return tf.range(tf.shape(x)[0])


def look_up(table: Any, keys: Tensor) -> Tensor:
    """Gathers from constant integers, which the file stores in as few bytes as hold them."""
    table = np.asarray(table, np.int64)
    kinds = np.uint8, np.int16, np.int32
    kind = next(each for each in kinds if (table.astype(each) == table).all())
    return ints(tf.gather(table.astype(kind), keys))


def scatter(into: Tensor, places: Tensor, values: Tensor) -> Tensor:
    places = tf.expand_dims(tf.cast(places, tf.int64), 1)
    return tf.tensor_scatter_nd_update(into, places, values)


def flags_at(places: Tensor, size: Tensor) -> Tensor:
    return scatter(tf.zeros([size], tf.int32), places, tf.ones_like(places)) > 0


def earlier(x: Tensor, fill: Any, by: int = 1) -> Tensor:
    """For each position, the value `by` before it."""
    return tf.concat([[fill] * by, x], 0)[:-by]


def later(x: Tensor, fill: Any, by: int = 1) -> Tensor:
    return tf.concat([x, [fill] * by], 0)[by:]


def counts_before(values: Tensor) -> Tensor:
    """The sum of the values before each position, and last the sum of all."""
    return tf.cumsum(tf.concat([[0], ints(values)], 0))


def sums(values: Tensor, starts: Tensor, ends: Tensor) -> Tensor:
    counts = counts_before(values)
    return tf.gather(counts, ends) - tf.gather(counts, starts)


def run_sums(values: Tensor, lengths: Tensor) -> Tensor:
    """The sum of each run of values. The runs have those lengths, and follow one another."""
    bounds = counts_before(lengths)
    return sums(values, bounds[:-1], bounds[1:])


def last_before(flags: Tensor, places: Tensor) -> Tensor:
    """The last flagged position before each place, or -1."""
    flagged = tf.concat([[-1], places_of(flags)], 0)
    return tf.gather(flagged, tf.gather(counts_before(flags), places))


def first_from(flags: Tensor, places: Tensor) -> Tensor:
    """The first flagged position from each place on, or the size."""
    flagged = tf.concat([places_of(flags), tf.shape(flags)], 0)
    return tf.gather(flagged, tf.gather(counts_before(flags), places))


def covered(starts: Tensor, ends: Tensor, values: Tensor, size: Tensor) -> Tensor:
    """Each position gets the value of the range that it lies in, or 0. Ranges do not overlap."""
    zeros = tf.zeros([size + 1], tf.int32)
    return tf.cumsum(scatter(zeros, starts, values) - scatter(zeros, ends, values))[:-1]


def repeated(lengths: Tensor) -> tuple[Tensor, Tensor]:
    """Each index `lengths[index]` times, and 0, 1, 2 and so on within each of those runs."""
    offsets, used = counts_before(lengths), places_of(lengths > 0)
    opens = flags_at(tf.gather(offsets, used), offsets[-1])
    owners = tf.gather(used, tf.cumsum(ints(opens)) - 1)
    return owners, indices(owners) - tf.gather(offsets, owners)


def descending(values: Tensor) -> Tensor:
    """The order that sorts values below 2²⁴, of which there must be one. Equals keep theirs."""
    return tf.math.top_k(tf.cast(values, tf.float32), tf.size(values)).indices


def loop(going: Callable[..., Tensor], step: Callable[..., Any], *state: Any) -> Any:
    """`tf.while_loop` over tensors of which every size may change."""
    state = tf.nest.map_structure(tf.convert_to_tensor, state)
    shapes = tf.nest.map_structure(lambda x: tf.TensorShape([None] * x.shape.rank), state)

    def body(*current: Any) -> Any:
        stepped = tf.nest.map_structure(tf.convert_to_tensor, tuple(step(*current)))
        for tensor, shape in zip(tf.nest.flatten(stepped), tf.nest.flatten(shapes), strict=True):
            tensor.set_shape(shape)
        return stepped

    return tf.while_loop(going, body, state, shapes, parallel_iterations=1)


def path(following: Tensor, first: Tensor, last: Tensor) -> Tensor:
    """The positions from `first` on by way of `following`, until `last`, which follows itself.

    Each round doubles both the path and the stride.
    """
    visited, _ = loop(
        lambda visited, _: visited[-1] != last,
        lambda visited, stride: (
            tf.concat([visited, tf.gather(stride, visited)], 0),
            tf.gather(stride, stride),
        ),
        tf.reshape(first, [1]),
        following,
    )
    return tf.gather(visited, places_of(visited != last))


class Ranges(NamedTuple):
    """Sequences that lie anywhere among `values`, of which there is at least one."""

    values: Tensor
    starts: Tensor
    lengths: Tensor

    @classmethod
    def constant(cls, sequences: Iterable[str | Sequence[int]], chosen: Tensor) -> "Ranges":
        """The `chosen` ones of constant texts or lists of numbers."""
        listed = [list(map(ord, each)) if isinstance(each, str) else each for each in sequences]
        lengths = np.array(list(map(len, listed)))
        values = np.array([*chain.from_iterable(listed), 0])
        stored = values.astype(np.uint8 if values.max() < 256 else np.int32)
        starts = np.cumsum(lengths) - lengths
        return cls(tf.constant(stored), look_up(starts, chosen), look_up(lengths, chosen))

    @classmethod
    def of_rows(cls, values: Tensor, lengths: Tensor) -> "Ranges":
        """The start of each row of [rows, width] values."""
        flat = tf.concat([tf.reshape(values, [-1]), tf.zeros([1], values.dtype)], 0)
        return cls(flat, indices(lengths) * tf.shape(values)[1], lengths)

    def take(self, chosen: Tensor) -> "Ranges":
        return Ranges(self.values, tf.gather(self.starts, chosen), tf.gather(self.lengths, chosen))

    def only(self, wanted: Tensor) -> "Ranges":
        """Empties the others."""
        return self._replace(lengths=self.lengths * ints(wanted))

    def cut(self, most: int) -> "Ranges":
        return self._replace(lengths=tf.minimum(self.lengths, most))

    def joined(self) -> Tensor:
        owners, offsets = repeated(self.lengths)
        return ints(tf.gather(self.values, tf.gather(self.starts, owners) + offsets))

    def padded(self, fill: Any) -> Tensor:
        """[..., longest], in the type of the values."""
        offsets = tf.range(tf.reduce_max(tf.concat([tf.reshape(self.lengths, [-1]), [0]], 0)))
        real = offsets < tf.expand_dims(self.lengths, -1)
        places = tf.where(real, tf.expand_dims(self.starts, -1) + offsets, 0)
        values = tf.gather(self.values, places)
        return tf.where(real, ints(values) if values.dtype == tf.uint8 else values, fill)


def are_equal(first: Ranges, second: Ranges) -> Tensor:
    """A flag for each sequence of the one, with its own of the other."""
    alike = tf.equal(first.lengths, second.lengths)
    first, second = first.only(alike), second.only(alike)
    return alike & (run_sums(first.joined() != second.joined(), first.lengths) < 1)


def interleaved(*parts: Ranges) -> Tensor:
    """The first sequence of each part, then the second of each, and so on."""
    starts, offset = [], 0
    for part in parts:
        starts.append(part.starts + offset)
        offset += tf.size(part.values)
    starts, lengths = (
        tf.reshape(tf.stack(each, 1), [-1]) for each in (starts, [part.lengths for part in parts])
    )
    return Ranges(tf.concat([ints(part.values) for part in parts], 0), starts, lengths).joined()


def symbol_where(wanted: Tensor, symbol: int) -> Ranges:
    """A sequence of that one symbol for each true flag, and an empty one for the others."""
    return Ranges(tf.constant([symbol]), tf.zeros_like(ints(wanted)), ints(wanted))


def spliced(values: Tensor, starts: Tensor, ends: Tensor, *parts: Ranges) -> Tensor:
    """Replaces each of the sorted ranges by its sequence of each part."""
    done = tf.concat([[0], ends], 0)
    kept = Ranges(values, done[:-1], starts - done[:-1])
    return tf.concat([interleaved(kept, *parts), values[done[-1] :]], 0)
