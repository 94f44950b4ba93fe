"""Learning, while the model trains, how long an output can be for a source of a given length."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.data.batches import PackedRows
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.layers.masks import pair_numbers
from keras_seq2seq.runtime.manifest import LengthRule
from keras_seq2seq.runtime.options import MAX_LENGTH
from keras_seq2seq.tensors import Tensor

# Bin i counts the lengths up to _EDGES[i]: one length a bin at first, then steps of about 15%.
_EDGES = np.r_[np.arange(1, 16), np.geomspace(16, MAX_LENGTH, 41).round()].astype("int32")
_UNTRAINED = LengthRule(ratio=2.0, margin=10)
_PRETRAINED = LengthRule(ratio=2.0, margin=64)  # a short prompt may ask for a long answer
_HEADROOM = 1.2
_SPARE_TOKENS = 3
_COVERED = 0.9999  # the rest are likely misaligned pairs, and a loose limit slows beam search


class LengthStatistics(Layer):
    """Counts training pairs by (source length, target length).

    Counts add up in any order and across devices, and they are saved with the weights.
    """

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(dtype="float32", **kwargs)
        self.counts = keras.Variable(
            "zeros",
            shape=(len(_EDGES), len(_EDGES)),
            dtype="float32",
            trainable=False,
            synchronization="on_read",  # each device counts its own pairs, as for a metric
            aggregation="sum",
            autocast=False,
            name="counts",
        )
        self.built = True

    def observe(self, source_lengths: Tensor, target_lengths: Tensor) -> None:
        sources, targets = _one_hot_bins(source_lengths), _one_hot_bins(target_lengths)
        self.counts.assign_add(ops.matmul(ops.transpose(sources), targets))

    def longest_source(self) -> int:
        """Rounded up to its bin's edge. It is 0 before any training."""
        return int(_EDGES[ops.convert_to_numpy(self.counts).any(axis=1)].max(initial=0))

    def rule(self, pretrained: bool = False) -> LengthRule:
        """The mean ratio with some headroom, and the margin that then covers the pairs seen."""
        counts = ops.convert_to_numpy(self.counts).astype("float64")
        if not counts.any():
            return _PRETRAINED if pretrained else _UNTRAINED
        ratio = _HEADROOM * (counts.sum(axis=0) @ _EDGES) / (counts.sum(axis=1) @ _EDGES)
        shortest_source = np.r_[1, _EDGES[:-1] + 1]
        excess = (_EDGES[None, :] - ratio * shortest_source[:, None]).ravel()
        order = np.argsort(excess)
        covering = np.searchsorted(counts.ravel()[order].cumsum(), _COVERED * counts.sum())
        margin = max(0, int(np.ceil(excess[order[covering]]))) + _SPARE_TOKENS
        return LengthRule(round(float(ratio), 3), margin)


def packed_lengths(rows: PackedRows, pad_id: int) -> tuple[Tensor, Tensor]:
    """The source and target length of each pair, among zeros."""
    numbers = ops.arange(ops.shape(rows.target_ids)[1], dtype="int32") + 1

    def count(ids: Tensor, positions: Tensor) -> Tensor:
        owners = ops.where(ops.equal(ids, pad_id), 0, pair_numbers(positions))
        owned = ops.cast(ops.equal(owners[:, None, :], numbers[:, None]), "int32")
        return ops.reshape(ops.sum(owned, axis=2), (-1,))

    return (
        count(rows.source_ids, rows.source_positions),
        count(rows.target_ids, rows.target_positions),
    )


def _one_hot_bins(lengths: Tensor) -> Tensor:
    """A length of 0, a row of padding, falls in no bin."""
    lengths = ops.minimum(ops.cast(lengths, "int32"), MAX_LENGTH)[:, None]
    below = np.r_[0, _EDGES[:-1]].astype("int32")
    return ops.cast(ops.greater(lengths, below) & ops.less_equal(lengths, _EDGES), "float32")
