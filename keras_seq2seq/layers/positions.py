"""Layers that tell each feature vector where in its sequence it stands."""

from typing import Any

import keras
import numpy as np
from keras import ops

from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.tensors import Shape, Tensor

LOCALITY = "locality"  # the name of the weight of `LocalPositions`


class Positions(Layer):
    """Adds a vector for each position. `max_length` is None where there is no last position."""

    def __init__(self, max_length: int | None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive(max_length=max_length)
        self.max_length = max_length

    def call(self, inputs: Tensor) -> Tensor:
        """[batch, length, features]"""
        length = inputs.shape[1]
        if None not in (length, self.max_length) and length > self.max_length:
            raise InputError(
                f"A sequence of {length} positions is longer than max_length={self.max_length}."
            )
        return inputs + ops.cast(self._rows(0, ops.shape(inputs)[1]), inputs.dtype)

    def packed(self, inputs: Tensor, positions: Tensor) -> Tensor:
        """[batch, length, features], each at its own one of the [batch, length] positions."""
        count = ops.shape(inputs)[1]
        if self.max_length:  # JAX must know the count while it traces
            count = (min if isinstance(count, int) else ops.minimum)(count, self.max_length)
        rows = self._rows(0, count)
        return inputs + ops.cast(ops.take(rows, positions, axis=0), inputs.dtype)

    def step(self, inputs: Tensor, position: Tensor) -> Tensor:
        """[hypotheses, features], all at one position."""
        return inputs + ops.cast(self._rows(position, 1), inputs.dtype)

    def score_bias(self, queries: Tensor, length: Tensor) -> Tensor | None:
        """[heads, queries, length], for self-attention from the positions in `queries`."""
        return None

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        raise NotImplementedError


class SinusoidalPositions(Positions):
    """Features 2i and 2i + 1 of position p get sin and cos of p / 10000^(2i / width)."""

    def build(self, inputs_shape: Shape) -> None:
        features = np.arange(inputs_shape[-1])
        self._rates = (10_000.0 ** (-(features // 2 * 2) / len(features))).astype("float32")
        self._phases = (features % 2 * np.pi / 2).astype("float32")  # cos x = sin(x + π/2)

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        positions = ops.cast(start + ops.arange(count, dtype="int32"), "float32")
        return ops.sin(ops.add(ops.multiply(positions[:, None], self._rates), self._phases))


class SplitSinusoidalPositions(SinusoidalPositions):
    """The same features, with all sines first and then all cosines, as in Marian."""

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        order = np.argsort(np.arange(inputs_shape[-1]) % 2, kind="stable")
        self._rates, self._phases = self._rates[order], self._phases[order]


class FairseqSinusoidalPositions(SinusoidalPositions):
    """As in M2M100 and NLLB: the slowest rate is exactly 1 / 10000, and positions count from 2."""

    def build(self, inputs_shape: Shape) -> None:
        half, odd = divmod(inputs_shape[-1], 2)
        rates = np.geomspace(1, 1 / 10_000, half)
        self._rates = np.pad(np.tile(rates, 2), (0, odd)).astype("float32")
        self._phases = np.pad(np.repeat([0, np.pi / 2], half), (0, odd)).astype("float32")

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        return super()._rows(start + 2, count)


class LocalPositions(SinusoidalPositions):
    """Sinusoids, and a fixed bias with which three heads in four attend to a token's neighbours.

    A head's bias falls in a line with the distance from its centre, as in ALiBi, down to a floor.
    From sinusoids alone, a model takes thousands of steps to learn which tokens are next to which.
    """

    # For every four heads, a slope and a centre, which is an offset from the query to a key.
    _HEADS = ((0.0, 0), (0.4, 0), (1.5, -1), (1.5, 1))
    _CAUSAL_HEADS = ((0.0, 0), (0.25, -1), (0.7, -1), (2.0, -1))
    _FLOOR = -12.0  # far lower, and attention's weights would be denormal numbers, which are slow

    def __init__(self, max_length: int | None, num_heads: int, causal: bool, **kwargs: Any) -> None:
        super().__init__(max_length, **kwargs)
        self._heads = np.resize(self._CAUSAL_HEADS if causal else self._HEADS, (num_heads, 2))

    def build(self, inputs_shape: Shape) -> None:
        super().build(inputs_shape)
        self.locality = self.add_weight(
            shape=self._heads.shape,
            initializer=lambda shape, dtype: self._heads.astype(dtype),
            dtype="float32",
            trainable=False,
            autocast=False,
            name=LOCALITY,
        )

    def load_own_variables(self, store: Any) -> None:
        """Weights that were learnt with sinusoids alone get no bias."""
        if len(store.keys()):
            super().load_own_variables(store)
        else:
            self.drop_bias()

    def drop_bias(self) -> None:
        self.locality.assign(np.zeros(self.locality.shape))

    def score_bias(self, queries: Tensor, length: Tensor) -> Tensor:
        slopes, centres = ops.split(ops.expand_dims(self.locality, 2), 2, axis=1)
        distances = ops.abs(ops.cast(_offsets(queries, length), "float32") - centres)
        slopes = ops.maximum(slopes, 1e-20)  # LiteRT's converter folds `x * 0` to a wrong shape
        return ops.maximum(-slopes * distances, self._FLOOR)


class LearnedPositions(Positions):
    def __init__(self, max_length: int | None, **kwargs: Any) -> None:
        super().__init__(512 if max_length is None else max_length, **kwargs)

    def build(self, inputs_shape: Shape) -> None:
        self.table = self.add_weight(
            shape=(self.max_length, inputs_shape[-1]),
            initializer=keras.initializers.RandomNormal(stddev=0.5),
            name="table",
        )

    def _rows(self, start: Tensor, count: Tensor) -> Tensor:
        # Past the table's end a slice fails, where a gather on a GPU would return zeros.
        table = ops.convert_to_tensor(self.table)
        return ops.slice(table, (start, 0), (count, table.shape[1]))


class RelativePositions(Positions):
    """Adds nothing to the features. Each head learns a bias for each range of distances (T5).

    Half of the buckets hold one distance each. The rest grow geometrically up to `max_distance`.
    Unless it is `causal`, looking ahead and looking back each get half of all that.
    """

    def __init__(
        self,
        max_length: int | None,
        num_heads: int,
        buckets: int,
        max_distance: int,
        causal: bool,
        **kwargs: Any,
    ) -> None:
        super().__init__(max_length, **kwargs)
        self.max_distance = max_distance
        self._table_shape = buckets, num_heads
        offsets = np.arange(-max_distance, max_distance + 1)  # from the query to the key
        distances = np.maximum(-offsets, 0) if causal else np.abs(offsets)
        each_way = buckets if causal else buckets // 2
        exact = each_way // 2
        growth = np.log(np.maximum(distances, 1) / exact) / np.log(max_distance / exact)
        wide = np.minimum(exact + (growth * (each_way - exact) + 1e-9).astype(int), each_way - 1)
        ahead = (offsets > 0) * (buckets - each_way)
        self._buckets = (np.where(distances < exact, distances, wide) + ahead).astype("int32")

    def build(self, inputs_shape: Shape) -> None:
        self.table = self.add_weight(
            shape=self._table_shape, initializer="zeros", autocast=False, name="table"
        )

    def call(self, inputs: Tensor) -> Tensor:
        return inputs

    def packed(self, inputs: Tensor, positions: Tensor) -> Tensor:
        return inputs

    def step(self, inputs: Tensor, position: Tensor) -> Tensor:
        return inputs

    def score_bias(self, queries: Tensor, length: Tensor) -> Tensor:
        offsets = _offsets(queries, length)
        places = ops.minimum(ops.maximum(offsets + self.max_distance, 0), 2 * self.max_distance)
        by_offset = ops.transpose(ops.take(self.table, self._buckets, axis=0))
        return ops.take(by_offset, places, axis=1)


def _offsets(queries: Tensor, length: Tensor) -> Tensor:
    """[queries, length], from each query to each key."""
    return ops.arange(length, dtype="int32")[None, :] - queries[:, None]


POSITIONS: dict[str, type[Positions]] = {
    "sinusoidal": SinusoidalPositions,
    "sinusoidal_split": SplitSinusoidalPositions,
    "sinusoidal_fairseq": FairseqSinusoidalPositions,
    "learned": LearnedPositions,
}
