"""What a source's vocabulary cannot carry. Its tables hold what `text.coverage` answers."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.coverage import Coverage
from keras_seq2seq.text.vocabulary import UNKNOWN_MARK
from keras_seq2seq.text_graph import arrays, tokenizer
from keras_seq2seq.text_graph.arrays import earlier, ints, later
from keras_seq2seq.text_graph.automaton import Automaton
from keras_seq2seq.text_graph.characters import CharacterTable, cased_letters, members
from keras_seq2seq.text_graph.stream import Stream
from keras_seq2seq.text_graph.tokenizer import Words

_ANY_OTHER = "\U0010fffd"  # a character for private use, which fares as all unlisted ones do


class GraphCoverage:
    def __init__(self, coverage: Coverage) -> None:
        self._coverage = coverage
        self._vocabulary = tokenizer.in_graph(coverage.side.vocabulary)

    def lost(self, texts: Stream) -> Tensor:
        if isinstance(self._vocabulary, Words):
            return self._unknown_words(texts)
        lost = self._is_lost(texts.symbols) > 0
        if self._composed:
            lost &= self._composed.longest(texts).leftmost(texts.size).covered(texts.size) < 1
        return lost

    def needs_bytes(self, symbols: Tensor) -> Tensor:
        return self._table(self._coverage.needs_bytes)(symbols) > 0

    def _unknown_words(self, texts: Stream) -> Tensor:
        inside, opens = Words.words(texts)
        ids = tokenizer.encode_bare(self._coverage.side, texts).symbols
        own = tf.gather(tf.concat([[0], ids], 0), tf.cumsum(ints(opens)))
        is_mark = tf.equal(texts.symbols, ord(UNKNOWN_MARK)) & opens & ~later(inside, False)
        return inside & tf.equal(own, self._coverage.side.vocabulary.unknown_id) & ~is_mark

    @cached_property
    def _is_lost(self) -> CharacterTable:
        return self._table(self._coverage.is_lost)

    @cached_property
    def _composed(self) -> Automaton | None:
        words = dict.fromkeys(sorted(self._coverage.composed), 1)
        return Automaton.of_words(words) if words else None

    def _table(self, test: Callable[[str], bool]) -> CharacterTable:
        listed = self._vocabulary.alphabet() | {UNKNOWN_MARK, *map(chr, range(128))}
        listed |= set(map(chr, np.flatnonzero(members(WHITE))))
        listed |= set(cased_letters() if self._coverage.side.lowercase else ())
        return CharacterTable.of({each: test(each) for each in listed}, test(_ANY_OTHER))


def runs(texts: Stream, flags: Tensor) -> Stream:
    """The runs of flagged characters, with a space between them."""
    parts = earlier(flags, False) & ~flags & ~texts.is_end
    spaced = Stream(
        tf.gather(texts.blanked(parts).symbols, arrays.places_of(flags | parts | texts.is_end))
    )
    return spaced.stripped(tf.equal(spaced.symbols, ord(" ")))
