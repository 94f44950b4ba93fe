"""A decoder whose whole output comes from one pass, trained by glancing (Qian et al., 2021)."""

from typing import Any, Self

import keras
from keras import ops

from keras_seq2seq.docstrings import filled
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.layers.base import Layer, register
from keras_seq2seq.layers.transformer_decoder_block import TransformerDecoderBlock
from keras_seq2seq.models.contracts import Decoder, TargetTokens
from keras_seq2seq.models.transformer_stack import STACK_ARGUMENTS, TransformerStack
from keras_seq2seq.objectives.ctc import align, blank_padding
from keras_seq2seq.tensors import Shape, Tensor


@register
@filled(more=STACK_ARGUMENTS)
class ParallelDecoder(TransformerStack, Decoder):
    """Gives the whole output in one pass, by the recipe of Gu and Kong (2021).

    It is a Transformer decoder without the causal mask, over an upsampled source, and is trained
    with CTC. So a model's logits are [batch, upsampling * source length, vocabulary].

    >>> import numpy as np
    >>> import keras_seq2seq as ks
    >>> decoder = ks.ParallelDecoder(1, 16, upsampling=3)
    >>> model = ks.Seq2Seq(ks.TransformerEncoder(1, 16), decoder, vocab_size=10)
    >>> tuple(model((np.array([[5, 6, 7, 2]]), np.array([[8, 2]]))).shape)
    (1, 12, 10)

    Args:
        num_layers: The number of blocks.
        hidden_dim: Their width, and that of the embeddings.
        num_heads: Attention heads in each.
        intermediate_dim: The width inside each feed-forward network.
        upsampling: Frames for each source position. A target needs one for each of its tokens,
            and one more between equal neighbours.
        glancing: In training, this share of the number of wrong frames is shown its right token.
        {more}
    """

    def __init__(
        self,
        num_layers: int = 4,
        hidden_dim: int = 128,
        num_heads: int = 4,
        intermediate_dim: int = 256,
        *,
        upsampling: int = 2,
        glancing: float = 0.5,
        positions: str = "local",
        **kwargs: Any,
    ) -> None:
        super().__init__(
            num_layers, hidden_dim, num_heads, intermediate_dim, positions=positions, **kwargs
        )
        check_positive(upsampling=upsampling)
        if not 0 <= glancing <= 1:
            raise InputError(f"glancing must be from 0 to 1; got {glancing!r}.")
        self.upsampling = upsampling
        self.glancing = glancing
        self.upsample = self._sublayer(keras.layers.Dense, upsampling * hidden_dim, name="upsample")

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """Older files name no positions if they have the default of their time."""
        return super().from_config({"positions": "sinusoidal"} | config)

    def _make_block(self, **options: Any) -> TransformerDecoderBlock:
        return self._sublayer(TransformerDecoderBlock, causal=False, **options)

    def build(self, inputs_shape: Shape, memory_shape: Shape) -> None:
        self._build_stack(memory_shape)
        self.upsample.build(memory_shape)

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
        inputs_mask: Tensor = None,
    ) -> Tensor:
        return self._run_stack(inputs, memory, inputs_mask=inputs_mask, memory_mask=memory_mask)

    def compute_output_shape(self, inputs_shape: Shape, memory_shape: Shape) -> Shape:
        return inputs_shape


def upsampled(
    decoder: ParallelDecoder, memory: Tensor, memory_mask: Tensor
) -> tuple[Tensor, Tensor]:
    """The decoder's inputs, [batch, upsampling * source, hidden_dim], and their mask."""
    batch = ops.shape(memory)[0]
    mask = ops.reshape(ops.stack([memory_mask] * decoder.upsampling, axis=2), (batch, -1))
    return ops.reshape(decoder.upsample(memory), (batch, -1, decoder.hidden_dim)), mask


class Glancing(Layer):
    """Returns the logits of each frame. Outside training it does not read the target.

    In training a first pass finds how many frames are wrong. The worse it is, the more frames get
    their right token as input for the second pass, which is the one that learns.
    """

    def __init__(self, decoder: ParallelDecoder, tokens: TargetTokens, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.decoder = decoder
        self.embed, self.project, self.blank_id = tokens.embed, tokens.project, tokens.ids.pad
        self.seed_generator = keras.random.SeedGenerator()

    def build(self, target_shape: Shape, memory_shape: Shape) -> None:
        frames_shape = (None, None, self.decoder.hidden_dim)
        if not self.decoder.built:
            self.decoder.build(frames_shape, memory_shape)
        if not self.project.built:
            self.project.build(frames_shape)

    def call(
        self, target: Tensor, memory: Tensor, memory_mask: Tensor, training: bool | None = None
    ) -> Tensor:
        frames, mask = upsampled(self.decoder, memory, memory_mask)

        def run(frames: Tensor, training: bool | None) -> Tensor:
            features = self.decoder(
                frames, memory, memory_mask, inputs_mask=mask, training=training
            )
            return blank_padding(self.project(features), mask, self.blank_id)

        if training and self.decoder.glancing:
            right, shown = self._glance(ops.stop_gradient(run(frames, False)), target, mask)
            frames = ops.where(shown[:, :, None], self.embed(right), frames)
        return run(frames, training)

    def _glance(self, logits: Tensor, target: Tensor, mask: Tensor) -> tuple[Tensor, Tensor]:
        """Returns each frame's token on the likeliest right path, and which frames to show it."""
        states, _, through, fits = align(logits, target, self.blank_id, best_only=True)
        right = ops.take_along_axis(states, ops.argmax(through, axis=2), axis=1)
        wrong = mask & fits[:, None] & (ops.argmax(logits, axis=2) != right)
        mistakes, frames = (
            ops.sum(ops.cast(x, "float32"), 1, keepdims=True) for x in (wrong, mask)
        )
        draws = keras.random.uniform(ops.shape(mask), dtype="float32", seed=self.seed_generator)
        return right, draws * frames < self.decoder.glancing * mistakes

    def compute_mask(self, inputs: Tensor, previous_mask: Tensor | None) -> None:
        return None

    def compute_output_spec(
        self, target: Tensor, memory: Tensor, memory_mask: Tensor, training: bool | None = None
    ) -> Tensor:
        shape = self.project.compute_output_shape((None, None, self.decoder.hidden_dim))
        return keras.KerasTensor(shape, "float32")
