"""Checks inside the graph. An ONNX graph cannot raise, so bad input is flagged and disarmed."""

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import OPTIONS
from keras_seq2seq.runtime.sources import TokenSources, VectorSources
from keras_seq2seq.tensors import Tensor


class Screened(NamedTuple):
    """A batch that is safe to encode. It has at least one row and one position."""

    inputs: list[Tensor]  # as the model's `encode` takes them
    lengths: Tensor  # [batch] int32
    valid: Tensor  # [batch] bool
    blank: Tensor  # [batch] bool


def screen_sources(inputs: Mapping[str, Tensor], manifest: Manifest) -> Screened:
    sources = manifest.sources
    tensors = [inputs[name] for name in sources.inputs]
    return _SCREENS[sources.kind](sources, manifest.max_source_length, *tensors)


def screen_options(
    inputs: Mapping[str, Tensor], manifest: Manifest
) -> tuple[dict[str, Any], Tensor]:
    """Returns each option, at its default if it is out of range, and whether all were in range."""
    options, valid = {}, tf.constant(True)
    for option in OPTIONS:
        dtype = tf.int32 if option.type is int else tf.float32
        default = tf.constant(getattr(manifest.defaults, option.name), dtype)
        given = inputs.get(option.name, default)
        low, high = option.metadata["range"]
        in_range = (given >= low) & (given <= high)
        options[option.name] = tf.where(in_range, tf.cast(given, dtype), default)
        valid &= in_range
    return options, valid & (options["n_best"] <= options["beam_size"])


def _screen_tokens(sources: TokenSources, max_length: int, ids: Tensor) -> Screened:
    ids = _not_empty(ids, sources.pad_id)
    known = (ids >= 0) & (ids < sources.vocab_size)
    ids = tf.where(known, tf.cast(ids, tf.int32), sources.pad_id)
    content = real = ids != sources.pad_id
    for blank_id in sources.blank_ids:
        content &= ids != blank_id
    fits = _count(real[:, max_length:]) == 0
    valid = (_count(~known) == 0) & fits
    return Screened([ids[:, :max_length]], _count(real), valid, blank=_count(content) == 0)


def _screen_vectors(
    sources: VectorSources, max_length: int, vectors: Tensor, lengths: Tensor
) -> Screened:
    available = tf.cast(tf.minimum(tf.shape(vectors)[1], max_length), tf.int64)
    vectors = _not_empty(vectors, 0)[:, :max_length]
    batch = tf.shape(vectors)[0]
    lengths = tf.concat([lengths, tf.fill([batch], tf.constant(-1, tf.int64))], 0)[:batch]
    fits = (lengths >= 0) & (lengths <= available)
    lengths = tf.where(fits, tf.cast(lengths, tf.int32), 0)
    real = tf.range(tf.shape(vectors)[1])[None, :] < lengths[:, None]
    finite = _count(~(tf.abs(vectors) <= tf.float32.max)) == 0  # [batch, length]
    vectors = tf.where((real & finite)[:, :, None], vectors, 0.0)
    vectors.set_shape([None, None, sources.features])
    valid = fits & (_count(real & ~finite) == 0)
    return Screened([vectors, lengths], lengths, valid, blank=lengths == 0)


_SCREENS: dict[str, Callable[..., Screened]] = {
    TokenSources.kind: _screen_tokens,
    VectorSources.kind: _screen_vectors,
}


def _not_empty(batch: Tensor, value: int) -> Tensor:
    missing = tf.maximum(1 - tf.shape(batch)[:2], 0)
    paddings = [[0, missing[0]], [0, missing[1]]] + [[0, 0]] * (batch.shape.rank - 2)
    return tf.pad(batch, paddings, constant_values=value)


def _count(flags: Tensor) -> Tensor:
    return tf.reduce_sum(tf.cast(flags, tf.int32), axis=-1)
