"""The tokenizer as TensorFlow ops, so that a SavedModel takes and returns strings."""

import importlib.util
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.byte_pairs import BYTE_CHARACTERS, WORD, BytePairVocabulary
from keras_seq2seq.text.listed import CharacterVocabulary, ListedVocabulary, WordVocabulary
from keras_seq2seq.text.sentences import BREAK
from keras_seq2seq.text.subwords import SubwordVocabulary
from keras_seq2seq.text.tokenizer import Side, Tokenizer

_WHITE = r"\t-\r\x{85}\p{Z}"  # RE2's own \s is only ASCII


class _Subwords(tf.Module):
    def __init__(self, vocabulary: SubwordVocabulary) -> None:
        import tensorflow_text  # which some platforms lack

        self.processor = tensorflow_text.SentencepieceTokenizer(vocabulary.model)
        self._size, self._unknown_id = len(vocabulary), vocabulary.unknown_id

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        ids = self.processor.tokenize(texts)
        return ids.with_values(tf.where(ids.values < self._size, ids.values, self._unknown_id))

    def decode(self, ids: tf.RaggedTensor) -> Tensor:
        return self.processor.detokenize(ids)


class _BytePairs(_Subwords):
    def __init__(self, vocabulary: BytePairVocabulary) -> None:
        super().__init__(vocabulary)
        self.token_bytes = tf.constant(vocabulary.token_bytes)

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        # RE2 cannot look ahead, so the last of several spaces is parted from the others first.
        texts = tf.strings.regex_replace(
            texts, f"([{_WHITE}])([{_WHITE}][^{_WHITE}])", f"\\1{BREAK}\\2"
        )
        word = WORD.replace(r"\s+(?!\S)|\s+", f"[{_WHITE}]+").replace(r"[^\s", f"[^{BREAK}{_WHITE}")
        words = tf.strings.split(tf.strings.regex_replace(texts, word, f"\\0{BREAK}"), BREAK)
        octets = tf.strings.unicode_decode(words.values, "ISO-8859-1")
        spelt = tf.strings.reduce_join(tf.gather(tf.constant(BYTE_CHARACTERS), octets), axis=1)
        ids = super().encode(tf.strings.reduce_join(words.with_values(spelt), 1, separator=" "))
        return tf.ragged.boolean_mask(ids, ids.with_values(ids.values != self._unknown_id))

    def decode(self, ids: tf.RaggedTensor) -> Tensor:
        joined = tf.strings.reduce_join(tf.gather(self.token_bytes, ids), axis=1)
        return tf.strings.unicode_transcode(joined, "UTF-8", "UTF-8", errors="replace")


class _Listed(tf.Module):
    def __init__(self, vocabulary: ListedVocabulary, split: Callable[[Tensor], Tensor]) -> None:
        known = tf.lookup.KeyValueTensorInitializer(
            list(vocabulary.ids), list(vocabulary.ids.values())
        )
        self.table = tf.lookup.StaticHashTable(known, default_value=vocabulary.unknown_id)
        self.tokens = tf.constant(vocabulary.tokens)
        self.separator = vocabulary.separator
        self.split = split

    def encode(self, texts: Tensor) -> tf.RaggedTensor:
        return tf.ragged.map_flat_values(self.table.lookup, self.split(texts))

    def decode(self, ids: tf.RaggedTensor) -> Tensor:
        return tf.strings.reduce_join(tf.gather(self.tokens, ids), axis=1, separator=self.separator)


_KINDS: dict[str, Callable[[Any], Any]] = {
    SubwordVocabulary.kind: _Subwords,
    BytePairVocabulary.kind: _BytePairs,
    CharacterVocabulary.kind: lambda v: _Listed(
        v, lambda texts: tf.strings.unicode_split(texts, "UTF-8")
    ),
    WordVocabulary.kind: lambda v: _Listed(v, tf.strings.split),
}


def can_run_in_graph(tokenizer: Tokenizer) -> bool:
    sides = tokenizer._source, tokenizer._target
    return has_tensorflow_text() or all(isinstance(s.vocabulary, ListedVocabulary) for s in sides)


def has_tensorflow_text() -> bool:
    return importlib.util.find_spec("tensorflow_text") is not None


class GraphTokenizer(tf.Module):
    """Texts are [n] strings of valid UTF-8, and ids are ragged int32."""

    def __init__(self, tokenizer: Tokenizer) -> None:
        self._tokenizer = tokenizer
        source, target = tokenizer._source.vocabulary, tokenizer._target.vocabulary
        self.source = _KINDS[source.kind](source)
        self.target = self.source if tokenizer._shares_vocabulary else _KINDS[target.kind](target)

    def encode_source(self, texts: Tensor) -> tf.RaggedTensor:
        side = self._tokenizer._source
        prefix, suffix = (
            tf.tile(tf.constant([ids], tf.int32), [tf.size(texts), 1])
            for ids in (side.prefix_ids, side.suffix_ids)
        )
        return tf.concat([prefix, self.source.encode(_folded(texts, side)), suffix], axis=1)

    def encode_target(self, texts: Tensor) -> tf.RaggedTensor:
        """Without the ids that start and end a target."""
        return self.target.encode(_folded(texts, self._tokenizer._target))

    def decode(self, ids: Tensor, lengths: Tensor) -> Tensor:
        """[batch, n, length] ids to [batch, n] strings."""
        real = tf.sequence_mask(lengths, tf.shape(ids)[2])
        values = tf.cast(tf.boolean_mask(ids, real), tf.int32)
        rows = tf.RaggedTensor.from_row_lengths(values, tf.reshape(lengths, [-1]), validate=False)
        return tf.reshape(self.target.decode(rows), tf.shape(lengths))


def _folded(texts: Tensor, side: Side) -> Tensor:
    return tf.strings.lower(texts, encoding="utf-8") if side.lowercase else texts
