"""Keeping out of float16 what can pass its largest number, 65,504.

In T5's kind of block nothing bounds the sum that runs from step to step, nor what the feed-forward
network adds to it. Flan-T5's is over 140,000 on an ordinary sentence.
"""

from typing import Any

import keras


def widened(dtype: str) -> str:
    """bfloat16 has the range of float32, so it stays."""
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
