"""An endless sequence of batches, in which batch n depends only on the data, the seed and n."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from keras_seq2seq.data.augmentation import CaseVariation, SubwordSampler
from keras_seq2seq.data.buckets import Bucket, plan_buckets, with_steps
from keras_seq2seq.data.copying import CopyPairs
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.sources import pad
from keras_seq2seq.tensors import Tensor

Batch = tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]
_Rows = Sequence[Sequence[np.ndarray]]  # the sequences in each
_Plan = list[tuple[Bucket, np.ndarray]]  # an epoch's batches, each with its rows

BATCH_TOKENS, MAX_SHAPES = 2048, 4  # the defaults, wherever batches are made
_WORTH_PACKING = 0.95  # of the work that padded rows would be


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
    ) -> None:
        pack, share = options.pack, options.subword_sampling
        if pack and not pairs.sources.tokenized:
            raise InputError("Vectors cannot be packed. Leave pack out.")
        self.pairs, self.options, self.rewritten, self.varied = pairs, options, rewritten, varied
        self._sampler = SubwordSampler(pairs, share) if share else None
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
        if size := options.batch_size:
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
        return x, target, (real / real.mean()).astype(np.float32)


def _joined(rows: _Rows) -> list[np.ndarray]:
    return [np.concatenate(row) for row in rows]


def _positions(rows: _Rows, shape: tuple[int, int]) -> np.ndarray:
    counted = [[np.arange(len(sequence)) for sequence in row] for row in rows]
    return pad(_joined(counted), shape, 0, np.int64)
