"""The options and parts that the encoder block and the decoder block share."""

from typing import Any

from keras_seq2seq.errors import InputError, check_choice, check_positive
from keras_seq2seq.layers.attention import MultiHeadAttention
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.layers.dense import widened
from keras_seq2seq.layers.feed_forward import FeedForward
from keras_seq2seq.layers.normalization import NORMS, Residual
from keras_seq2seq.tensors import Shape

# For the docstrings of the public classes.
PART_ARGUMENTS = """
    activation: The name of the feed-forward network's activation.
    layer_norm_epsilon: Added to the variance in layer normalisation.
    head_dim: The width of a head. By default the heads split the input's width.
    norm: "layer", or "rms", which neither centres nor shifts.
    gated: Whether a second projection multiplies the feed-forward activation.
    use_bias: Whether the projections have biases.
    **kwargs: Arguments of `keras.layers.Layer`, such as `name`.
"""
BLOCK_ARGUMENTS = (
    """
    normalize_first: Normalise each step's input (pre-norm), not its sum (post-norm).
    dropout: The rate applied to each step's output before it is added."""
    + PART_ARGUMENTS
)


class TransformerBlock(Layer):
    """Every part of a block is made here, so a new variant of a part serves both blocks."""

    def __init__(
        self,
        num_heads: int,
        intermediate_dim: int,
        *,
        normalize_first: bool = False,
        dropout: float = 0.0,
        activation: str = "relu",
        layer_norm_epsilon: float = 1e-5,
        head_dim: int | None = None,
        norm: str = "layer",
        gated: bool = False,
        use_bias: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        check_positive(num_heads=num_heads, intermediate_dim=intermediate_dim, head_dim=head_dim)
        check_choice("norm", norm, NORMS)
        self.num_heads = num_heads
        self.norm_kind = norm
        self.use_bias = use_bias
        self.normalize_first = normalize_first
        self.dropout = dropout
        self.layer_norm_epsilon = layer_norm_epsilon
        self.head_dim = head_dim
        self._wide = normalize_first and norm == "rms"  # T5's kind, which overflows float16
        self._make_first_step()
        self.feed_forward = self._sublayer(
            FeedForward,
            intermediate_dim,
            activation,
            gated,
            use_bias,
            self._wide,
            name="feed_forward",
        )
        self.feed_forward_residual = self._residual("feed_forward_residual")

    @property
    def compute_dtype(self) -> str:
        """That of its inputs and sums. Each of its parts has its own."""
        return widened(super().compute_dtype) if self._wide else super().compute_dtype

    def _make_first_step(self) -> None:
        """The one through which a position sees the others."""
        self.self_attention = self._attention("self_attention")
        self.self_attention_residual = self._residual("self_attention_residual")

    def _build_shared_parts(self, inputs_shape: Shape) -> None:
        if len(inputs_shape) != 3 or inputs_shape[-1] is None:
            raise InputError(
                f"{type(self).__name__} takes [batch, length, features]; got shape {inputs_shape}."
            )
        self.self_attention.build(inputs_shape, inputs_shape)
        self.self_attention_residual.build(inputs_shape)
        self.feed_forward.build(inputs_shape)
        self.feed_forward_residual.build(inputs_shape)

    def _attention(self, name: str, cross: bool = False) -> MultiHeadAttention:
        return self._sublayer(
            MultiHeadAttention, self.num_heads, self.head_dim, self.use_bias, cross, name=name
        )

    def _residual(self, name: str) -> Residual:
        return self._sublayer(
            Residual,
            self.normalize_first,
            self.dropout,
            self.norm_kind,
            self.layer_norm_epsilon,
            name=name,
        )
