"""An endless sequence of batches, in which batch n depends only on the data, the seed and n.

Pairs are grouped by length into a few shapes, since XLA compiles once for each. A packed row holds
several pairs, so that almost no position is padding.
"""

from array import array
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from keras_seq2seq.data.augmentation import CaseVariation, SubwordSampler
from keras_seq2seq.data.copying import CopyPairs
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.speech import SpeechSampler
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.sources import AudioSources, pad
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.tokenizer import sides_of

_CANDIDATE_CUTS = 128
_WORTH_A_SHAPE = 0.05  # the share of all the work that one more shape must save
_PAIRS_IN_A_ROW = 2  # at least, or its gaps could not be filled
_ATTENTION_WIDTH = 250  # of a row in which attention takes about as long as everything else

_Filled = tuple[np.ndarray, Sequence[int], list[int]]  # members, row starts and the two widths
_POOL = 2048  # pairs among which a row is filled
Batch = tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]
_Rows = Sequence[Sequence[np.ndarray]]  # the sequences in each
_Plan = list[tuple["Bucket", np.ndarray]]  # an epoch's batches, each with its rows
BATCH_TOKENS, MAX_SHAPES = 2048, 4  # the defaults, wherever batches are made
_WORTH_PACKING = 0.95  # of the work that padded rows would be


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


def _padded(members: np.ndarray, lengths: np.ndarray) -> _Filled:
    return members, range(len(members) + 1), lengths[members].max(axis=0).tolist()


def _packed(members: np.ndarray, lengths: np.ndarray) -> _Filled:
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


class PackedRows(NamedTuple):
    """A batch's `x`. Each row holds its pairs end to end, in the same order on both sides.

    Positions count from 0 in each pair, and are 0 at padding. All four are [batch, length].
    """

    source_ids: Tensor
    target_ids: Tensor
    source_positions: Tensor
    target_positions: Tensor


@dataclass(frozen=True)
class BatchOptions:
    """`make_dataset` describes them."""

    batch_tokens: int = BATCH_TOKENS
    max_shapes: int = MAX_SHAPES
    shuffle: bool = True
    seed: int = 0
    pack: bool | None = False  # None packs if that saves work
    subword_sampling: float = 0.0
    learn_copying: bool = True
    vary_case: bool = True
    batch_size: int | None = None  # the most rows in a batch, in the place of `batch_tokens`

    def __post_init__(self) -> None:
        sizes = "batch_tokens", "max_shapes", "batch_size"
        check_positive(**{name: getattr(self, name) for name in sizes})
        if self.seed < 0:
            raise InputError(f"seed cannot be negative; got {self.seed}.")
        if not 0 <= (share := self.subword_sampling) <= 1:
            raise InputError(f"subword_sampling must be from 0 to 1; got {share!r}.")


