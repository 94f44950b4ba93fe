"""Batches as a dataset of the backend's kind, ready for `model.fit`, on one device or several."""

from collections.abc import Callable, Iterable
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import keras
from keras import ops

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.passes import derived_from
from keras_seq2seq.corpus.pairs import placed_pairs
from keras_seq2seq.data.batches import (
    BATCH_TOKENS,
    MAX_SHAPES,
    Batch,
    Batches,
    BatchOptions,
    PackedRows,
)
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.errors import InputError
from keras_seq2seq.objectives.losses import token_weights
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.tokenizer import Tokenizer

# For each dataset that a user has made, its `Epochs`, or a function that samples a stream.
ORIGINS: WeakKeyDictionary[Any, Any] = WeakKeyDictionary()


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
    learn_copying: bool = True,
    vary_case: bool = True,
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
        learn_copying: While a `Seq2Seq` fits on them, rewrite some pairs to teach it to copy
            protected spans and a glossary's terms. Batches then grow by about a fifth. It does
            nothing unless the pairs are translations.
        vary_case: Likewise, show some pairs in another letter case, or without their final stop.
            It does nothing unless the pairs are ordinary cased text.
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
    options = BatchOptions(
        batch_tokens,
        max_shapes,
        shuffle,
        seed,
        bool(pack),
        subword_sampling,
        learn_copying,
        vary_case,
    )
    limits = LengthLimits(max_source_length, max_target_length, too_long)
    encoded = EncodedPairs(placed_pairs(pairs), tokenizer, limits)
    epochs = Epochs(Batches(encoded, options), start_step)
    ORIGINS[dataset := epochs.dataset()] = epochs
    return dataset


class Epochs:
    """Passes over `batches`, which `fit` may swap for others with as many steps.

    A full pass goes on where the last one ended, unless `step` is a function that says where.
    """

    def __init__(self, batches: Batches, step: int | Callable[[], int] = 0) -> None:
        self.batches, self._step = batches, step

    def dataset(self, steps: int | None = None) -> Any:
        """A pass has that many `steps`, or else an epoch's."""
        source = [keras.KerasTensor(*spec) for spec in self.batches.pairs.sources.inputs.values()]
        target = keras.KerasTensor([None, None], "int64")
        x = PackedRows(target, target, target, target) if self.batches.packed else (*source, target)
        specs = (x, target, keras.KerasTensor([None, None], "float32"))
        steps = steps or self.batches.steps_per_epoch
        return backend.dataset(partial(self._start, steps), steps, specs)

    def _start(self, steps: int) -> Callable[[int], Batch]:
        first, served = self._step() if callable(self._step) else self._step, count(1)

        def batch(index: int) -> Batch:
            if next(served) == steps and not callable(self._step):  # `fit` asks for no more
                self._step = first + steps
            return self.batches.at(first + index)

        return batch


def origins_of(data: Any) -> list[Any]:
    """Those of the datasets that `data` is, or was derived from. It need not even be hashable."""
    found = set(map(id, derived_from(data)))
    return [origin for dataset, origin in ORIGINS.items() if id(dataset) in found]


def equal_share(
    data: Any, pad_id: int, replicas: int, total: Callable[[Tensor], Tensor]
) -> tuple[Any, Tensor]:
    """Fills up a replica's share of a batch, since Keras gives each replica's mean equal weight.

    `total` sums a tensor over the replicas. Also returns the factor by which the whole batch grows.
    """
    x, y, weights = keras.utils.unpack_x_y_sample_weight(data)
    real = ops.cast(y != pad_id, "float32")
    own = ops.stack([ops.cast(ops.shape(y)[0], "float32"), ops.sum(real)])
    all_rows, all_tokens = ops.unstack(total(own), 2)
    rows = ops.maximum(ops.ceil(all_rows / replicas), own[0])  # unless workers shuffle apart
    growth = rows * replicas / all_rows
    real_share = all_tokens / all_rows / ops.cast(ops.shape(y)[1], "float32")
    weights = growth * token_weights(real, weights, real_share)

    positions = (x.source_positions, x.target_positions) if isinstance(x, PackedRows) else ()

    def fill(tensor: Tensor) -> Tensor:
        missing = [[0, ops.cast(rows, "int32") - ops.shape(tensor)[0]]]
        ids = len(tensor.shape) == 2 and all(tensor is not each for each in (weights, *positions))
        paddings = missing + [[0, 0]] * (len(tensor.shape) - 1)
        return ops.pad(tensor, paddings, constant_values=pad_id * ids)

    return keras.tree.map_structure(fill, (x, y, weights)), growth
