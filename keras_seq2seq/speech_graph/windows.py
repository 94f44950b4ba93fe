"""How loud a batch of recordings is, and where that lets them be cut into windows.

The recordings' positions, of 20 ms each, are numbered through the whole batch.
"""

import math
from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.audio import MAX_SECONDS
from keras_seq2seq.runtime import windows as rules
from keras_seq2seq.runtime.sources.audio import LOUDEST, POSITION_SAMPLES, POSITIONS_A_SECOND
from keras_seq2seq.runtime.windows import FULL_SCALE
from keras_seq2seq.search.ops import count, gather_rows, not_empty
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.arrays import counts_before, indices, ints, loop, places_of

# Levels, and differences between them, in decibels
_SILENCE = 10  # that of a 16-bit sample's last bit
_FAINT = 50  # a window that stays below it is turned up to it
_STEADY = 3  # no hiss or hum rises further above its mean
_STANDS_OUT = 12  # a voice does, above the pauses near it
_SYLLABLES = 20  # they lie within this of the loudest near them
_HEADROOM, _MOST_GAIN = 15, 40  # a quiet voice is turned up to that far below the loudest
_AUDIBLE = 30  # below the loudest, even if it does not stand out

_NEAR = POSITIONS_A_SECOND  # positions
_LEAD = POSITIONS_A_SECOND // 2  # of quiet, which stays before a window's first sound


class Windows(NamedTuple):
    """Each field is [windows] int32."""

    starts: Tensor
    ends: Tensor
    unrepeated: Tensor  # 1 where repeats are banned

    @classmethod
    def between(cls, starts: Tensor, ends: Tensor) -> "Windows":
        return cls(starts, ends, tf.zeros_like(starts))

    def where(self, wanted: Tensor) -> "Windows":
        return gather_rows(self, places_of(wanted))


def concatenated(*parts: Any) -> Any:
    return tf.nest.map_structure(lambda *each: tf.concat(each, 0), *parts)


