"""Batches as a dataset of the backend's kind, ready for `model.fit`."""

from collections.abc import Callable, Iterable
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import keras

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.passes import StartPass
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data.batches import BATCH_TOKENS, MAX_SHAPES, Batch, Batches
from keras_seq2seq.data.encoded import EncodedPairs
from keras_seq2seq.data.packing import PackedRows
from keras_seq2seq.data.pair_encoder import LengthLimits
from keras_seq2seq.data.subword_sampling import SubwordSampler, check_share
from keras_seq2seq.errors import InputError
from keras_seq2seq.text.tokenizer import Tokenizer

_PAIRS: WeakKeyDictionary[Any, EncodedPairs] = WeakKeyDictionary()


def make_dataset(
    pairs: Iterable[Any],
    tokenizer: Tokenizer,
    *,
    batch_tokens: int = BATCH_TOKENS,
    shuffle: bool = True,
    seed: int = 0,
    start_step: int = 0,
    max_shapes: int = MAX_SHAPES,
    pack: bool = False,
    subword_sampling: float = 0.0,
    max_source_length: int = 1024,
    max_target_length: int = 1024,
    too_long: str = "skip",
) -> Any:
    """Returns batches of ((source, target), target, token weights). `len` gives an epoch's steps.

    The batches form one endless sequence, reshuffled each epoch. Each full pass over the dataset
    yields its next `len(dataset)` batches. A large corpus is tokenized into a temporary file.

    Args:
        pairs: (source, target) pairs. A source is a text or an array of [length, features].
        tokenizer: The model's tokenizer.
        batch_tokens: The most positions, padding included, on the longer side of a batch.
        shuffle: False gives the same order in every epoch.
        seed: Decides the order.
        start_step: The number of the first batch.
        max_shapes: The most batch shapes. More shapes mean less padding and more XLA compiling.
        pack: Put several pairs in a row, which leaves almost no padding. `x` is then `PackedRows`,
            which only a Transformer encoder with a Transformer decoder takes.
        subword_sampling: The share of subwords to cut in two, other ones in each epoch.
        max_source_length: The most tokens in a source.
        max_target_length: The most tokens in a target.
        too_long: "skip" or "truncate" a longer pair, with a notice, or "refuse" it.

    Returns:
        A dataset for `model.fit`: on TensorFlow a `tf.data.Dataset`, and on JAX or PyTorch a
        `keras.utils.PyDataset` of NumPy arrays. `source` is int64 [rows, source length], and
        `target` int64 [rows, target length], both padded on the right. The weights are float32 in
        the shape of `target`: 0 at padding, and 1 on average. In the place of `source`, vectors
        give float32 [rows, source length, features] and their lengths, [rows].

    Example:
        >>> import keras_seq2seq as ks
        >>> pairs = [("dog", "Hund"), ("cat", "Katze"), ("mouse", "Maus")]
        >>> tokenizer = ks.Tokenizer.train(pairs, source_tokens="char", target_tokens="char")
        >>> dataset = ks.make_dataset(pairs, tokenizer, shuffle=False, max_shapes=1)
        >>> len(dataset)
        1
        >>> (source, target), y, weights = next(iter(dataset))
        >>> tuple(source.shape), tuple(target.shape)  # rows of padding fill the batch up
        ((8, 6), (8, 6))
        >>> import numpy as np
        >>> [tokenizer.decode(ids) for ids in np.array(y)[:3]]
        ['Hund', 'Katze', 'Maus']
    """
    if start_step < 0:
        raise InputError(f"start_step cannot be negative; got {start_step}.")
    check_share(subword_sampling)
    limits = LengthLimits(max_source_length, max_target_length, too_long)
    encoded = EncodedPairs.encode(placed_pairs(pairs), tokenizer, limits)
    sampler = SubwordSampler.of(encoded, tokenizer, subword_sampling, limits)
    order = seed if shuffle else None
    batches = Batches(encoded, batch_tokens, max_shapes, order, bool(pack), sampler)
    return epoch_after_epoch(batches, start_step)


def epoch_after_epoch(batches: Batches, start_step: int = 0) -> Any:
    """Each full pass over the dataset goes on where the last one ended."""
    steps = batches.steps_per_epoch
    position = start_step

    def start() -> Callable[[int], Batch]:
        first, served = position, count(1)

        def batch(index: int) -> Batch:
            nonlocal position
            if next(served) == steps:  # `fit` asks for nothing after it
                position = first + steps
            return batches.at(first + index)

        return batch

    dataset = as_dataset(batches, start)
    _PAIRS[dataset] = batches.pairs
    return dataset


def pairs_of(data: Any) -> EncodedPairs | None:
    """Those of a dataset from `make_dataset`. Other data need not even be hashable."""
    return next((pairs for dataset, pairs in _PAIRS.items() if dataset is data), None)


def from_step(batches: Batches, first_step: Callable[[], int], steps: int | None = None) -> Any:
    """Each pass asks where to begin."""

    def start() -> Callable[[int], Batch]:
        first = first_step()
        return lambda index: batches.at(first + index)

    return as_dataset(batches, start, steps)


def as_dataset(batches: Batches, start: StartPass, steps: int | None = None) -> Any:
    """A pass has that many `steps`, or else an epoch's."""
    source = [keras.KerasTensor(*spec) for spec in batches.pairs.sources.inputs.values()]
    target = keras.KerasTensor([None, None], "int64")
    x = PackedRows(target, target, target, target) if batches.packed else (*source, target)
    specs = (x, target, keras.KerasTensor([None, None], "float32"))
    return backend.dataset(start, steps or batches.steps_per_epoch, specs)
