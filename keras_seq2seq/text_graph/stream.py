"""Many texts in one flat tensor, so that work follows their total length and not the longest."""

from functools import cached_property

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, places_of

END = 0x110000  # past every code point, byte and id
BLANK = ord(" ")


class Stream:
    """At least one row of code points, bytes or ids. `END` follows each.

    A property is traced where it is first read, so a loop must not be the first to read one.
    """

    def __init__(self, symbols: Tensor) -> None:
        self.symbols = tf.ensure_shape(symbols, [None])

    @classmethod
    def of(cls, *parts: Ranges) -> "Stream":
        """Each row joins its sequence of each part."""
        ends = arrays.symbol_where(tf.ones_like(parts[0].lengths), END)
        return cls(arrays.interleaved(*parts, ends))

    @cached_property
    def size(self) -> Tensor:
        return tf.size(self.symbols)

    @cached_property
    def is_end(self) -> Tensor:
        return tf.equal(self.symbols, END)

    @cached_property
    def ends(self) -> Tensor:
        return places_of(self.is_end)

    @cached_property
    def starts(self) -> Tensor:
        return earlier(self.ends, -1) + 1

    @cached_property
    def rows(self) -> Tensor:
        """The row of each symbol."""
        return tf.cumsum(ints(self.is_end), exclusive=True)

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.symbols, self.starts, self.ends - self.starts)

    def at(self, places: Tensor) -> Tensor:
        """`END` also lies at -1, and just past the last symbol."""
        return tf.gather(tf.concat([[END], self.symbols, [END]], 0), places + 1)

    def totals(self, values: Tensor) -> Tensor:
        """For each row, the sum of its symbols' values."""
        return arrays.sums(values, self.starts, self.ends)

    def counts_in_row(self, flags: Tensor) -> Tensor:
        """For each symbol, how many before it in its row are flagged."""
        counts = arrays.counts_before(flags)
        return counts[:-1] - self.spread(tf.gather(counts, self.starts))

    def spread(self, by_row: Tensor) -> Tensor:
        """Gives each symbol the value of its row."""
        return tf.gather(by_row, self.rows)

    def keep(self, flags: Tensor) -> "Stream":
        """Drops the other symbols, but no row."""
        return Stream(tf.gather(self.symbols, places_of(flags | self.is_end)))

    def blanked(self, flags: Tensor, filler: int = BLANK) -> "Stream":
        return Stream(tf.where(flags, filler, self.symbols))

    def stripped(self, flags: Tensor) -> "Stream":
        """Drops the flagged symbols at the end of each row."""
        lasts = arrays.last_before(~flags, self.ends)
        return self.keep(arrays.indices(self.symbols) <= self.spread(lasts))
