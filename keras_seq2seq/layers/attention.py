"""Multi-head attention, split in two so that keys and values can be cached."""

from functools import partial
from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq2seq.errors import InputError
from keras_seq2seq.layers.base import Layer, on_cross_attention
from keras_seq2seq.layers.dense import as_rows, project, shaped_like
from keras_seq2seq.tensors import Shape, Tensor


class KeysValues(NamedTuple):
    keys: Tensor  # [batch, heads, length, head_dim]
    values: Tensor  # [batch, heads, length, head_dim]

    def extend(self, newer: "KeysValues") -> "KeysValues":
        return KeysValues(
            ops.concatenate([self.keys, newer.keys], axis=2),
            ops.concatenate([self.values, newer.values], axis=2),
        )


class MultiHeadAttention(Layer):
    """softmax(Q Kᵀ / √head_dim + bias) V, for each head.

    `cross` marks attention from the target to the source, whose weights can be recorded.
    """

    def __init__(
        self, num_heads: int, head_dim: int | None, use_bias: bool, cross: bool, **kwargs: Any
    ) -> None:
        super().__init__(autocast=False, **kwargs)  # the bias must stay float32
        self.num_heads = num_heads
        self.head_dim: Any = head_dim  # known once it is built
        self.use_bias = use_bias
        self.cross = cross

    def build(self, queries_shape: Shape, memory_shape: Shape) -> None:
        width = queries_shape[-1]
        if self.head_dim is None:
            if width % self.num_heads:
                raise InputError(
                    f"{width} features cannot be split evenly among {self.num_heads} heads. "
                    "Change num_heads, or give head_dim."
                )
            self.head_dim = width // self.num_heads
        self.inner_dim = self.num_heads * self.head_dim
        dense = partial(self._sublayer, keras.layers.Dense, use_bias=self.use_bias)
        self.query_dense = dense(self.inner_dim, name="query")
        self.key_dense = dense(self.inner_dim, name="key")
        self.value_dense = dense(self.inner_dim, name="value")
        self.output_dense = dense(width, name="output")
        self.query_dense.build(queries_shape)
        self.key_dense.build(memory_shape)
        self.value_dense.build(memory_shape)
        self.output_dense.build((None, self.inner_dim))

    def call(self, queries: Tensor, memory: Tensor, bias: Tensor = 0.0) -> Tensor:
        return self.attend(queries, self.project(memory), bias)

    def project(self, memory: Tensor) -> KeysValues:
        """Takes [batch, length, features], or [batch, features] for a single position."""
        batch = ops.shape(memory)[0] if len(memory.shape) == 3 else None
        rows = as_rows(memory)
        return KeysValues(
            self._split_heads(project(self.key_dense, rows), batch),
            self._split_heads(project(self.value_dense, rows), batch),
        )

    def empty_cache(self, batch: Tensor) -> KeysValues:
        nothing = ops.zeros((batch, self.num_heads, 0, self.head_dim), self.compute_dtype)
        return KeysValues(nothing, nothing)

    def attend(self, queries: Tensor, memory: KeysValues, bias: Tensor = 0.0) -> Tensor:
        """Takes queries as [batch, length, features] or as [batch * beams, features].

        In the second form a source's beams take the place of positions, so they all read one
        copy of its keys and values.
        """
        single = len(queries.shape) == 2 and not self.cross
        batch = None if single else ops.shape(memory.keys)[0]
        heads = self._split_heads(self._queries(as_rows(queries)), batch)
        mixed = self._mix(heads, memory, bias)
        mixed = mixed if single else ops.transpose(mixed, (0, 2, 1, 3))
        rows = project(self.output_dense, ops.reshape(mixed, (-1, self.inner_dim)))
        return shaped_like(rows, queries)

    def among_rows(self, rows: Tensor, layout: Any, bias: Tensor) -> Tensor:
        """Self-attention on [rows, features]. `layout` knows each row's sequence and position."""
        keys, values = (project(dense, rows) for dense in (self.key_dense, self.value_dense))
        memory = KeysValues(layout.split_heads(keys), layout.split_heads(values))
        mixed = self._mix(layout.split_heads(self._queries(rows)), memory, bias)
        return project(self.output_dense, layout.join_heads(mixed))

    def _queries(self, rows: Tensor) -> Tensor:
        return project(self.query_dense, rows) * self.head_dim**-0.5

    def _mix(self, queries: Tensor, memory: KeysValues, bias: Tensor) -> Tensor:
        """For each query, the mean of the values, weighted by how their keys match it."""
        scores = ops.matmul(queries, ops.transpose(memory.keys, (0, 1, 3, 2)))
        weights = ops.softmax(ops.cast(scores, "float32") + bias)
        if self.cross:
            on_cross_attention(weights)
        return ops.matmul(ops.cast(weights, self.compute_dtype), memory.values)

    def _split_heads(self, x: Tensor, batch: Tensor | None) -> Tensor:
        """With no `batch`, each row is a sequence of one position, and nothing has to move."""
        if batch is None:
            return ops.reshape(x, (-1, self.num_heads, 1, self.head_dim))
        x = ops.reshape(x, (batch, -1, self.num_heads, self.head_dim))
        return ops.transpose(x, (0, 2, 1, 3))
