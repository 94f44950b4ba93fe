"""A finite automaton that runs from many positions at once.

Vocabularies, normalisation rules, glossaries and regular expressions are all such tables.
"""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import look_up, places_of
from keras_seq2seq.text_graph.characters import CharacterTable
from keras_seq2seq.text_graph.stream import Stream

_START = 1  # 0 is the state from which nothing can match

_TRIED_AT_ONCE = np.arange(256)


class Matches(NamedTuple):
    """In the order of their starts, which differ."""

    starts: Tensor
    ends: Tensor
    values: Tensor

    def take(self, chosen: Tensor) -> "Matches":
        return Matches(*(tf.gather(part, chosen) for part in self))

    def leftmost(self, size: Tensor) -> "Matches":
        """Those that a scan from left to right finds, going on from the end of each."""
        count = tf.size(self.starts)
        started = arrays.counts_before(arrays.flags_at(self.starts, size))
        following = tf.concat([tf.gather(started, self.ends), [count]], 0)
        return self.take(arrays.path(following, tf.constant(0), count))

    def covered(self, size: Tensor) -> Tensor:
        """For each position, the value of the match that it lies in, or 0."""
        return arrays.covered(*self, size)


class Automaton:
    """Explores the states from `start` on.

    Args:
        start: Any hashable state.
        moves: From a state to the state that each symbol leads to.
        value: What a match that ends in a state is worth, or 0 if none does.
        symbols: Turns code points into symbols. Without it, the symbols are characters.
    """

    def __init__(
        self,
        start: Hashable,
        moves: Callable[[Any], Mapping[Any, Hashable]],
        value: Callable[[Any], int],
        symbols: CharacterTable | None = None,
    ) -> None:
        states, numbers = [start], {start: _START}
        alphabet: dict[str, int] = {}
        rows: list[dict[int, int]] = [{}]
        for state in states:
            rows.append({})
            for symbol, following in moves(state).items():
                if following not in numbers:
                    numbers[following] = len(numbers) + 1
                    states.append(following)
                key = symbol if symbols else alphabet.setdefault(symbol, len(alphabet) + 1)
                rows[-1][key] = numbers[following]
        self._symbols = symbols or CharacterTable.of(alphabet)
        self._step, self._values = Transitions(rows), [0, *map(value, states)]

    @classmethod
    def of_words(cls, values: Mapping[str, int]) -> "Automaton":
        """A trie."""
        longer: dict[str, dict[str, str]] = defaultdict(dict)
        for word in values:
            for i, character in enumerate(word):
                longer[word[:i]][character] = word[: i + 1]
        return cls("", longer.__getitem__, lambda prefix: values.get(prefix, 0))

    def longest(self, texts: Stream, starts: Tensor | None = None) -> Matches:
        """The longest match from each start that has one. By default every position is a start."""
        symbols = tf.concat([self._symbols(texts.symbols), [0]], 0)
        starts = arrays.indices(texts.symbols) if starts is None else starts

        def advance(length: Tensor, states: Tensor, best: Tensor, found: Tensor) -> Any:
            own = best[:, 0]  # a row of `best` and `found` is a start, an end and a value
            states = self._step(states, tf.gather(symbols, own + length))
            values = look_up(self._values, states)
            longer = tf.stack([own, own + (length + 1), values], 1)
            best = tf.where(tf.expand_dims(values > 0, 1), longer, best)
            live, over = places_of(states > 0), places_of((states < 1) & (best[:, 2] > 0))
            found = tf.concat([found, tf.gather(best, over)], 0)
            return length + 1, tf.gather(states, live), tf.gather(best, live), found

        def advance_far(length: Tensor, states: Tensor, best: Tensor, found: Tensor) -> Any:
            """Goes twice as far, so that a long match does not copy all others at each step."""
            until = 2 * length + 32
            *walkers, more = arrays.loop(
                lambda length, states, *_: (tf.size(states) > 0) & (length < until),
                advance,
                *(length, states, best, tf.zeros([0, 3], tf.int32)),
            )
            return *walkers, tf.concat([found, more], 0)

        *_, found = arrays.loop(
            lambda _, states, *__: tf.size(states) > 0,
            advance_far,
            0,
            tf.fill(tf.shape(starts), _START),
            tf.stack([starts, starts, tf.zeros_like(starts)], 1),
            tf.zeros([0, 3], tf.int32),
        )
        nothing, matched = tf.zeros_like(texts.symbols), found[:, 0]
        ends, values = (arrays.scatter(nothing, matched, found[:, i]) for i in (1, 2))
        return Matches(arrays.indices(values), ends, values).take(places_of(values > 0))

    def lattice(self, texts: Stream) -> Tensor:
        """[positions, k]: the value of the match of each length that starts at each position."""
        symbols = self._symbols(texts.symbols)

        def advance(states: Tensor, ahead: Tensor, values: Tensor) -> Any:
            states = self._step(states, ahead)
            column = tf.expand_dims(look_up(self._values, states), 1)
            return states, arrays.later(ahead, 0), tf.concat([values, column], 1)

        return arrays.loop(
            lambda states, *_: tf.reduce_max(states) > 0,
            advance,
            tf.fill(tf.shape(symbols), _START),
            symbols,
            tf.zeros([texts.size, 0], tf.int32),
        )[2]


