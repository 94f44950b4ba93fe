"""Checking sources inside the graph. ONNX cannot raise, so bad ones are flagged and disarmed."""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.sources import TokenSources, VectorSources
from keras_seq2seq.search.framing import names_a_language, reframed, with_typed_tag
from keras_seq2seq.search.indexing import count, not_empty
from keras_seq2seq.tensors import Tensor


class CheckedSources(NamedTuple):
    """A batch with at least one row and one position, in which every value is safe to encode."""

    inputs: list[Tensor]  # as the model's `encode` takes them
    lengths: Tensor  # [batch] int32
    extents: Tensor  # [batch] int32: the lengths with any padding inside a source
    valid: Tensor  # [batch] bool
    blank: Tensor  # [batch] bool

    def narrowed(self, valid: Tensor) -> list[Tensor]:
        """The inputs, without spare padding. Of a batch that is all invalid, one row is left."""
        rows = tf.where(count(valid) > 0, tf.size(valid), 1)
        positions, *lengths = (each[:rows] for each in self.inputs)
        return [positions[:, : _width(self.extents, valid)], *lengths]


def check_sources(inputs: Mapping[str, Tensor], manifest: Manifest) -> CheckedSources:
    if isinstance(manifest.sources, VectorSources):
        tensors = [inputs[name] for name in manifest.sources.inputs]
        return _check_vectors(manifest.sources, manifest.max_source_length, *tensors)
    return _check_tokens(manifest.sources, manifest, inputs)


def _check_tokens(
    sources: TokenSources, manifest: Manifest, inputs: Mapping[str, Tensor]
) -> CheckedSources:
    ids = not_empty(inputs["source_ids"], sources.pad_id, axes=2)
    known = (ids >= 0) & (ids < sources.vocab_size)
    ids = tf.where(known, tf.cast(ids, tf.int32), sources.pad_id)
    if manifest.tokenizer:  # first, as in Python, so that the same sources are blank
        ids = with_typed_tag(ids, manifest.tokenizer)
    content = ids != sources.pad_id
    for space_id in sources.space_ids:
        content &= ids != space_id
    own = content
    for added_id in set(sources.added_ids):
        own &= ids != added_id
    blank = (count(own) == 0) & (count(content) <= len(sources.added_ids))

    extents = _extents(ids, sources.pad_id)
    valid = (count(~known) == 0) & (extents <= manifest.max_source_length)
    if manifest.tokenizer:
        ids, fine = reframed(ids, inputs, manifest.tokenizer)
        extents = _extents(ids, sources.pad_id)
        valid &= fine & (extents <= manifest.max_source_length)
        if manifest.needs_language:
            valid &= blank | names_a_language(ids, inputs, manifest.tokenizer)
    return CheckedSources([ids], count(ids != sources.pad_id), extents, valid, blank)


def _extents(ids: Tensor, pad_id: int) -> Tensor:
    return tf.reduce_max(tf.where(ids != pad_id, tf.range(tf.shape(ids)[1]) + 1, 0), axis=1)


def _check_vectors(
    sources: VectorSources, max_length: int, vectors: Tensor, lengths: Tensor
) -> CheckedSources:
    available = tf.cast(tf.shape(vectors)[1], tf.int64)
    vectors = not_empty(vectors, 0, axes=2)
    batch = tf.shape(vectors)[0]
    lengths = tf.concat([lengths, tf.fill([batch], tf.constant(-1, tf.int64))], 0)[:batch]
    fits = (lengths >= 0) & (lengths <= available) & (lengths <= max_length)
    lengths = tf.where(fits, tf.cast(lengths, tf.int32), 0)
    vectors = vectors[:, : _width(lengths, fits)]
    real = tf.range(tf.shape(vectors)[1])[None, :] < lengths[:, None]
    finite = count(~(tf.abs(vectors) <= tf.float32.max)) == 0  # [batch, length]
    vectors = tf.where((real & finite)[:, :, None], vectors, 0.0)
    vectors.set_shape([None, None, sources.features])
    valid = fits & (count(real & ~finite) == 0)
    return CheckedSources([vectors, lengths], lengths, lengths, valid, blank=lengths == 0)


def _width(lengths: Tensor, valid: Tensor) -> Tensor:
    return tf.maximum(tf.reduce_max(tf.where(valid, lengths, 0)), 1)
