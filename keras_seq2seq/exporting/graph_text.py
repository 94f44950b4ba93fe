"""The tokenizer as TensorFlow ops, so that a SavedModel takes and returns strings."""

import importlib.util
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.listed import CharacterVocabulary, ListedVocabulary, WordVocabulary
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Tokenizer
from keras_seq2seq.text.vocabulary import UNKNOWN_ID


class _Subwords(tf.Module):
    def __init__(self, vocabulary: SubwordVocabulary) -> None:
        import tensorflow_text  # which some platforms lack

        self.processor = tensorflow_text.SentencepieceTokenizer(vocabulary.model)

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        return self.processor.tokenize(texts)

    def decode(self, ids: tf.RaggedTensor) -> Tensor:
        return self.processor.detokenize(ids)


class _Listed(tf.Module):
    def __init__(self, vocabulary: ListedVocabulary, split: Callable[[Tensor], Tensor]) -> None:
        known = tf.lookup.KeyValueTensorInitializer(
            list(vocabulary.ids), list(vocabulary.ids.values())
        )
        self.table = tf.lookup.StaticHashTable(known, default_value=UNKNOWN_ID)
        self.tokens = tf.constant(vocabulary.tokens)
        self.separator = vocabulary.separator
        self.split = split

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self.table.lookup, self.split(texts))

    def decode(self, ids: tf.RaggedTensor) -> Tensor:
        return tf.strings.reduce_join(tf.gather(self.tokens, ids), axis=1, separator=self.separator)


_KINDS: dict[str, Callable[[Any], Any]] = {
    SubwordVocabulary.kind: _Subwords,
    CharacterVocabulary.kind: lambda v: _Listed(
        v, lambda texts: tf.strings.unicode_split(texts, "UTF-8")
    ),
    WordVocabulary.kind: lambda v: _Listed(v, tf.strings.split),
}


def can_run_in_graph(tokenizer: Tokenizer) -> bool:
    kinds = {tokenizer.source.vocabulary.kind, tokenizer.target.vocabulary.kind}
    return SubwordVocabulary.kind not in kinds or has_tensorflow_text()


def has_tensorflow_text() -> bool:
    return importlib.util.find_spec("tensorflow_text") is not None


class GraphTokenizer(tf.Module):
    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        source, target = tokenizer.source.vocabulary, tokenizer.target.vocabulary
        self.source = _KINDS[source.kind](source)
        self.target = self.source if tokenizer.shares_vocabulary else _KINDS[target.kind](target)

    def encode(self, texts: Tensor) -> Tensor:
        """[batch] strings to padded [batch, length] ids."""
        side = self._tokenizer.source
        if side.lowercase:
            texts = tf.strings.lower(texts, encoding="utf-8")
        prefix, suffix = (
            tf.tile(tf.constant([ids], tf.int32), [tf.size(texts), 1])
            for ids in (side.prefix_ids, side.suffix_ids)
        )
        ids = tf.concat([prefix, self.source.encode(texts), suffix], axis=1)
        return tf.cast(ids.to_tensor(self._tokenizer.pad_id), tf.int64)

    def decode(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """[batch, n, length] ids to [batch, n] strings."""
        real = tf.sequence_mask(lengths, tf.shape(ids)[2])
        values = tf.cast(tf.boolean_mask(ids, real), tf.int32)
        rows = tf.RaggedTensor.from_row_lengths(values, tf.reshape(lengths, [-1]), validate=False)
        return tf.reshape(self.target.decode(rows), tf.shape(lengths))
