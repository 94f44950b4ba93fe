"""What every Transformer encoder and decoder has around its blocks."""

from functools import partial
from typing import Any

from keras import ops

from keras_seq2seq.errors import check_choice, check_positive
from keras_seq2seq.layers.dropout import Dropout
from keras_seq2seq.layers.masks import same_pair
from keras_seq2seq.layers.normalization import NORMS
from keras_seq2seq.layers.positions import (
    POSITIONS,
    LocalPositions,
    Positions,
    RelativePositions,
)
from keras_seq2seq.layers.transformer_block import PART_ARGUMENTS, TransformerBlock
from keras_seq2seq.models.contracts import Stack
from keras_seq2seq.objectives.optimizers import WarmupSchedule, transformer_schedule
from keras_seq2seq.tensors import Shape, Tensor

STACK_ARGUMENTS = (
    """
    dropout: The rate on the inputs and on the output of each step of a block.
    normalize_first: Pre-norm, the default here because it learns faster at first.
    positions: "local" adds to sinusoids a bias towards a token's neighbours, and learns fastest.
        Or "sinusoidal", "sinusoidal_split", "sinusoidal_fairseq", "learned" or "relative".
    max_length: The longest sequence. By default 512 if learned, and otherwise unlimited.
    relative_buckets: With relative positions, how many distances are told apart.
    relative_max_distance: With those, the distance beyond which all are alike.
    normalize_inputs: Normalise the sum of embeddings and positions, as BART does."""
    + PART_ARGUMENTS
)


class TransformerStack(Stack):
    """Positions and dropout, then the blocks, then a last normalisation if they are pre-norm."""

    _causal = False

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
        positions: str = "local",
        max_length: int | None = None,
        relative_buckets: int = 32,
        relative_max_distance: int = 128,
        normalize_inputs: bool = False,
        layer_norm_epsilon: float = 1e-5,
        head_dim: int | None = None,
        norm: str = "layer",
        gated: bool = False,
        use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(hidden_dim, **kwargs)
        check_positive(num_layers=num_layers)
        self.num_layers = num_layers
        self.normalize_first = normalize_first
        kinds = {**POSITIONS, "local": LocalPositions, "relative": RelativePositions}
        check_choice("positions", positions, kinds)
        sizes = {
            "local": (num_heads, self._causal),
            "relative": (num_heads, relative_buckets, relative_max_distance, self._causal),
        }.get(positions, ())
        self.positions: Positions = self._sublayer(
            kinds[positions], max_length, *sizes, name="positions"
        )
        self.max_length = self.positions.max_length
        self.dropout = self._sublayer(Dropout, dropout, name="dropout")
        self.blocks = [
            self._make_block(
                num_heads=num_heads,
                intermediate_dim=intermediate_dim,
                dropout=dropout,
                normalize_first=normalize_first,
                activation=activation,
                layer_norm_epsilon=layer_norm_epsilon,
                head_dim=head_dim,
                norm=norm,
                gated=gated,
                use_bias=use_bias,
                name=f"block_{i}",
            )
            for i in range(num_layers)
        ]
        make_norm = partial(self._sublayer, NORMS[norm], epsilon=layer_norm_epsilon)
        self.input_norm = make_norm(name="input_norm") if normalize_inputs else None
        self.norm = make_norm(name="norm") if normalize_first else None

    def default_schedule(self) -> WarmupSchedule:
        return transformer_schedule(self.hidden_dim, self.normalize_first)

    def _make_block(self, **options: Any) -> TransformerBlock:
        raise NotImplementedError

    def _build_stack(self, *memory_shape: Shape) -> None:
        shape = (None, None, self.hidden_dim)
        self.positions.build(shape)
        for block in self.blocks:
            block.build(shape, *memory_shape)
        for norm in filter(None, (self.input_norm, self.norm)):
            norm.build(shape)

    def _run_stack(
        self, inputs: Tensor, *memory: Tensor, positions: Tensor | None = None, **masks: Tensor
    ) -> Tensor:
        if positions is None:
            x = self.positions(inputs)
        else:
            x = self.positions.packed(inputs, positions)
            masks["attention_mask"] = same_pair(positions, positions)
        x = self.dropout(self._begin(x))
        length = ops.shape(x)[1]
        bias = self.positions.score_bias(ops.arange(length, dtype="int32"), length)
        for block in self.blocks:
            x = block(x, *memory, **masks, position_bias=bias)
        return self._finish(x)

    def _begin(self, x: Tensor) -> Tensor:
        return self.input_norm(x) if self.input_norm else x

    def _finish(self, x: Tensor) -> Tensor:
        return self.norm(x) if self.norm else x
