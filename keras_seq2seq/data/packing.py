"""Filling rows with several pairs each, so that almost no position is padding."""

from array import array
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from keras_seq2seq.tensors import Tensor

_POOL = 2048  # pairs among which a row is filled


class PackedRows(NamedTuple):
    """A batch's `x`. Each row holds its pairs end to end, in the same order on both sides.

    Positions count from 0 in each pair, and are 0 at padding. All four are [batch, length].
    """

    source_ids: Tensor
    target_ids: Tensor
    source_positions: Tensor
    target_positions: Tensor


def fill_rows(lengths: np.ndarray, room: np.ndarray) -> tuple[np.ndarray, Sequence[int]]:
    """Takes [pairs, 2] lengths, and the room in a row on each side.

    Returns the pairs' indices row after row, and where each row starts and the last one ends.
    """
    shuffled = np.random.default_rng(0).permutation(len(lengths))
    order, row_starts = array("q"), array("q", [0])
    for pool in np.array_split(shuffled, -(-len(shuffled) // _POOL)):
        for row in _rows_from(lengths[pool], room):
            order.extend(pool[row].tolist())
            row_starts.append(len(order))
    return np.array(order), row_starts


def _rows_from(lengths: np.ndarray, room: np.ndarray) -> Iterator[list[int]]:
    """A row starts with the largest pair that is left, and ends with the largest that still fits.

    Between them it takes any that leave room for a usual pair, since small gaps cannot be filled.
    """
    sources, targets = lengths.T.copy()
    usual_source, usual_target = np.median(lengths, axis=0).astype(int).tolist()
    sizes = (lengths / room).sum(axis=1)
    free = np.ones(len(lengths), bool)

    def fitting(source_room: int, target_room: int) -> np.ndarray:
        return free & (sources <= source_room) & (targets <= target_room)

    for pair in np.argsort(-sizes, kind="stable"):
        row, (source_room, target_room) = [], room.tolist()
        while free[pair] and sources[pair] <= source_room and targets[pair] <= target_room:
            row.append(pair)
            free[pair] = False
            source_room -= int(sources[pair])
            target_room -= int(targets[pair])
            roomy = fitting(source_room - usual_source, target_room - usual_target)
            pair = roomy.argmax()
            if not roomy[pair]:
                pair = (sizes * fitting(source_room, target_room)).argmax()
        if row:
            yield row
