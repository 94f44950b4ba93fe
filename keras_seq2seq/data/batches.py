"""An endless sequence of batches, in which batch n depends only on the data, the seed and n."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from keras_seq2seq.data.buckets import Bucket, plan_buckets
from keras_seq2seq.data.case_variation import CaseVariation
from keras_seq2seq.data.copy_pairs import CopyPairs
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.packing import PackedRows
from keras_seq2seq.data.subword_sampling import SubwordSampler
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.sources import TokenSources, pad

Batch = tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]
_Rows = Sequence[Sequence[np.ndarray]]  # the sequences in each
_Plan = list[tuple[Bucket, np.ndarray]]  # an epoch's batches, each with its rows

BATCH_TOKENS, MAX_SHAPES = 2048, 4  # the defaults, wherever batches are made
_WORTH_PACKING = 0.95  # of the work that padded rows would be


class Batches:
    """`make_dataset` describes the arguments. A seed of None keeps the order.

    With `pack=None`, rows are packed if that saves work. A `batch_size`, the most rows in a batch,
    takes the place of `batch_tokens`. Without `few_shapes`, a batch is only as wide as its rows.
    """

    def __init__(
        self,
        pairs: EncodedPairs,
        batch_tokens: int,
        max_shapes: int,
        seed: int | None,
        pack: bool | None = False,
        sampler: SubwordSampler | None = None,
        rewritten: CopyPairs | None = None,
        batch_size: int | None = None,
        varied: CaseVariation | None = None,
    ) -> None:
        check_positive(batch_tokens=batch_tokens, max_shapes=max_shapes)
        if seed is not None and seed < 0:
            raise InputError(f"seed cannot be negative; got {seed}.")
        if pack and not isinstance(pairs.sources, TokenSources):
            raise InputError("Vectors cannot be packed. Leave pack out.")
        self.pairs = pairs
        self._seed, self._sampler, self._rewritten = seed, sampler, rewritten
        self.varied = varied
        lengths = (sampler or pairs).lengths
        if varied or rewritten:
            lengths = lengths.copy()
        if varied:
            lengths[:, 0] = np.maximum(lengths[:, 0], varied.source_lengths)
        if rewritten:
            lengths[rewritten.indices] = rewritten.lengths
        plans = {
            each: plan_buckets(lengths, batch_tokens, max_shapes, each)
            for each in ((False, True) if pack is None else (pack,))
        }
        work = {each: sum(bucket.work() for bucket in plan) for each, plan in plans.items()}
        self.packed = work[True] < _WORTH_PACKING * work[False] if pack is None else pack
        self.buckets = plans[self.packed]
        if batch_size:
            self.buckets = [_with_at_most(batch_size, bucket) for bucket in self.buckets]
        self.steps_per_epoch = sum(bucket.batches for bucket in self.buckets)
        self.few_shapes = True
        self._last_plan: tuple[int, _Plan] = -1, []

    def at(self, step: int) -> Batch:
        epoch, number = divmod(step, self.steps_per_epoch)
        planned, plan = self._last_plan
        if planned != epoch:
            self._last_plan = _, plan = epoch, self._plan_epoch(epoch)
        random = np.random.default_rng([self._seed or 0, epoch, number + 1])
        return self._batch(*plan[number], epoch, random)

    def _plan_epoch(self, epoch: int) -> _Plan:
        """Uses every pair once. A bucket's batches are equally full, so none is a small rest."""

        def arrange(count: int) -> np.ndarray:
            return np.arange(count) if self._seed is None else random.permutation(count)

        random = np.random.default_rng([self._seed or 0, epoch])
        plan = [
            (bucket, rows)
            for bucket in self.buckets
            for rows in np.array_split(arrange(len(bucket.row_starts) - 1), bucket.batches)
        ]
        return [plan[i] for i in arrange(len(plan))]

    def _batch(
        self, bucket: Bucket, rows: np.ndarray, epoch: int, random: np.random.Generator
    ) -> Batch:
        def pair(index: int) -> tuple[np.ndarray, ...]:
            drawn = self._rewritten and self._rewritten.draw(index, epoch)
            if not drawn:
                drawn = self._sampler.draw(index, random) if self._sampler else self.pairs[index]
            return self.varied.draw(index, drawn, random) if self.varied else drawn

        by_row = (zip(*map(pair, bucket.row(row)), strict=True) for row in rows)
        sources, targets = zip(*by_row, strict=True)
        widths = [bucket.source_length, bucket.target_length]
        if not self.few_shapes:
            widths = [max(sum(map(len, row)) for row in side) for side in (sources, targets)]
        source_shape, target_shape = ((bucket.rows, width) for width in widths)
        source_arrays = self.pairs.sources.batch(_joined(sources), *source_shape)
        target = pad(_joined(targets), target_shape, self.pairs.pad_id, np.int64)
        x = (*source_arrays, target)
        if self.packed:
            positions = _positions(sources, source_shape), _positions(targets, target_shape)
            x = PackedRows(source_arrays[0], target, *positions)
        # These average to 1 over the whole batch. Keras's mean over positions is then the mean
        # over real tokens, even when devices get unequal shares of them.
        real = target != self.pairs.pad_id
        return x, target, (real / real.mean()).astype(np.float32)


def _with_at_most(rows: int, bucket: Bucket) -> Bucket:
    count = len(bucket.row_starts) - 1
    batches = -(-count // rows)
    return replace(bucket, rows=-(-count // batches), batches=batches)


def _joined(rows: _Rows) -> list[np.ndarray]:
    return [np.concatenate(row) for row in rows]


def _positions(rows: _Rows, shape: tuple[int, int]) -> np.ndarray:
    counted = [[np.arange(len(sequence)) for sequence in row] for row in rows]
    return pad(_joined(counted), shape, 0, np.int64)
