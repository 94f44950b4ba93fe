"""What `Seq2Seq` asks of an encoder and of a decoder."""

from typing import Any, NamedTuple

import keras
from keras import ops

from keras_seq2seq.errors import check_positive
from keras_seq2seq.layers.base import Layer
from keras_seq2seq.objectives.optimizers import WarmupSchedule
from keras_seq2seq.search.contract import DecoderState, SpecialIds
from keras_seq2seq.tensors import Tensor


class TargetTokens(NamedTuple):
    """The layers between ids and features, which the model owns so that it can tie them."""

    embed: keras.layers.Layer
    project: keras.layers.Layer
    ids: SpecialIds


class Stack(Layer):
    """An encoder or a decoder."""

    def __init__(self, hidden_dim: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        check_positive(hidden_dim=hidden_dim)
        self.hidden_dim = hidden_dim
        self.max_length: int | None = None

    def default_schedule(self) -> WarmupSchedule:
        """Returns a learning rate that trains this stack. The model takes the gentler of the two.

        >>> import keras_seq2seq as ks
        >>> ks.Encoder(hidden_dim=64).default_schedule().warmup_steps
        200
        """
        return WarmupSchedule(peak=5e-3, warmup_steps=200)


class Encoder(Stack):
    """The base class of encoders. A subclass writes `call`, which returns the memory.

    It maps embeddings [batch, length, hidden_dim] to [batch, length, any width]. One that changes
    the length returns the memory and its mask.

    >>> import keras_seq2seq as ks
    >>> class BagOfWords(ks.Encoder):
    ...     def call(self, inputs, mask=None, training=None):
    ...         return inputs
    >>> ks.Seq2Seq(BagOfWords(16), ks.TransformerDecoder(1, 16), vocab_size=10).output_shape
    (None, None, 10)

    Args:
        hidden_dim: The width of the embeddings that it takes.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name`.

    A subclass may set `self.max_length` to the longest sequence that it can take.
    """

    def call(
        self, inputs: Tensor, mask: Tensor | None = None, training: bool | None = None
    ) -> Tensor:
        """Takes [batch, length, hidden_dim] and a mask that is True at real positions."""
        raise NotImplementedError


class Decoder(Stack):
    """The base class of decoders. A subclass writes `call`, `initial_state` and `step`.

    Teacher forcing, the loss, beam search and the exports then work with it. This one sees only
    the last token and the source's first position:

    >>> import keras_seq2seq as ks
    >>> class Bigram(ks.Decoder):
    ...     def call(self, inputs, memory, memory_mask=None, training=None):
    ...         return inputs + memory[:, :1]
    ...     def initial_state(self, memory, memory_mask):
    ...         return ks.DecoderState(per_hypothesis=[], per_source=memory[:, 0])
    ...     def step(self, inputs, position, state):
    ...         return inputs + self.for_each_hypothesis(state.per_source, inputs), []
    >>> model = ks.Seq2Seq(ks.TransformerEncoder(1, 16), Bigram(16), vocab_size=10)
    >>> len(model.generate([[5, 6, 7]], min_length=3, max_length=3)[0])
    3

    Args:
        hidden_dim: The width of the embeddings that it takes, and of the features that it returns.
        **kwargs: Arguments of `keras.layers.Layer`, such as `name`.

    A subclass may set `self.max_length` to the longest sequence that it can take.
    """

    def call(
        self,
        inputs: Tensor,
        memory: Tensor,
        memory_mask: Tensor = None,
        training: bool | None = None,
    ) -> Tensor:
        """Takes a whole shifted target, [batch, length, hidden_dim], and returns that shape."""
        raise NotImplementedError

    def initial_state(self, memory: Tensor, memory_mask: Tensor) -> DecoderState:
        """Returns the state before the first token, with one row for each source in both parts.

        >>> import numpy as np
        >>> import keras_seq2seq as ks
        >>> decoder = ks.load_model("model.keras").decoder  # from the example in help(ks.Seq2Seq)
        >>> memory, memory_mask = np.zeros((2, 7, 32), "float32"), np.ones((2, 7), bool)
        >>> state = decoder.initial_state(memory, memory_mask)
        >>> tuple(state.per_hypothesis[0].keys.shape)  # an empty cache of 4 heads
        (2, 4, 0, 8)

        Args:
            memory: [batch, source length, any width], the encoder's output.
            memory_mask: [batch, source length], True at real positions.
        """
        raise NotImplementedError

    def step(self, inputs: Tensor, position: Tensor, state: DecoderState) -> tuple[Tensor, Any]:
        """Does for one position what `call` does for all.

        >>> import numpy as np
        >>> import keras_seq2seq as ks
        >>> decoder = ks.load_model("model.keras").decoder  # from the example in help(ks.Seq2Seq)
        >>> memory, memory_mask = np.zeros((2, 7, 32), "float32"), np.ones((2, 7), bool)
        >>> state = decoder.initial_state(memory, memory_mask)
        >>> features, caches = decoder.step(np.zeros((2, 32), "float32"), np.array(0), state)
        >>> tuple(features.shape), tuple(caches[0].keys.shape)
        ((2, 32), (2, 4, 1, 8))

        Args:
            inputs: [hypotheses, hidden_dim], each one's last token, embedded.
            position: An int32 scalar, from 0.
            state: What `initial_state` returned, with the last step's `per_hypothesis`.

        Returns:
            Features of the inputs' shape, and the next `state.per_hypothesis`.
        """
        raise NotImplementedError

    @staticmethod
    def for_each_hypothesis(per_source: Tensor, inputs: Tensor) -> Tensor:
        """Repeats each source's row for each of its hypotheses.

        >>> import numpy as np
        >>> import keras_seq2seq as ks
        >>> np.array(ks.Decoder.for_each_hypothesis(np.array([7, 8]), np.zeros((4, 16)))).tolist()
        [7, 7, 8, 8]

        Args:
            per_source: [sources, ...].
            inputs: [hypotheses, hidden_dim], as `step` was given them.
        """
        hypotheses = ops.shape(inputs)[0]
        beams = hypotheses // ops.shape(per_source)[0]
        return ops.take(per_source, ops.arange(hypotheses, dtype="int32") // beams, axis=0)
