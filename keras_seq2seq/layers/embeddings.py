"""From token ids to features, and from features back to a logit for each token."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import keras
from keras import ops

from keras_seq2seq.errors import check_choice, check_positive
from keras_seq2seq.layers.base import Layer, register
from keras_seq2seq.layers.masks import LengthMask
from keras_seq2seq.layers.positions import POSITIONS
from keras_seq2seq.tensors import Shape, Tensor

_transposed: ContextVar[tuple[tuple[Any, Tensor], ...]] = ContextVar("tables", default=())


class TokenEmbedding(Layer):
    """Looks ids up and scales by √hidden_dim, so that one table can also be the output layer."""

    def __init__(
        self, vocab_size: int, hidden_dim: int, scaled: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)
        self.scaled = scaled
        check_positive(vocab_size=vocab_size, hidden_dim=hidden_dim)
        self.vocab_size = vocab_size
        self.hidden_dim = hidden_dim
        self.table = self.add_weight(
            shape=(vocab_size, hidden_dim),
            initializer=keras.initializers.RandomNormal(stddev=hidden_dim**-0.5),
            name="table",
        )
        self.built = True

    def call(self, ids: Tensor) -> Tensor:
        if (columns := self.columns()) is None:
            rows = ops.take(self.table, ops.cast(ids, "int32"), axis=0)
        else:
            rows = ops.moveaxis(ops.take(columns, ops.cast(ids, "int32"), axis=1), 0, -1)
        return ops.cast(rows * self.hidden_dim**0.5 if self.scaled else rows, self.compute_dtype)

    @contextmanager
    def reading(self, columns: Tensor) -> Iterator[None]:
        """Within it, `columns` stand for the table, whose transpose they are.

        TensorFlow multiplies a few rows by them ten times as fast as by the transposed table.
        """
        token = _transposed.set((*_transposed.get(), (self, columns)))
        try:
            yield
        finally:
            _transposed.reset(token)

    def columns(self) -> Tensor | None:
        return next((columns for owner, columns in _transposed.get() if owner is self), None)

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return (*ids_shape, self.hidden_dim)


class TiedProjection(Layer):
    """An output layer whose matrix is an embedding's table."""

    def __init__(
        self, embedding: TokenEmbedding, scale: float, use_bias: bool, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.embedding = embedding
        self.scale = scale
        self.bias = None
        if use_bias:
            self.bias = self.add_weight(
                shape=(embedding.vocab_size,), initializer="zeros", name="bias"
            )
        self.built = True

    def call(self, features: Tensor) -> Tensor:
        if (columns := self.embedding.columns()) is None:
            columns = ops.transpose(ops.cast(self.embedding.table, features.dtype))
        if self.scale != 1:  # LiteRT's converter would move a scalar into a copy of the table
            features = features * ops.full(features.shape[-1:], self.scale, features.dtype)
        logits = ops.matmul(features, ops.cast(columns, features.dtype))
        return logits if self.bias is None else logits + self.bias

    def compute_output_shape(self, features_shape: Shape) -> Shape:
        return (*features_shape[:-1], self.embedding.vocab_size)


@register
class TokenAndPositionEmbedding(Layer):
    """Turns [batch, length] ids into [batch, length, hidden_dim] features with a Keras mask.

    >>> import keras
    >>> import keras_seq2seq as ks
    >>> ks.TokenAndPositionEmbedding(vocab_size=1000, hidden_dim=64)(keras.Input((None,))).shape
    (None, None, 64)

    Args:
        vocab_size: The number of ids.
        hidden_dim: The number of features.
        positions: "sinusoidal" or "learned".
        max_length: The longest sequence. By default 512 if learned, and unlimited if sinusoidal.
        pad_id: The id that is masked, or None for no mask.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name`.
    """

    def __init__(
        self,
        vocab_size: int,
        hidden_dim: int,
        *,
        positions: str = "sinusoidal",
        max_length: int | None = None,
        pad_id: int | None = 0,
        **kwargs: Any,
    ) -> None:
        kwargs["autocast"] = False  # ids that arrive as floats must not be rounded to 16 bits
        super().__init__(**kwargs)
        self.pad_id = pad_id
        self.tokens = self._sublayer(TokenEmbedding, vocab_size, hidden_dim, name="tokens")
        check_choice("positions", positions, POSITIONS)
        self.positions = self._sublayer(POSITIONS[positions], max_length, name="positions")

    def build(self, ids_shape: Shape) -> None:
        self.positions.build(self.compute_output_shape(ids_shape))

    def call(self, ids: Tensor) -> Tensor:
        return self.positions(self.tokens(ids))

    def compute_mask(self, ids: Tensor, previous_mask: Tensor | None = None) -> Tensor | None:
        return None if self.pad_id is None else ops.not_equal(ids, self.pad_id)

    def compute_output_shape(self, ids_shape: Shape) -> Shape:
        return self.tokens.compute_output_shape(ids_shape)


class VectorEmbedding(Layer):
    """Projects [batch, length, features] to the encoder's width, ignoring padded positions."""

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.dense = self._sublayer(keras.layers.Dense, hidden_dim, name="dense")

    def build(self, vectors_shape: Shape) -> None:
        self.dense.build(vectors_shape)

    def call(self, vectors: Tensor, lengths: Tensor) -> Tensor:
        mask = LengthMask().call(vectors, lengths)
        # Padding may hold anything, and no later mask could undo a NaN.
        return self.dense(ops.where(mask[:, :, None], vectors, ops.zeros_like(vectors)))

    def compute_output_shape(self, vectors_shape: Shape, lengths_shape: Shape) -> Shape:
        return self.dense.compute_output_shape(vectors_shape)


class ShiftRight(Layer):
    """Teacher forcing: [a, b, end, pad] becomes [start, a, b, end].

    The mask is that of the *unshifted* ids, so it holds even where padding and start are one id.
    """

    def __init__(self, start_id: int, pad_id: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.start_id = start_id
        self.pad_id = pad_id

    def call(self, ids: Tensor, positions: Tensor | None = None) -> Tensor:
        """With the `positions` of a packed row, each of its targets gets a start."""
        start = ops.full_like(ids[:, :1], self.start_id)
        shifted = ops.concatenate([start, ids[:, :-1]], axis=1)
        return shifted if positions is None else ops.where(ops.equal(positions, 0), start, shifted)

    def compute_mask(self, ids: Tensor, previous_mask: Tensor | None = None) -> Tensor:
        return ops.not_equal(ids, self.pad_id)

    def compute_output_spec(self, ids: Tensor) -> Tensor:
        return keras.KerasTensor(ids.shape, ids.dtype)
