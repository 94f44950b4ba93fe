"""An endless sequence of batches, in which batch n depends only on the data, the seed and n."""

from collections.abc import Iterator

import numpy as np

from keras_seq2seq.data.buckets import Bucket, plan_buckets
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.sources import pad

Batch = tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]


class Batches:
    """`make_dataset` describes the arguments. A seed of None keeps the order."""

    def __init__(
        self, pairs: EncodedPairs, batch_tokens: int, max_shapes: int, seed: int | None
    ) -> None:
        check_positive(batch_tokens=batch_tokens, max_shapes=max_shapes)
        if seed is not None and seed < 0:
            raise InputError(f"seed cannot be negative; got {seed}.")
        self.pairs = pairs
        self._seed = seed
        self.buckets = plan_buckets(pairs.lengths, batch_tokens, max_shapes)
        self.steps_per_epoch = sum(bucket.batches for bucket in self.buckets)

    def starting_at(self, step: int) -> Iterator[Batch]:
        epoch, offset = divmod(step, self.steps_per_epoch)
        while True:
            for bucket, members in self._plan_epoch(epoch)[offset:]:
                yield self._batch(bucket, members)
            epoch, offset = epoch + 1, 0

    def _plan_epoch(self, epoch: int) -> list[tuple[Bucket, np.ndarray]]:
        """Uses every pair once. A bucket's batches are equally full, so none is a small rest."""

        def arrange(count: int) -> np.ndarray:
            return np.arange(count) if self._seed is None else random.permutation(count)

        random = np.random.default_rng([self._seed or 0, epoch])
        plan = [
            (bucket, members)
            for bucket in self.buckets
            for members in np.array_split(
                bucket.members[arrange(len(bucket.members))], bucket.batches
            )
        ]
        return [plan[i] for i in arrange(len(plan))]

    def _batch(self, bucket: Bucket, members: np.ndarray) -> Batch:
        sources, targets = zip(*(self.pairs[i] for i in members), strict=True)
        source_arrays = self.pairs.sources.batch(sources, bucket.rows, bucket.source_length)
        target = pad(targets, (bucket.rows, bucket.target_length), self.pairs.pad_id, np.int64)
        # These average to 1 over the whole batch. Keras's mean over positions is then the mean
        # over real tokens, even when devices get unequal shares of them.
        real = target != self.pairs.pad_id
        return (*source_arrays, target), target, (real / real.mean()).astype(np.float32)
