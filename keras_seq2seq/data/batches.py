"""An endless sequence of batches, in which batch n depends only on the data, the seed and n."""

from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from keras_seq2seq.data.buckets import Bucket, plan_buckets
from keras_seq2seq.errors import InputError, check_positive, first_few, notify
from keras_seq2seq.runtime.sources import Sources, TokenSources, VectorSources, pad
from keras_seq2seq.text.tokenizer import Tokenizer, checked_pairs

Batch = tuple[tuple[np.ndarray, ...], np.ndarray, np.ndarray]


class Batches:
    """`make_dataset` describes the arguments."""

    def __init__(
        self,
        pairs: Iterable[Any],
        tokenizer: Tokenizer,
        *,
        batch_tokens: int,
        max_shapes: int,
        max_length: int,
        shuffle: bool,
        seed: int,
    ) -> None:
        check_positive(batch_tokens=batch_tokens, max_shapes=max_shapes, max_length=max_length)
        if seed < 0:
            raise InputError(f"seed cannot be negative; got {seed}.")
        self.sources, self._pairs = _encode(pairs, tokenizer, max_length)
        self._pad_id = tokenizer.pad_id
        self._seed = seed if shuffle else None
        lengths = np.array([(len(source), len(target)) for source, target in self._pairs])
        self._buckets = plan_buckets(lengths, batch_tokens, max_shapes)
        self.steps_per_epoch = sum(bucket.batches for bucket in self._buckets)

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
            for bucket in self._buckets
            for members in np.array_split(
                bucket.members[arrange(len(bucket.members))], bucket.batches
            )
        ]
        return [plan[i] for i in arrange(len(plan))]

    def _batch(self, bucket: Bucket, members: np.ndarray) -> Batch:
        sources, targets = zip(*(self._pairs[i] for i in members), strict=True)
        source_arrays = self.sources.batch(sources, bucket.rows, bucket.source_length)
        target = pad(targets, (bucket.rows, bucket.target_length), self._pad_id, np.int64)
        # These average to 1 over the whole batch. Keras's mean over positions is then the mean
        # over real tokens, even when devices get unequal shares of them.
        real = target != self._pad_id
        return (*source_arrays, target), target, (real / real.mean()).astype(np.float32)


def _encode(
    pairs: Iterable[Any], tokenizer: Tokenizer, max_length: int
) -> tuple[Sources, list[tuple[np.ndarray, np.ndarray]]]:
    sources: Sources = TokenSources.of(tokenizer)
    encoded, too_long = [], []
    for number, (source, target) in enumerate(checked_pairs(pairs), start=1):
        try:
            if number == 1 and np.ndim(source) == 2:
                sources = VectorSources(np.shape(source)[1])
            pair = (
                sources.prepare(source, tokenizer),
                np.array(tokenizer.encode(target, "target"), np.int32),
            )
            if not len(pair[0]):
                raise InputError("The source is empty.")
        except ValueError as error:
            raise InputError(f"Pair {number}: {error}") from None
        if max(map(len, pair)) > max_length:
            too_long.append(number)
        else:
            encoded.append(pair)
    if too_long and not encoded:
        raise InputError(f"Every pair has more than {max_length:,} tokens on a side. Split them.")
    if too_long:
        notify(
            f"Skipped {len(too_long):,} of {len(too_long) + len(encoded):,} pairs with more than "
            f"{max_length:,} tokens on a side (pair {first_few(too_long)})."
        )
    if not encoded:
        raise InputError(
            "There are no pairs to batch. If they come from a generator that was already used up, "
            "pass a list."
        )
    return sources, encoded
