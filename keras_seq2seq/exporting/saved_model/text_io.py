"""The text signatures of a SavedModel: strings on the outside, and several outputs for each."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq2seq.exporting.text_io import Search, fitting, spell
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import NO_SCORE, Status
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph import utf8
from keras_seq2seq.text_graph.arrays import Ranges, ints
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.pipeline import Pipeline
from keras_seq2seq.text_graph.stream import Stream

_BY_HYPOTHESIS = ("text", "output_ids", "token_scores", "output_lengths", "scores")
_NOT_UTF8 = b"\xff"


def from_texts(search: Search, manifest: Manifest, inputs: Tensors) -> Tensors:
    """Takes `text`, `prefix`, the switches and the search's other inputs."""
    inputs, batch = dict(inputs), tf.size(inputs["text"])
    texts = tf.concat([inputs.pop("text"), [""]], 0)[: tf.maximum(batch, 1)]
    prefixes = _octets(_one_each(inputs.pop("prefix"), texts)) if "prefix" in inputs else None
    search_rows = fitting(search, manifest)
    pipeline = Pipeline(manifest, search_rows, _octets(texts), _with_spares(inputs), prefixes)
    outputs = _distinct(pipeline.found, Stream.of(pipeline.spelt), inputs)
    return {
        name: each[:batch] for name, each in _joined(outputs, pipeline, manifest.pad_id).items()
    }


def from_sources(search: Search, manifest: Manifest, inputs: Tensors) -> Tensors:
    found = search(_with_spares(inputs))
    return _distinct(found, spell(manifest, found["output_ids"], found["output_lengths"]), inputs)


def with_strings(transcripts: Tensors) -> Tensors:
    """A speech model's outputs, and its `output_text` once more as `text`, for a REST client."""
    lengths = tf.maximum(tf.reduce_max(transcripts["segment_ends"], 1), 0)
    texts = _strings(Ranges.of_rows(transcripts["output_text"], ints(lengths)))
    return transcripts | {"text": texts}


def _with_spares(inputs: Tensors) -> Tensors:
    """Asks for more outputs than are wanted, since some may spell the same text."""
    if (wanted := inputs.get("n_best")) is None:
        return inputs
    sampling = (inputs["temperature"] > 0) | (inputs["top_k"] > 0) | (inputs["top_p"] < 1)
    most = tf.where(sampling, tf.constant(1024, tf.int64), 2 * inputs["beam_size"])
    spare = tf.minimum(2 * wanted, tf.minimum(most, 1024))
    return inputs | {"n_best": tf.where(wanted > 1, tf.maximum(spare, wanted), wanted)}


def _distinct(found: Tensors, spelt: Stream, inputs: Tensors) -> Tensors:
    """Adds `text` to the search's outputs, of which no two in a row spell the same one."""
    outputs, wanted = dict(found), inputs.get("n_best", tf.constant(1, tf.int64))
    texts = _strings(utf8.encode(spelt).ranges)[: tf.size(found["scores"])]
    texts = tf.ensure_shape(tf.reshape(texts, tf.shape(found["scores"])), [None] * 2)
    ranks = tf.range(tf.shape(texts)[1])
    repeats = tf.equal(texts[:, :, None], texts[:, None, :]) & (ranks[None, :] < ranks[:, None])
    real = ~tf.reduce_any(repeats, axis=2) & (outputs["scores"] > NO_SCORE)
    outputs["text"] = tf.where(real, texts, "")
    outputs["scores"] = tf.where(real, outputs["scores"], NO_SCORE)
    outputs["output_lengths"] *= tf.cast(real, tf.int64)
    count = ints(tf.clip_by_value(wanted, 1, tf.size(ranks, tf.int64)))
    _, order = tf.math.top_k(tf.cast(real, tf.float32), count)  # equals keep their order
    return outputs | {
        name: tf.gather(outputs[name], order, batch_dims=1) for name in _BY_HYPOTHESIS
    }


