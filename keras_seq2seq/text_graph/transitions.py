"""A sparse table from (state, symbol) to a number, packed by row displacement."""

from collections.abc import Mapping, Sequence

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.arrays import look_up

_TRIED_AT_ONCE = np.arange(256)


class Transitions:
    """The rows lie over one another in one array, each shifted until it meets only free cells."""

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