class Batches:
    """The pairs as they are, but for what `rewritten` and `varied` make of them.

    Given `steps`, an epoch has that many. Without `few_shapes`, a batch is as wide as its rows.
    """

    def __init__(
        self,
        pairs: EncodedPairs,
        options: BatchOptions,
        rewritten: CopyPairs | None = None,
        varied: CaseVariation | None = None,
        steps: int | None = None,
        speech: SpeechSampler | None = None,
    ) -> None:
        pack, share = options.pack, options.subword_sampling
        if pack and not pairs.sources.tokenized:
            raise InputError("Vectors cannot be packed. Leave pack out.")
        self.pairs, self.options, self.rewritten, self.varied = pairs, options, rewritten, varied
        if share and pairs.has_clips:
            raise InputError("subword_sampling is not for speech. Leave it out.")
        self._sampler = SubwordSampler(pairs, share) if share else speech
        lengths = (self._sampler or pairs).lengths
        if varied or rewritten:
            lengths = lengths.copy()
        if varied:
            lengths[:, 0] = np.maximum(lengths[:, 0], varied.source_lengths)
        if rewritten:
            lengths[rewritten.indices] = rewritten.lengths
        shapes = min(options.max_shapes, steps or options.max_shapes)
        plans = {
            each: plan_buckets(lengths, options.batch_tokens, shapes, each)
            for each in ((False, True) if pack is None else (pack,))
        }
        work = {each: sum(bucket.work() for bucket in plan) for each, plan in plans.items()}
        self.packed = work[True] < _WORTH_PACKING * work[False] if pack is None else pack
        self.buckets = with_steps(plans[self.packed], steps) if steps else plans[self.packed]
        size, sources = options.batch_size, pairs.sources
        if isinstance(sources, AudioSources) and not sources.masked:  # each row costs a window
            size = size or max(options.batch_tokens // sources.positions, 1)
        if size:
            self.buckets = [each.in_batches(-(-each.all_rows // size)) for each in self.buckets]
        self.steps_per_epoch = sum(bucket.batches for bucket in self.buckets)
        self.few_shapes = True
        self._last_plan: tuple[int, _Plan] = -1, []

    def at(self, step: int) -> Batch:
        epoch, number = divmod(step, self.steps_per_epoch)
        planned, plan = self._last_plan
        if planned != epoch:
            self._last_plan = _, plan = epoch, self._plan_epoch(epoch)
        random = np.random.default_rng([self.options.seed, epoch, number + 1])
        return self._batch(*plan[number], epoch, random)

    def _plan_epoch(self, epoch: int) -> _Plan:
        """Uses every pair once. A bucket's batches are equally full, so none is a small rest."""

        def arrange(count: int) -> np.ndarray:
            return random.permutation(count) if self.options.shuffle else np.arange(count)

        random = np.random.default_rng([self.options.seed, epoch])
        plan = [
            (bucket, rows)
            for bucket in self.buckets
            for rows in np.array_split(arrange(bucket.all_rows), bucket.batches)
        ]
        return [plan[i] for i in arrange(len(plan))]

    def _batch(
        self, bucket: Bucket, rows: np.ndarray, epoch: int, random: np.random.Generator
    ) -> Batch:
        def pair(index: int) -> tuple[np.ndarray, ...]:
            drawn = self.rewritten and self.rewritten.draw(index, epoch)
            if not drawn:
                drawn = self._sampler.draw(index, random) if self._sampler else self.pairs[index]
            return self.varied.draw(index, drawn, random) if self.varied else drawn

        pad_id = self.pairs.tokenizer.pad_id
        by_row = (zip(*map(pair, bucket.row(row)), strict=True) for row in rows)
        sources, targets = zip(*by_row, strict=True)
        widths = [bucket.source_length, bucket.target_length]
        if not self.few_shapes:
            widths = [max(sum(map(len, row)) for row in side) for side in (sources, targets)]
        source_shape, target_shape = ((bucket.rows, width) for width in widths)
        source_arrays = self.pairs.sources.batch(_joined(sources), *source_shape)
        target = pad(_joined(targets), target_shape, pad_id, np.int64)
        x = (*source_arrays, target)
        if self.packed:
            positions = _positions(sources, source_shape), _positions(targets, target_shape)
            x = PackedRows(source_arrays[0], target, *positions)
        # These average to 1 over the whole batch. Keras's mean over positions is then the mean
        # over real tokens, even when devices get unequal shares of them.
        real = target != pad_id
        if self.pairs.has_clips and (lead := sides_of(self.pairs.tokenizer).target.prefix_ids):
            # Silence is in no language. Whisper's first token for it says that there is no speech.
            real[:, 0] &= (real.sum(axis=1) > len(lead) + 1) | (target[:, 0] != lead[0])
        return x, target, (real / real.mean()).astype(np.float32)


def _joined(rows: _Rows) -> list[np.ndarray]:
    return [np.concatenate(row) for row in rows]


def _positions(rows: _Rows, shape: tuple[int, int]) -> np.ndarray:
    counted = [[np.arange(len(sequence)) for sequence in row] for row in rows]
    return pad(_joined(counted), shape, 0, np.int64)
