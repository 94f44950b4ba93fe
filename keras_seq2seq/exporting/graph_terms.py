"""`text/terms.py` as TensorFlow ops: the ids that each text's output must hold."""

import tensorflow as tf

from keras_seq2seq.exporting.graph_tokenizer import GraphTokenizer
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import MAX_TERM_TOKENS, MAX_TERMS
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.sentences import BREAK, Rules
from keras_seq2seq.text.terms import PROTECTED, WORD_RULES


def apply_rules(rules: Rules, texts: Tensor) -> Tensor:
    for pattern, replacement in rules:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return texts


class GraphTerms(tf.Module):
    def __init__(self, manifest: Manifest, tokenizer: GraphTokenizer) -> None:
        self.tokenizer = tokenizer
        self._pad_id = manifest.pad_id
        self._vocabulary = manifest.text_tokenizer()._target.vocabulary
        glossary = manifest.defaults.glossary
        self._most_words = glossary.most_words if glossary else 0
        if glossary:
            numbers = tf.range(len(glossary.terms))
            known = tf.lookup.KeyValueTensorInitializer(list(glossary.terms), numbers)
            self.table = tf.lookup.StaticHashTable(known, default_value=-1)
            self.ids = tf.constant([i for ids in glossary.terms.values() for i in ids])
            self.lengths = tf.constant(list(map(len, glossary.terms.values())), tf.int64)

    def constraint_ids(self, texts: Tensor, protect: Tensor) -> Tensor:
        """A text whose terms cannot be forced gets ids that the search flags as invalid."""
        found = self._protected(tf.where(protect, texts, ""))
        if self._most_words:
            outside = tf.strings.regex_replace(texts, PROTECTED, " ")
            found = tf.concat([self._from_glossary(outside), found], axis=1)
        ids = found.flat_values
        found = found.with_flat_values(tf.where(ids != self._vocabulary.unknown_id, ids, -1))
        found = found[:, : MAX_TERMS + 1, : MAX_TERM_TOKENS + 1]
        return tf.cast(found.to_tensor(self._pad_id), tf.int64)

    def _protected(self, texts: Tensor) -> tf.RaggedTensor:
        marked = apply_rules([(BREAK, ""), (PROTECTED, f"{BREAK}\\0{BREAK}")], texts)
        spans = tf.strings.split(marked, BREAK)[:, 1::2]
        starts = tf.strings.join([self._vocabulary.word_start, spans.values])
        return spans.with_values(self.tokenizer.encode_target(starts))

    def _from_glossary(self, texts: Tensor) -> tf.RaggedTensor:
        spaced = apply_rules(WORD_RULES, tf.strings.lower(texts, encoding="utf-8"))
        by_text = tf.strings.split(spaced, " ")
        words, rows = by_text.values, by_text.value_rowids()
        starts = tf.range(tf.size(words, tf.int64))
        room = tf.gather(by_text.row_limits(), rows) - starts

        # The longest term that starts at each word, and where it ends.
        phrase, numbers, ends = words, self.table.lookup(words), starts + 1
        for count in range(2, self._most_words + 1):
            following = tf.gather(words, starts + tf.minimum(room, count) - 1)
            phrase = tf.strings.join([phrase, following], " ")
            longer = tf.where(room >= count, self.table.lookup(phrase), -1)
            numbers = tf.where(longer >= 0, longer, numbers)
            ends = tf.where(longer >= 0, starts + count, ends)
        ends *= tf.cast(numbers >= 0, tf.int64)
        kept = numbers >= 0
        for back in range(1, self._most_words):
            kept &= ends > tf.pad(ends, [[back, 0]])[: tf.size(ends)]

        chosen = tf.ragged.boolean_mask(by_text.with_values(numbers), by_text.with_values(kept))
        terms = tf.RaggedTensor.from_row_lengths(self.ids, self.lengths, validate=False)
        return chosen.with_values(tf.gather(terms, chosen.values))
