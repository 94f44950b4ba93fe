"""Fits the preview of a large output layer (`search/preview.py`), and measures what it keeps.

It needs the decoder's usual features, and no data: what a model samples for sources of random
tokens serves about as well as real text.
"""

import warnings
from collections.abc import Callable
from functools import cache, partial
from typing import Any

import keras
import numpy as np
import tensorflow as tf

from keras_seq2seq.layers.embeddings import TiedProjection
from keras_seq2seq.models.network import Network
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.prompts import with_prompt
from keras_seq2seq.search.preview import BLOCK_SIZE, LIMIT, Preview
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import sides_of

FEWEST_WEIGHTS = 8_000_000  # in a smaller layer, choosing the tokens takes the time that is saved
_NARROWEST = 320  # features; of fewer, a preview would need far more than half
_SOURCE_LENGTH, _OUTPUT_LENGTH = 12, 16
_SAMPLES, _MOST_SAMPLES = 8, 4096  # for each feature, and in all, beside the held-out ones
_HELD_OUT = 512
_RIDGE = 1e-3  # after a layer norm, one direction of the features never varies
_BENEFIT_OF_DOUBT = 7  # standard errors; with none, t5-small loses about five times as much
_OUTLIERS = 16
_LARGEST_INTEGER = 64  # two of them add up to what `passes.int8.quantize_rows` allows
_LEAST_SURE, _MOST_LOST, _MOST_ERROR = 0.5, 0.02, 0.1


def preview_for(network: Network, manifest: Manifest) -> Preview | None:
    """None where it would not pay, or would not keep what matters."""
    layer, width = network.projection, network.decoder.hidden_dim
    is_linear = type(layer) in (TiedProjection, keras.layers.Dense) and not layer.quantization_mode
    is_large = width >= _NARROWEST and width * manifest.vocab_size >= FEWEST_WEIGHTS
    if not (is_linear and is_large and manifest.autoregressive) or manifest.transcribes:
        return None
    with network.generating(), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "You are using a softmax")  # over the first key
        count = _HELD_OUT + min(_SAMPLES * width, _MOST_SAMPLES)
        features = _sampled_features(network, manifest, count)
        if not (np.isfinite(features).all() and np.isfinite(layer(features[:1])).all()):
            return None
        held_out, usual = tf.constant(features[:_HELD_OUT]), features[_HELD_OUT:]
        preview = _with_tail(_fitted(layer, usual), tf.constant(usual[:_HELD_OUT]))
        sure, lost, error = kept_by(preview, held_out)
    return preview if sure >= _LEAST_SURE and lost <= _MOST_LOST and error <= _MOST_ERROR else None


def kept_by(preview: Preview, features: Tensor) -> tuple[float, float, float]:
    """The share of the features that it is sure of. Then two means over those: the probability
    that it misses among the best four tokens, and the error in a log-probability.
    """
    tokens, log_probs, _, sure = (each.numpy() for each in preview.likely(features))
    exact = tf.nn.log_softmax(preview.whole(features))
    best, best_tokens = (each.numpy() for each in tf.math.top_k(exact, 4))
    missed = (best_tokens[:, :, None] != tokens[:, None]).all(axis=2)
    errors = np.abs(np.take_along_axis(exact.numpy(), tokens, 1) - log_probs)
    count = max(sure.sum(), 1)
    lost = (np.exp(best) * missed * sure).sum() / count
    return sure.mean(), lost, (errors * sure).mean(axis=1).sum() / count