class Recordings:
    """At least one. Zeros at the end of a row are padding, and change nothing."""

    def __init__(self, audio: Tensor, window: int) -> None:
        self._audio, self._window = audio, window
        powers = tf.pad(_powers(audio), [[0, 0], [0, max(rules.PAUSE)]])  # apart from the next row
        finite = powers < LOUDEST**2
        powers = tf.maximum(tf.where(finite, powers, 0.0), 10 ** (-FULL_SCALE / 10))
        levels = ints(tf.math.log(powers) * (10 / math.log(10)) + (FULL_SCALE + 0.5))
        self._width = tf.shape(levels)[1]
        self.starts = indices(levels) * self._width
        self._lengths = tf.reduce_max(tf.where(levels > 0, tf.range(self._width) + 1, 0), 1)
        self.valid = (count(~finite) < 1) & (self._lengths <= MAX_SECONDS * POSITIONS_A_SECOND)
        self._levels = tf.reshape(levels, [-1])
        self._before = counts_before(self._levels)

    def owners(self, places: Tensor) -> Tensor:
        return places // self._width

    def windows(self, wanted: Tensor) -> Windows:
        """Those of the `wanted` recordings. Each but a recording's last ends in a pause."""
        ends = self.starts + self._lengths * ints(wanted)

        def cut(starts: Tensor, done: Windows) -> tuple[Tensor, Windows]:
            long = ends - starts > self._window
            pauses = self.pauses(starts + rules.earliest_cut(self._window), starts + self._window)
            done = concatenated(done, Windows.between(starts, pauses).where(long))
            return tf.where(long, pauses, starts), done

        # Empty windows stand in for none, since runtimes take empty tensors badly.
        empty = Windows.between(self.starts, self.starts)
        starts, done = loop(
            lambda starts, _: tf.reduce_max(ends - starts) > self._window, cut, self.starts, empty
        )
        return self.audible(concatenated(done, Windows.between(starts, ends)))

    def pauses(self, firsts: Tensor, lasts: Tensor) -> Tensor:
        """The quietest place from each first one to its last."""
        offsets = tf.range(self._window - self._window // 2 + 1)
        places, costs = firsts[:, None] + offsets, -(offsets // rules.LATENESS)
        for reach, weight in rules.PAUSE.items():
            start, end = (self._at(self._before, places + x) for x in (-reach, reach))
            costs += weight * (end - start)
        costs = tf.where(places <= lasts[:, None], tf.cast(costs, tf.float32), 1e9)
        return firsts + tf.reshape(tf.math.top_k(-costs, 1).indices, [-1])

    def audible(self, windows: Windows) -> Windows:
        """Leaves out steady ones, and the quiet before the others: a first timestamp is early."""
        levels, offsets = self._levels_in(windows), tf.range(self._window)
        peaks = tf.reduce_max(levels, 1)
        heard = (levels > peaks[:, None] - _AUDIBLE) | (levels > _floor(levels) + 2 * _STEADY)
        first = tf.reduce_min(tf.where(heard, offsets, self._window), 1)
        starts = windows.starts + tf.maximum(first - _LEAD, 0)
        ends = windows.starts + tf.reduce_max(tf.where(levels > 0, offsets + 1, 0), 1)
        varies = (peaks - _STEADY) * count(levels > 0) > tf.reduce_sum(levels, 1)
        return windows._replace(starts=starts, ends=ends).where(varies & (peaks > _SILENCE))

    def voiced(self, windows: Windows) -> Tensor:
        """[windows, positions]: those that may be speech, however quiet their speaker is."""
        levels = self._levels_in(windows)
        return (levels > _floor(levels) + _STANDS_OUT) & (levels > _envelope(levels) - _SYLLABLES)

    def loud(self, windows: Windows) -> Tensor:
        """[windows, positions]: those that are not far quieter than the loudest."""
        levels = self._levels_in(windows)
        return levels > tf.maximum(tf.reduce_max(levels, 1, keepdims=True) - _AUDIBLE, 0)

    def gains(self, windows: Windows) -> Tensor:
        """[windows, positions]. Whisper passes over a voice that is far quieter than another."""
        levels = self._levels_in(windows)
        peaks, envelope = tf.reduce_max(levels, 1, keepdims=True), _envelope(levels)
        above_noise = envelope - _floor(levels) - _STANDS_OUT
        raised = tf.minimum(tf.minimum(peaks - _HEADROOM - envelope, 3 * above_noise), _MOST_GAIN)
        raised = tf.cast(tf.maximum(raised, 0), tf.float32)
        smooth = sum(_shifted(raised, by) for by in range(-4, 5)) / 9
        overall = tf.minimum(tf.maximum(peaks, _FAINT), FULL_SCALE) - peaks
        return tf.exp((smooth + tf.cast(overall, tf.float32)) * (math.log(10) / 20))

    def samples(self, start: Tensor, end: Tensor) -> Tensor:
        """One window's, filled with silence: [1, window, samples in a position]."""
        row = self.owners(start)
        first, last = ((x - row * self._width) * POSITION_SAMPLES for x in (start, end))
        own = self._audio[row : row + 1, first:last]
        own = tf.pad(own, [[0, 0], [0, self._window * POSITION_SAMPLES - tf.shape(own)[1]]])
        return tf.reshape(own, [1, self._window, POSITION_SAMPLES])

    def _levels_in(self, windows: Windows) -> Tensor:
        places = windows.starts[:, None] + tf.range(self._window)
        return tf.where(places < windows.ends[:, None], self._at(self._levels, places), 0)

    def _at(self, values: Tensor, places: Tensor) -> Tensor:
        return tf.gather(values, tf.minimum(tf.maximum(places, 0), tf.size(values) - 1))


def _envelope(levels: Tensor) -> Tensor:
    """The level of the loudest syllables nearby. It steps where one speaker follows another."""
    lower = tf.minimum(_highest(levels, -_NEAR), _highest(levels, _NEAR))
    return _highest(_highest(lower, -_NEAR // 6), _NEAR // 6)


def _floor(levels: Tensor) -> Tensor:
    """The level of the pauses nearby. Digital silence says nothing of the noise."""
    depths = tf.where(levels > 0, 2 * FULL_SCALE - levels, 0)
    return 2 * FULL_SCALE - _highest(_highest(depths, -_NEAR), _NEAR)


def _highest(values: Tensor, reach: int) -> Tensor:
    """Of each position and that many after it, or before it. Each round doubles the span."""
    covered = 0
    while (by := min(covered + 1, abs(reach) - covered)) > 0:
        values = tf.maximum(values, _shifted(values, by if reach > 0 else -by))
        covered += by
    return values


def _shifted(values: Tensor, by: int) -> Tensor:
    padded = tf.pad(values, [[0, 0], [max(-by, 0), max(by, 0)]])
    return padded[:, by:] if by >= 0 else padded[:, :by]


def _powers(audio: Tensor) -> Tensor:
    """[batch, positions]: the variance of each one's samples."""
    rows = tf.maximum(tf.shape(audio)[0], 1)

    def add_part(powers: Tensor) -> list[Tensor]:
        start = tf.shape(powers)[1] * POSITION_SAMPLES
        part = not_empty(audio[:, start : start + rules.AT_A_TIME * POSITION_SAMPLES], 0, axes=2)
        length = tf.shape(part)[1]
        missing = (length + POSITION_SAMPLES - 1) // POSITION_SAMPLES * POSITION_SAMPLES - length
        part = tf.reshape(tf.pad(part, [[0, 0], [0, missing]]), [rows, -1, POSITION_SAMPLES])
        part -= tf.reduce_mean(part, 2, keepdims=True)
        return [tf.concat([powers, tf.reduce_mean(part * part, 2)], 1)]

    length = tf.maximum(tf.shape(audio)[1], 1)
    (powers,) = loop(
        lambda powers: tf.shape(powers)[1] * POSITION_SAMPLES < length,
        add_part,
        tf.zeros([rows, 0]),
    )
    return powers
