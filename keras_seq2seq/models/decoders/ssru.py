"""The decoder of fast translation models, which has no cache that grows."""

from typing import Any

from keras import ops

from keras_seq2seq.docstrings import filled
from keras_seq2seq.errors import check_choice
from keras_seq2seq.layers.base import register
from keras_seq2seq.layers.masks import attention_bias, same_pair
from keras_seq2seq.layers.positions import POSITIONS
from keras_seq2seq.layers.ssru import SSRUBlock
from keras_seq2seq.models.contracts import Decoder
from keras_seq2seq.models.transformer_stack import STACK_ARGUMENTS, TransformerStack
from keras_seq2seq.search.contract import DecoderState
from keras_seq2seq.tensors import Shape, Tensor


@register
@filled(more=STACK_ARGUMENTS)
class SSRUDecoder(TransformerStack, Decoder):
    """A Transformer decoder with a recurrent unit in the place of self-attention.

    The unit is the SSRU of Kim et al. (2019). A hypothesis's state is one vector for each layer,
    so every step of a search costs the same. With no self-attention to bias, `positions` can be
    neither "local" nor "relative".

    >>> import keras
    >>> import keras_seq2seq as ks
    >>> decoder = ks.SSRUDecoder(num_layers=2, hidden_dim=64)
    >>> decoder(keras.Input((None, 64)), keras.Input((None, 32))).shape
    (None, None, 64)

    Args:
        num_layers: The number of blocks.
        hidden_dim: Their width, and that of the embeddings.
        num_heads: Heads in each block's attention to the source.
        intermediate_dim: The width inside each feed-forward network.
        {more}
    """

    def __init__(
        self,
        num_layers: int = 2,
        hidden_dim: int = 128,
        num_heads: int = 4,
        intermediate_dim: int = 256,
        *,
        positions: str = "sinusoidal",
        **kwargs: Any,
    ) -> None:
        check_choice("positions", positions, POSITIONS)
        super().__init__(
            num_layers, hidden_dim, num_heads, intermediate_dim, positions=positions, **kwargs
        )

    def _make_block(self, **options: Any) -> SSRUBlock:
        return self._sublayer(SSRUBlock, **options)

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        self._build_stack(memory_shape)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
        positions: Tensor | None = None,
        memory_positions: Tensor | None = None,
    ) -> Tensor:
        if positions is None:
            x, own_source = self.positions(inputs), None
            positions = ops.arange(ops.shape(inputs)[1], dtype="int32")[None]
        else:
            x = self.positions.packed(inputs, positions)
            own_source = same_pair(positions, memory_positions)
        x = self.dropout(self._begin(x))
        for block in self.blocks:
            x = block(
                x, memory, positions, memory_mask=memory_mask, cross_attention_mask=own_source
            )
        return self._finish(x)

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> DecoderState:
        cells = [ops.zeros((ops.shape(memory)[0], self.hidden_dim), "float32") for _ in self.blocks]
        memories = [block.cross_attention.project(memory) for block in self.blocks]
        return DecoderState(cells, per_source=(memories, attention_bias(memory_mask)))

    def step(self, inputs: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        memories, memory_bias = state.per_source
        x, cells = self._begin(self.positions.step(inputs, position)), []
        for block, cell, memory in zip(self.blocks, state.per_hypothesis, memories, strict=True):
            x, cell = block.step(x, cell, memory, memory_bias)
            cells.append(cell)
        return self._finish(x), cells

    def compute_output_shape(self, inputs_shape: Shape, memory_shape: Shape) -> Shape:
        return inputs_shape