def _sampled_features(network: Network, manifest: Manifest, count: int) -> np.ndarray:
    """Those of one output stay together, so that held-out ones are new."""
    random, tokenizer, ids = np.random.default_rng(0), manifest.tokenizer, network.space.ids
    languages = Languages.of(tokenizer).codes if tokenizer and manifest.needs_language else [None]

    @cache
    def framing(language: str | None) -> list[tuple[int, ...]]:
        if not tokenizer:
            return [(), (), ()]
        source, target = sides_of(with_prompt(tokenizer, {"target_language": language})).both
        return [source.prefix_ids, source.suffix_ids, target.prefix_ids]

    steps = min(_OUTPUT_LENGTH, manifest.max_target_length)
    sources, leads = [], []
    for row in range(-(-count // steps)):
        before, after, lead = framing(languages[row % len(languages)])
        source = manifest.sources.random(1 + row % _SOURCE_LENGTH, random)
        if manifest.sources.tokenized:  # most vocabularies start with their commonest tokens
            source = np.array([*before, *source >> random.integers(6, size=len(source)), *after])
        sources.append(source[: manifest.max_source_length])
        leads.append((ids.start, *lead))
    batch = manifest.sources.batch(sources, len(sources), max(map(len, sources)))
    decoding: Any = network.decoding
    state = network.decoder.initial_state(*network.encode([*map(tf.constant, batch)]))
    forced, found, last = np.array(leads, np.int32).T, [], None
    unending = np.isin(np.arange(manifest.vocab_size), ids) * np.float32(-1e9)
    for position in range(len(forced) - 1 + steps):
        last = forced[position] if position < len(forced) else last
        features, own = decoding.features(tf.constant(last), tf.constant(position), state)
        state = state._replace(per_hypothesis=own)
        if len(forced) <= position + 1 < len(forced) - 1 + steps:
            logits = network.projection(features) + unending
            last = tf.random.stateless_categorical(logits, 1, [0, position], tf.int32)[:, 0]
            last = np.minimum(last, manifest.vocab_size - 1)  # NaN draws one past the end
        found.append(features)
    return np.stack(found[-steps:], axis=1).reshape(len(sources) * steps, -1)


def _fitted(layer: keras.layers.Layer, features: np.ndarray) -> Preview:
    """The best approximation of low rank to those features' logits.

    It whitens the features, and takes the singular vectors of the layer's matrix in that space. A
    constant feature stands for the bias.
    """
    width = features.shape[1]
    scales = 1 / np.sqrt(np.mean(features**2, axis=0) + 1e-12)
    inputs = np.c_[features * scales, np.ones(len(features))]
    bias = layer(tf.zeros([1, width])).numpy()
    matrix = np.r_[layer(tf.linalg.diag(1 / scales)) - bias, bias]
    whole = _with_outliers_apart(layer, scales, matrix)
    matrix -= matrix.mean(axis=1, keepdims=True)  # so padding ranks as an average token
    vocab_size, rank = matrix.shape[1], 128 + width // 64 * 8

    root = np.linalg.cholesky(inputs.T @ inputs / len(inputs) + _RIDGE * np.eye(width + 1))
    variances, vectors = np.linalg.eigh(root.T @ (matrix @ matrix.T / vocab_size) @ root)
    errors, vectors = np.sqrt(np.maximum(variances[::-1], 0)), vectors[:, ::-1]
    basis = np.linalg.solve(root.T, vectors)
    weights, left_out = np.split((root @ vectors).T.astype(np.float32) @ matrix, [rank - 1])

    # One more component is constant, and lifts the tokens that the others describe worst.
    doubts = np.linalg.norm(left_out, axis=0)
    weights = np.r_[[_BENEFIT_OF_DOUBT * (doubts - doubts.mean())], weights]
    basis, errors = np.c_[np.arange(width + 1) == width, basis], np.r_[0, errors]

    # All products share one unit, so that no pass over the vocabulary need scale them. Each
    # component's two factors get equal shares of their ranges.
    largest = 1.5 * np.abs(inputs @ basis[:, :rank]).max(axis=0) + 1e-12
    ranges = largest * np.abs(weights).max(axis=1) + 1e-12
    unit = ranges.max() / (LIMIT * _LARGEST_INTEGER)
    gains = np.ones(len(errors))
    gains[:rank] = LIMIT * np.sqrt(ranges / ranges.max()) / largest
    integers = np.round(weights / (unit * gains[:rank, None]).astype(np.float32)).astype(np.int8)
    integers = np.pad(integers, [(0, 0), (0, -vocab_size % BLOCK_SIZE)])
    floats = dict(scales=scales, basis=(basis * gains)[:-1], origin=(basis * gains)[-1])
    return Preview(
        whole=whole,
        some=partial(_logits_of, layer),
        scored=int(np.clip(vocab_size // 500, 64, 256)),
        vocab_size=vocab_size,
        **{name: tf.constant(each, tf.float32) for name, each in floats.items()},
        errors=tf.constant(errors / gains, tf.float32),
        integers=tf.constant(integers),
        unit=float(unit),
        tail=0.0,
    )


def _with_outliers_apart(
    layer: keras.layers.Layer, scales: np.ndarray, matrix: np.ndarray
) -> Callable[[Tensor], Tensor]:
    """The layer, whose `matrix` takes features times their `scales`.

    A few of T5's features are a hundred times as large as the rest, which 8 bits then round away.
    With a product of their own, the whole layer's scores agree with those of the scored tokens.
    """
    outliers = np.argsort(scales)[:_OUTLIERS]
    is_usual = np.isin(np.arange(len(scales)), outliers, invert=True).astype(np.float32)
    rows = tf.constant(matrix[outliers])

    def whole(features: Tensor) -> Tensor:
        largest = tf.gather(features, outliers, axis=1) * scales[outliers]
        return layer(features * is_usual) + tf.matmul(largest, rows)

    return whole


def _with_tail(preview: Preview, features: Tensor) -> Preview:
    """The lower quartile of what it should have been, since real text is less uncertain."""
    likely, logits = preview.likely(features), preview.whole(features).numpy()
    np.put_along_axis(logits, likely.tokens.numpy(), -np.inf, 1)
    tails = tf.reduce_logsumexp(logits, axis=1) - likely.cutoff[:, 0]
    return preview._replace(tail=float(np.quantile(tails, 0.25)))


def _logits_of(layer: keras.layers.Layer, features: Tensor, tokens: Tensor) -> Tensor:
    if isinstance(layer, TiedProjection):
        table, features = tf.convert_to_tensor(layer.embedding.table), features * layer.scale
    else:
        table = tf.transpose(layer.kernel)
    rows = tf.cast(tf.gather(table, tokens), tf.float32)
    logits = tf.squeeze(tf.matmul(rows, features[:, :, None]), 2)
    if layer.bias is None:
        return logits
    return logits + tf.cast(tf.gather(layer.bias, tokens), tf.float32)
