"""Grouping pairs by length into a few batch shapes. XLA compiles once for each shape.

A packed row holds several pairs, so that almost no position is padding.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

_CANDIDATE_CUTS = 128
_WORTH_A_SHAPE = 0.05  # the share of all the work that one more shape must save
_PAIRS_IN_A_ROW = 2  # at least, or its gaps could not be filled
_ATTENTION_WIDTH = 250  # of a row in which attention takes about as long as everything else

_Rows = tuple[np.ndarray, Sequence[int], list[int]]  # members, row starts and the two widths
_POOL = 2048  # pairs among which a row is filled


@dataclass(frozen=True)
class Bucket:
    members: np.ndarray  # indices of pairs
    row_starts: Sequence[int]  # in `members`, and then their number
    source_length: int
    target_length: int
    rows: int  # in each batch
    batches: int  # in an epoch

    @property
    def all_rows(self) -> int:
        return len(self.row_starts) - 1

    def in_batches(self, batches: int) -> "Bucket":
        return replace(self, rows=-(-self.all_rows // batches), batches=batches)

    def row(self, number: int) -> np.ndarray:
        return self.members[self.row_starts[number] : self.row_starts[number + 1]]

    def work(self) -> float:
        """In an epoch, in proportion to the time that a Transformer takes."""
        widths = np.array([self.source_length, self.target_length])
        return float(self.batches * self.rows * widths @ _work_per_position(widths))


def plan_buckets(
    lengths: np.ndarray, batch_tokens: int, max_shapes: int, pack: bool = False
) -> list[Bucket]:
    """Takes [pairs, 2] lengths. A batch's longer side has at most `batch_tokens` positions."""
    # Each side is measured against its own mean, for summaries are far shorter than their sources.
    order = np.argsort((lengths / lengths.mean(axis=0)).max(axis=1), kind="stable")
    buckets = []
    for start, stop in pairwise(_cheapest_cuts(lengths[order], max_shapes, pack)):
        members, row_starts, widths = (_packed if pack else _padded)(order[start:stop], lengths)
        count, most_rows = len(row_starts) - 1, max(1, batch_tokens // max(widths))
        # This divides among devices, and suits tensor cores.
        multiple = 8 if most_rows >= 32 and not pack else 1
        batches = -(-count // (most_rows - most_rows % multiple))
        rows = -(-count // (batches * multiple)) * multiple
        buckets.append(Bucket(members, row_starts, widths[0], widths[1], rows, batches))
    return buckets


def with_steps(buckets: list[Bucket], steps: int) -> list[Bucket]:
    """Cuts the buckets into that many batches in all, keeping the largest batch small."""
    if sum(each.batches for each in buckets) == steps:
        return buckets
    counts = np.ones(len(buckets), int)
    rows = np.array([each.all_rows for each in buckets])
    positions = rows * [max(each.source_length, each.target_length) for each in buckets]
    for _ in range(min(steps, rows.sum()) - len(buckets)):
        counts[np.argmax(positions / counts * (counts < rows))] += 1
    return list(map(Bucket.in_batches, buckets, counts.tolist()))


def _padded(members: np.ndarray, lengths: np.ndarray) -> _Rows:
    return members, range(len(members) + 1), lengths[members].max(axis=0).tolist()


def _packed(members: np.ndarray, lengths: np.ndarray) -> _Rows:
    lengths = lengths[members]
    order, row_starts = _fill_rows(lengths, _room(lengths.mean(axis=0), lengths.max(axis=0)))
    widths = np.add.reduceat(lengths[order], row_starts[:-1]).max(axis=0)
    return members[order], row_starts, widths.tolist()


def _room(mean: np.ndarray, longest: np.ndarray) -> np.ndarray:
    """A packed row holds the longest pair, and equally many mean ones on either side."""
    pairs = np.maximum((longest / mean).max(axis=-1, keepdims=True), _PAIRS_IN_A_ROW)
    room = np.rint(mean * pairs)
    even = 8 * np.rint(room / 8)  # suits vector instructions
    near = (abs(even - room) <= room / 20) & (even >= longest)
    return np.where(near, even, room).astype(int)


def _work_per_position(widths: np.ndarray) -> np.ndarray:
    return 1 + widths / _ATTENTION_WIDTH


def _cheapest_cuts(lengths: np.ndarray, max_shapes: int, pack: bool) -> list[int]:
    """Cuts sorted pairs into the runs that are least work, by dynamic programming.

    Padded rows cost their positions. Packed rows are full, and cost more the wider they are.
    """
    count = len(lengths)
    # Candidates crowd towards the end, where a few long pairs can set the size of many.
    even = np.linspace(0, count, _CANDIDATE_CUTS)
    cuts = np.unique(np.r_[even, count - np.geomspace(1, count, _CANDIDATE_CUTS // 4)].round())
    cuts = cuts.astype(int)
    longest = np.maximum.reduceat(lengths, cuts[:-1])
    tokens = np.add.reduceat(lengths, cuts[:-1], dtype=np.int64)
    cost = np.full((len(cuts), len(cuts)), np.inf)  # of one run from cut i to cut j
    for i in range(len(cuts) - 1):
        widths = np.maximum.accumulate(longest[i:])
        pairs = (cuts[i + 1 :] - cuts[i])[:, None]
        work = widths * pairs
        if pack:
            real = tokens[i:].cumsum(axis=0)
            work = real * _work_per_position(_room(real / pairs, widths))
        cost[i, i + 1 :] = work.sum(axis=1)

    best, paths = cost[0], [[0, j] for j in range(len(cuts))]
    for _ in range(max_shapes - 1):
        totals = best[:, None] + cost
        if not totals[:, -1].min() < (1 - _WORTH_A_SHAPE) * best[-1]:
            break
        best = totals.min(axis=0)
        paths = [[*paths[i], j] for j, i in enumerate(totals.argmin(axis=0))]
    return cuts[paths[-1]].tolist()


def _fill_rows(lengths: np.ndarray, room: np.ndarray) -> tuple[np.ndarray, Sequence[int]]:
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
