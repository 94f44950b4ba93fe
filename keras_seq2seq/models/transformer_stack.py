"""What every Transformer encoder and decoder has around its blocks."""

from typing import Any

from keras_seq2seq.errors import check_positive
from keras_seq2seq.layers.dropout import Dropout
from keras_seq2seq.layers.normalization import LayerNorm
from keras_seq2seq.layers.positions import positions_class
from keras_seq2seq.layers.transformer_block import TransformerBlock
from keras_seq2seq.models.contracts import Half
from keras_seq2seq.objectives.schedule import WarmupSchedule, transformer_schedule
from keras_seq2seq.tensors import Shape, Tensor


class TransformerStack(Half):
    """Positions and dropout, then the blocks, then a last normalisation if they are pre-norm.

    Args:
        num_layers: The number of blocks.
        hidden_dim: Their width.
        num_heads: Attention heads in each.
        intermediate_dim: The width inside each feed-forward network.
        dropout: The rate on the inputs and on the output of each step of a block.
        normalize_first: Pre-norm, the default here because it learns faster at first.
        activation: The name of the feed-forward activation.
        positions: "sinusoidal" or "learned".
        max_length: The longest sequence. By default 512 if learned, and unlimited if sinusoidal.
    """

    def __init__(
        self,
        num_layers: int = 4,
        hidden_dim: int = 128,
        num_heads: int = 4,
        intermediate_dim: int = 256,
        *,
        dropout: float = 0.1,
        normalize_first: bool = True,
        activation: str = "relu",
        positions: str = "sinusoidal",
        max_length: int | None = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_dim, **kwargs)
        check_positive(num_layers=num_layers)
        self.normalize_first = normalize_first
        self.positions = self.sublayer(positions_class(positions), max_length, name="positions")
        self.max_length = self.positions.max_length
        self.dropout = self.sublayer(Dropout, dropout, name="dropout")
        self.blocks = [
            self._make_block(
                num_heads=num_heads,
                intermediate_dim=intermediate_dim,
                dropout=dropout,
                normalize_first=normalize_first,
                activation=activation,
                name=f"block_{i}",
            )
            for i in range(num_layers)
        ]
        if normalize_first:
            epsilon = self.blocks[-1].layer_norm_epsilon
            self.norm = self.sublayer(LayerNorm, epsilon=epsilon, name="norm")

    def default_schedule(self) -> WarmupSchedule:
        return transformer_schedule(self.hidden_dim, self.normalize_first)

    def _make_block(self, **options: Any) -> TransformerBlock:
        raise NotImplementedError

    def _build_stack(self, *memory_shape: Shape) -> None:
        shape = (None, None, self.hidden_dim)
        self.positions.build(shape)
        for block in self.blocks:
            block.build(shape, *memory_shape)
        if self.normalize_first:
            self.norm.build(shape)

    def _run_stack(self, inputs: Tensor, *memory: Tensor, **masks: Tensor) -> Tensor:
        x = self.dropout(self.positions(inputs))
        for block in self.blocks:
            x = block(x, *memory, **masks)
        return self._finish(x)

    def _finish(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.normalize_first else x
