"""`runtime/generator.py` as TensorFlow ops: from texts, through the search, to texts."""

from functools import partial

import tensorflow as tf

from keras_seq2seq.exporting.graph_batching import Search, Tensors, search_in_batches
from keras_seq2seq.exporting.graph_terms import GraphTerms, apply_rules
from keras_seq2seq.exporting.graph_tokenizer import GraphTokenizer
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import MAX_SENTENCES, MAX_TEXT_BYTES, NO_SCORE, Status
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text import sentences
from keras_seq2seq.text.sentences import BREAK, WHITE

_BY_HYPOTHESIS = ("text", "output_ids", "token_scores", "output_lengths", "scores")


class GraphText(tf.Module):
    def __init__(self, manifest: Manifest) -> None:
        self._manifest = manifest
        self.tokenizer = GraphTokenizer(manifest.text_tokenizer())
        self.terms = GraphTerms(manifest, self.tokenizer)

    def generate(self, search: Search, inputs: Tensors) -> Tensors:
        """Takes `text`, `prefix`, the switches and the search's other inputs."""
        inputs, manifest = dict(inputs), self._manifest
        texts, valid = _screen(inputs.pop("text"))
        prefixes, fine = self._prefixes(inputs.pop("prefix", tf.constant([""])), tf.size(texts))
        valid &= fine
        texts = tf.where(valid & ~tf.strings.regex_full_match(texts, f"{WHITE}*"), texts, "")

        split = inputs.pop("split_sentences") & tf.equal(prefixes, "")
        parts = tf.strings.split(
            apply_rules(sentences.SPLIT_RULES, tf.where(split, texts, "")), BREAK
        )
        valid &= parts.row_lengths() <= MAX_SENTENCES
        parts = tf.ragged.boolean_mask(parts, parts.with_values(_kept(parts, valid)))
        owners = parts.value_rowids()
        rows = tf.where(
            tf.gather(split, owners),
            apply_rules(sentences.SENTENCE_RULES, parts.values),
            tf.gather(texts, owners),
        )

        ids = self.tokenizer.encode_source(rows)
        fits = tf.gather(valid, owners) & (ids.row_lengths() <= manifest.max_source_length)
        lengths = ids.row_lengths() * tf.cast(fits, tf.int64)
        by_row = {"source_ids": self._dense(ids, fits)}
        if manifest.steerable:
            ids = self.tokenizer.encode_target(tf.gather(prefixes, owners))
            by_row["prefix_ids"] = self._dense(ids, ids.row_lengths() <= manifest.max_target_length)
            by_row["constraint_ids"] = self.terms.constraint_ids(rows, inputs.pop("protect"))
            by_row["row_seeds"] = tf.range(tf.size(rows, tf.int64))
        outputs = self.search_for_texts(partial(search_in_batches, search, by_row, lengths), inputs)
        return _join(outputs, parts, split, manifest.pad_id)

    def search_for_texts(self, search: Search, inputs: Tensors) -> Tensors:
        """Adds `text` to the search's outputs, of which no two in a row spell the same one."""
        wanted = inputs.get("n_best", tf.constant(1, tf.int64))
        if "n_best" in inputs:
            more = (wanted > 1) & (wanted <= 1024)
            inputs = inputs | {"n_best": tf.where(more, tf.minimum(2 * wanted, 1024), wanted)}
        outputs = dict(search(inputs))
        texts = self.tokenizer.decode(outputs["output_ids"], outputs["output_lengths"])
        ranks = tf.range(tf.shape(texts)[1])
        repeats = tf.equal(texts[:, :, None], texts[:, None, :]) & (ranks[None, :] < ranks[:, None])
        real = ~tf.reduce_any(repeats, axis=2)
        outputs["text"] = tf.where(real, texts, "")
        outputs["scores"] = tf.where(real, outputs["scores"], NO_SCORE)
        outputs["output_lengths"] *= tf.cast(real, tf.int64)
        count = tf.cast(tf.clip_by_value(wanted, 1, tf.size(ranks, tf.int64)), tf.int32)
        _, order = tf.math.top_k(tf.cast(real, tf.float32), count)  # equals keep their order
        return outputs | {
            name: tf.gather(outputs[name], order, batch_dims=1) for name in _BY_HYPOTHESIS
        }

    def _prefixes(self, given: Tensor, batch: Tensor) -> tuple[Tensor, Tensor]:
        """Takes one for each text, one for all, or none."""
        prefixes, valid = _screen(tf.concat([given, [""]], 0))
        index = tf.minimum(tf.range(batch), tf.maximum(tf.size(given) - 1, 0))
        if self._manifest.text_tokenizer()._target.vocabulary.kind != "char":
            prefixes = apply_rules(sentences.SENTENCE_RULES[1:], prefixes)
        matching = tf.equal(tf.size(given), batch) | (tf.size(given) <= 1)
        return tf.gather(prefixes, index), tf.gather(valid, index) & matching

    def _dense(self, ids: tf.RaggedTensor, valid: Tensor) -> Tensor:
        """An invalid row becomes one id that the search flags."""
        ids = tf.ragged.boolean_mask(ids, ids.with_values(_kept(ids, valid)))
        marks = tf.RaggedTensor.from_row_lengths(
            tf.boolean_mask(-tf.ones_like(valid, tf.int32), ~valid), tf.cast(~valid, tf.int64)
        )
        return tf.cast(tf.concat([marks, ids], 1).to_tensor(self._manifest.pad_id), tf.int64)


def _screen(texts: Tensor) -> tuple[Tensor, Tensor]:
    """Empties the texts that are too long or are not UTF-8."""
    short = tf.strings.length(texts) <= MAX_TEXT_BYTES
    texts = tf.where(short, texts, "")
    valid = short & tf.equal(tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8"), texts)
    return tf.where(valid, texts, ""), valid


def _kept(rows: tf.RaggedTensor, whole: Tensor) -> Tensor:
    """For each value: whether its row stays whole, or it is the first of its row."""
    owners = rows.value_rowids()
    first = tf.equal(tf.range(tf.size(owners, tf.int64)), tf.gather(rows.row_starts(), owners))
    return first | tf.gather(whole, owners)


def _join(outputs: Tensors, parts: tf.RaggedTensor, split: Tensor, pad_id: int) -> Tensors:
    """Makes one row of each text's sentences, as `runtime.results.join_results` does."""
    owners, batch = parts.value_rowids(), parts.nrows()
    filled = outputs["scores"] > NO_SCORE
    ranks = tf.where(filled, tf.range(tf.shape(filled)[1]), 0)
    texts, ids, token_scores, lengths, scores = (
        tf.gather(outputs[name], ranks, batch_dims=1) for name in _BY_HYPOTHESIS
    )

    def total(values: Tensor) -> Tensor:
        return tf.math.unsorted_segment_sum(values, owners, batch)

    status = tf.math.unsorted_segment_max(outputs["status"], owners, batch)
    real = (total(tf.cast(filled, tf.int32)) > 0) & (status != int(Status.INVALID_INPUT))[:, None]
    lengths *= tf.cast(tf.gather(real, owners), tf.int64)
    counted = tf.cast(lengths > 0, tf.float32)
    mean = total(scores * counted) / tf.maximum(total(counted), 1.0)

    gaps = apply_rules(sentences.GAP_RULES, parts.values)[:, None]
    ends = tf.where(tf.gather(split, owners)[:, None], BREAK + gaps, "")
    joined = tf.strings.unsorted_segment_join(texts + ends, owners, batch)
    joined = tf.where(split[:, None], apply_rules(sentences.JOIN_RULES, joined), joined)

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
    }
