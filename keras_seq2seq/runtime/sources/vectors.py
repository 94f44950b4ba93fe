"""Sources that are sequences of float vectors, such as the features of speech."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.sources.base import CheckedSources, InputSpec, Sources, pad
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.tokenizer import Tokenizer


@dataclass(frozen=True)
class VectorSources(Sources):
    """Each is an array of [length, features]."""

    kind = "vectors"
    features: int

    @property
    def inputs(self) -> dict[str, InputSpec]:
        return {
            "source_features": InputSpec((None, None, self.features), "float32"),
            "source_lengths": InputSpec((None,), "int64"),
        }

    def prepare(self, source: Any, tokenizer: Tokenizer | None) -> np.ndarray:
        vectors = np.asarray(source)
        if vectors.shape[1:] != (self.features,) or vectors.dtype.kind not in "fiu":
            raise InputError(
                f"Expected numbers of shape [length, {self.features}]; got {vectors.dtype} of "
                f"shape {list(vectors.shape)}."
            )
        if not np.isfinite(vectors).all():
            raise InputError("The vectors hold NaN or infinity.")
        return vectors.astype(np.float32, copy=False)

    def batch(self, sources: Sequence[np.ndarray], rows: int, length: int) -> list[np.ndarray]:
        lengths = np.zeros(rows, np.int64)
        lengths[: len(sources)] = [len(source) for source in sources]
        return [pad(sources, (rows, length, self.features), 0, np.float32), lengths]

    def random(self, length: int, generator: np.random.Generator) -> np.ndarray:
        return generator.normal(size=(length, self.features)).astype(np.float32)

    def embedding(self, hidden_dim: int, scale: bool, **kwargs: Any) -> Any:
        from keras_seq2seq.layers.embeddings import VectorEmbedding

        return VectorEmbedding(hidden_dim, **kwargs)

    def mask(self, *inputs: Tensor) -> Tensor:
        from keras_seq2seq.layers.masks import LengthMask

        return LengthMask()(*inputs)

    def not_empty(self, *inputs: Tensor) -> list[Tensor]:
        from keras import ops

        vectors, lengths = inputs
        vectors = ops.where((lengths > 0)[:, None, None], vectors, 0.0)  # padding may hold NaN
        return [vectors, ops.maximum(lengths, 1)]

    def check(self, inputs: Mapping[str, Tensor], manifest: Any) -> CheckedSources:
        import tensorflow as tf

        from keras_seq2seq.search.ops import count, longest, not_empty

        vectors, lengths = (inputs[name] for name in self.inputs)
        available = tf.cast(tf.shape(vectors)[1], tf.int64)
        vectors = not_empty(vectors, 0, axes=2)
        batch = tf.shape(vectors)[0]
        lengths = tf.concat([lengths, tf.fill([batch], tf.constant(-1, tf.int64))], 0)[:batch]
        fits = (lengths >= 0) & (lengths <= available) & (lengths <= manifest.max_source_length)
        lengths = tf.where(fits, tf.cast(lengths, tf.int32), 0)
        vectors = vectors[:, : longest(lengths, fits)]
        real = tf.range(tf.shape(vectors)[1])[None, :] < lengths[:, None]
        finite = count(~(tf.abs(vectors) <= tf.float32.max)) == 0  # [batch, length]
        vectors = tf.where((real & finite)[:, :, None], vectors, 0.0)
        vectors.set_shape([None, None, self.features])
        valid = fits & (count(real & ~finite) == 0)
        return CheckedSources([vectors, lengths], lengths, lengths, valid, blank=lengths == 0)
