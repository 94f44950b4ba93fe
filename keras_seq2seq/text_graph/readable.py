"""Making sentences readable for a model, and finding the ends that a model need not see."""

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text import readable as rules
from keras_seq2seq.text.characters import LETTER, WHITE
from keras_seq2seq.text.spans import SpanKind
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import earlier, ints, later, look_up, places_of
from keras_seq2seq.text_graph.automaton import Automaton
from keras_seq2seq.text_graph.characters import CharacterTable, is_in
from keras_seq2seq.text_graph.patterns import is_kind
from keras_seq2seq.text_graph.stream import END, Stream

_DIGITS = {each: int(each, 16) for each in "0123456789abcdefABCDEF"}


def readable(texts: Stream, kinds: Tensor, wanted: Tensor) -> tuple[Stream, Tensor]:
    """Changes nothing unless that is `wanted`."""
    in_entity = is_kind(kinds, SpanKind.ENTITY) & wanted
    starts = places_of(in_entity & tf.equal(texts.symbols, ord("&")))
    ends = places_of(in_entity & tf.equal(texts.symbols, ord(";"))) + 1
    characters = _characters_of(texts, starts, ends)
    spelt = places_of(is_in(rules.SPELT_OUT, characters))
    starts, ends, characters = (tf.gather(x, spelt) for x in (starts, ends, characters))
    gone = arrays.covered(starts + 1, ends, tf.ones_like(starts), texts.size) > 0
    symbols = arrays.scatter(texts.symbols, starts, characters)
    kinds = arrays.scatter(kinds, starts, tf.zeros_like(starts))

    symbols, kinds = (tf.gather(x, places_of(~gone)) for x in (symbols, kinds))
    in_a_word = earlier(is_in(rules.SPACED_LETTER, symbols), False)
    unseen = is_in(rules.ZERO_WIDTH_SPACE, symbols) & in_a_word
    kept = places_of(~((unseen | is_in(rules.INVISIBLE, symbols)) & (kinds < 1) & wanted))
    symbols, kinds = tf.gather(symbols, kept), tf.gather(kinds, kept)
    letters = is_in(LETTER, symbols)
    typed = (
        is_in(rules.FOR_AN_APOSTROPHE, symbols) & earlier(letters, False) & later(letters, False)
    )
    return Stream(tf.where(typed & (kinds < 1) & wanted, ord("'"), symbols)), kinds


def _characters_of(texts: Stream, starts: Tensor, ends: Tensor) -> Tensor:
    """That of each entity, or 0."""
    names = Automaton.of_words({name: ord(x) for name, x in rules.NAMED_ENTITIES.items()})
    found = names.longest(texts, starts)
    named = arrays.scatter(tf.zeros_like(texts.symbols), found.starts, found.values)

    numbered = tf.equal(texts.at(starts + 1), ord("#"))
    in_hex = ints(is_in("[xX]", texts.at(starts + 2)))
    lengths = (ends - starts - 3 - in_hex) * ints(numbered)
    lengths *= ints(lengths <= rules.LONGEST_NUMBER)
    owners, powers = arrays.repeated(lengths)
    digits = CharacterTable.of(_DIGITS)(
        tf.gather(texts.symbols, tf.gather(ends, owners) - 2 - powers)
    )
    weights = [base**power for power in range(rules.LONGEST_NUMBER) for base in (10, 16)]
    values = digits * look_up(weights, 2 * powers + tf.gather(in_hex, owners))
    codes = arrays.run_sums(values, lengths)  # the running sum may wrap round
    codes = tf.where(tf.equal(codes, rules.WINDOWS_APOSTROPHE), ord("’"), codes)
    return tf.where(numbered, codes * ints(codes < END), tf.gather(named, starts))


def cores(texts: Stream, kinds: Tensor) -> tuple[Tensor, Tensor]:
    """The start and the end of each row's."""
    opening, closing = (is_kind(kinds, x) for x in (SpanKind.OPENING_TAG, SpanKind.CLOSING_TAG))
    outer = is_kind(kinds, SpanKind.EMOJI) | is_in(WHITE, texts.symbols) | opening
    starts = arrays.first_from(~outer, texts.starts)
    ends = tf.maximum(arrays.last_before(~(outer | closing), texts.ends) + 1, starts)

    tags = opening | closing
    first, last = arrays.first_from(tags, starts), arrays.last_before(tags, ends)
    kinds = tf.concat([[0], kinds, [0]], 0)
    closes_first = (first < ends) & is_kind(tf.gather(kinds, first + 1), SpanKind.CLOSING_TAG)
    opens_last = (first < ends) & is_kind(tf.gather(kinds, last + 1), SpanKind.OPENING_TAG)
    opens_last &= ~is_in(rules.STOPS, texts.at(ends - 1))
    from_a_tag = tf.minimum(starts, arrays.first_from(tags, texts.starts))
    to_a_tag = tf.maximum(ends, arrays.last_before(tags, texts.ends) + 1)
    return tf.where(closes_first, from_a_tag, starts), tf.where(opens_last, to_a_tag, ends)