def _joined(outputs: Tensors, pipeline: Pipeline, pad_id: int) -> Tensors:
    """Makes one row of each text's sentences, as `runtime.results.join_results` does."""
    owners, status = pipeline.owners, pipeline.status
    filled = outputs["scores"] > NO_SCORE
    ranks = tf.where(filled, tf.range(tf.shape(filled)[1]), 0)
    texts, ids, token_scores, lengths, scores = (
        tf.gather(outputs[name], ranks, batch_dims=1) for name in _BY_HYPOTHESIS
    )

    def total(values: Tensor) -> Tensor:
        return tf.math.unsorted_segment_sum(values, owners, tf.size(status))

    def one_rank(texts: Tensor, scores: Tensor, lengths: Tensor) -> tuple[Tensor, Tensor]:
        spelt, _ = utf8.decode(Stream.of(_octets(texts)))
        return _strings(pipeline.joined(spelt)), pipeline.score(scores, lengths)

    joined, mean = _by_rank(one_rank, [texts, scores, lengths], (tf.string, tf.float32))
    real = (total(ints(filled)) > 0) & (status != int(Status.INVALID_INPUT))[:, None]
    lengths *= tf.cast(tf.gather(real, owners), tf.int64)

    def concatenated(values: Tensor, padding: float) -> Tensor:
        # With the ranks first, each output's tokens lie side by side.
        mask = tf.sequence_mask(tf.transpose(lengths), tf.shape(values)[2])
        flat = tf.boolean_mask(tf.transpose(values, [1, 0, 2]), mask)
        sizes = tf.transpose(total(lengths))
        dense = tf.RaggedTensor.from_row_lengths(flat, tf.reshape(sizes, [-1])).to_tensor(padding)
        dense = tf.reshape(dense, tf.concat([tf.shape(sizes), tf.shape(dense)[1:]], 0))
        return tf.ensure_shape(tf.transpose(dense, [1, 0, 2]), [None] * 3)

    return {
        "text": tf.where(real, joined, ""),
        "output_ids": concatenated(ids, pad_id),
        "token_scores": concatenated(token_scores, 0.0),
        "output_lengths": total(lengths),
        "scores": tf.where(real, mean, NO_SCORE),
        "status": status,
        "lost_text": _strings(pipeline.lost_text()),
    }


def _by_rank(function: Callable[..., Any], parts: list[Tensor], types: Any) -> Any:
    """Calls `function` on each column of [rows, n, ...] parts, and returns [rows, n] results."""
    columns = tf.map_fn(
        lambda rank: function(*(tf.gather(part, rank, axis=1) for part in parts)),
        tf.range(tf.shape(parts[0])[1]),
        fn_output_signature=types,
    )
    return tf.nest.map_structure(lambda x: tf.transpose(tf.ensure_shape(x, [None] * 2)), columns)


def _one_each(given: Tensor, texts: Tensor) -> Tensor:
    """Takes one prefix for each text, one for all, or none. Any other number is invalid."""
    count = tf.size(given)
    index = tf.minimum(tf.range(tf.size(texts)), tf.maximum(count - 1, 0))
    matching = tf.equal(count, tf.size(texts)) | (count <= 1)
    return tf.where(matching, tf.gather(tf.concat([given, [""]], 0), index), _NOT_UTF8)


def _octets(strings: Tensor) -> Ranges:
    lengths = tf.strings.length(strings)
    values = tf.io.decode_raw(tf.strings.reduce_join(tf.concat([strings, ["."]], 0)), tf.uint8)
    return Ranges(values, tf.cumsum(lengths, exclusive=True), lengths)


def _strings(octets: Ranges) -> Tensor:
    single = tf.gather(tf.constant([bytes([i]) for i in range(256)]), octets.joined())
    owners = tf.repeat(tf.range(tf.size(octets.lengths)), octets.lengths)
    return tf.strings.unsorted_segment_join(single, owners, tf.size(octets.lengths))
