"""Applying a block's `Dense` layers, to a matrix with a row for each position."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.backend.keras_layers import frozen_kernel
from keras_seq2seq.tensors import Tensor


def as_rows(x: Tensor) -> Tensor:
    """Else each `Dense` would flatten a batch and fold it again, in some twenty operations."""
    return x if len(x.shape) == 2 else ops.reshape(x, (-1, x.shape[-1]))


def shaped_like(rows: Tensor, x: Tensor) -> Tensor:
    """Undoes `as_rows(x)`."""
    return rows if len(x.shape) == 2 else ops.reshape(rows, ops.shape(x))


def project(dense: keras.layers.Dense, rows: Tensor) -> Tensor:
    """With LoRA it computes x W + (x A) B.

    Keras's x (W + A B) needs the gradient of the whole matrix, and so saves no time in training.
    """
    if not dense.lora_enabled or dense.quantization_mode:
        return dense(rows)
    weights = frozen_kernel(dense), dense.lora_kernel_a, dense.lora_kernel_b
    x, kernel, first, second = (ops.cast(each, dense.compute_dtype) for each in (rows, *weights))
    # As (Aᵀ xᵀ)ᵀ, since the product that then gives A's gradient is four times as fast on a CPU.
    low_rank = ops.transpose(ops.matmul(ops.transpose(first), ops.transpose(x)))
    low_rank = low_rank * (dense.lora_alpha / dense.lora_rank)
    y = ops.matmul(x, kernel) + ops.matmul(low_rank, second)
    return dense.activation(ops.add(y, ops.cast(dense.bias, y.dtype)) if dense.use_bias else y)


def widened(dtype: str) -> str:
    """In T5's kind of block nothing bounds the sum that runs from step to step. Flan-T5's passes
    140,000, and float16 ends at 65,504. bfloat16 has the range of float32, so it stays.
    """
    return "float32" if dtype == "float16" else dtype


class WideDense(keras.layers.Dense):
    """Computes in float32 where its policy says float16."""

    @property
    def compute_dtype(self) -> str:
        return widened(super().compute_dtype)

    def quantize(
        self, mode: str | None = None, type_check: bool = True, config: Any = None
    ) -> None:
        """Keras would pass over a subclass."""
        super().quantize(mode, type_check=False, config=config)