class Transitions:
    """A sparse table from (state, symbol) to a number, packed by row displacement.

    The rows lie over one another in one array, each shifted until it meets only free cells.
    """

    def __init__(self, rows: Sequence[Mapping[int, int]]) -> None:
        self._shifts = _shifts(rows)
        owners = np.repeat(np.arange(len(rows)), list(map(len, rows)))
        cells = self._shifts[owners] + np.array([key for row in rows for key in row], np.int64)
        size = cells.max(initial=0) + 2  # the first and the last cell are no row's
        self._owners, self._values = np.full(size, -1), np.zeros(size, np.int64)
        self._owners[cells] = owners
        self._values[cells] = [value for row in rows for value in row.values()]

    def __call__(self, states: Tensor, symbols: Tensor) -> Tensor:
        """0 where the table has nothing."""
        cells = look_up(self._shifts, states) + symbols
        cells = tf.minimum(tf.maximum(cells, 0), len(self._owners) - 1)
        owned = tf.equal(look_up(self._owners, cells), states)
        return tf.where(owned, look_up(self._values, cells), 0)


def _shifts(rows: Sequence[Mapping[int, int]]) -> np.ndarray:
    """First fit, from the fullest row down. Rows of one entry then fill the holes."""
    shifts, used = np.zeros(len(rows), np.int64), np.array([True])
    start, last_size = 0, 0
    for state in sorted(range(len(rows)), key=lambda state: -len(rows[state])):
        if len(rows[state]) < 2:
            break
        keys = np.array(sorted(rows[state]))
        offsets = keys - keys[0]
        if len(keys) < 0.75 * last_size or not last_size:  # earlier holes may suit it
            start, last_size = 0, len(keys)
        while True:
            if start + offsets[-1] + len(_TRIED_AT_ONCE) >= len(used):
                used = np.pad(used, (0, len(used) + offsets[-1] + len(_TRIED_AT_ONCE)))
            fitting = _fitting(used, start + _TRIED_AT_ONCE, offsets)
            if len(fitting):
                break
            start += len(_TRIED_AT_ONCE)
        used[fitting[0] + offsets] = True
        shifts[state] = fitting[0] - keys[0]
    single = [state for state, row in enumerate(rows) if len(row) == 1]
    holes = np.flatnonzero(~np.pad(used, (0, len(single))))[: len(single)]
    shifts[single] = holes - np.array([min(rows[state]) for state in single], np.int64)
    return shifts


def _fitting(used: np.ndarray, firsts: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Most places fail on a row's first few entries, so those are tried first."""
    for part in offsets[:16], offsets[16:]:
        firsts = firsts[~used[firsts[:, None] + part].any(axis=1)]
    return firsts
