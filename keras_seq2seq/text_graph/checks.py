"""Checking the numbers, the terms and the repeats of outputs."""

from functools import cache

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text import checks as rules
from keras_seq2seq.text.characters import LETTER, compiled
from keras_seq2seq.text.checks import NumberKind
from keras_seq2seq.text.stand_ins import MOST
from keras_seq2seq.text_graph import arrays, patterns
from keras_seq2seq.text_graph.arrays import Ranges, counts_before, indices, ints, places_of
from keras_seq2seq.text_graph.characters import CharacterTable, every_character, is_in
from keras_seq2seq.text_graph.patterns import is_kind
from keras_seq2seq.text_graph.stream import Stream


def numbers(sources: Stream, outputs: Stream) -> tuple[Tensor, Tensor]:
    """Flags for the symbols of `sources` that lie in any number, and in one that was changed."""
    texts = Stream(tf.concat([sources.symbols, outputs.symbols], 0))  # one automaton reads both
    found, count = patterns.find(rules.NUMBERS, texts), tf.size(sources.ends)
    values = _digit_values()(texts.symbols)
    firsts, lasts = (tf.gather(counts_before(values > 0), x) for x in found[:2])
    digits = Ranges(tf.gather(values, places_of(values > 0)), firsts, lasts - firsts)
    digits = _last(digits, tf.where(is_kind(found.values, NumberKind.DATE), 4, digits.lengths))

    rows = tf.gather(texts.rows, found.starts)
    wanted = (digits.lengths >= rules.FEWEST_DIGITS) & (found.values < int(NumberKind.UNCHECKED))
    checked = places_of(wanted & (rows < count))
    in_row, own_rows = _by_row(texts, tf.gather(found.starts, checked)), tf.gather(rows, checked)
    is_early = indices(checked) - tf.gather(in_row.starts, own_rows) < MOST
    endings = is_kind(tf.gather(found.values, checked), NumberKind.ENDING)

    def occurrences(among: Ranges) -> Tensor:
        """Of each checked number, among its own of those numbers."""
        owners, _ = arrays.repeated((among := among.only(is_early)).lengths)
        both = digits.take(tf.gather(checked, owners)), digits.take(among.joined())
        ending = tf.gather(endings, owners)
        same = arrays.are_equal(*(_last(x, tf.where(ending, 2, x.lengths)) for x in both))
        same |= is_kind(tf.gather(found.values, among.joined()), NumberKind.MYRIADS)
        return arrays.run_sums(same, among.lengths)

    written = occurrences(_by_row(texts, found.starts).take(own_rows + count))
    given = occurrences(in_row._replace(values=checked).cut(MOST).take(own_rows))
    changed = found.take(tf.gather(checked, places_of(~is_early | (written < given))))
    return tuple(x.covered(texts.size)[: sources.size] > 0 for x in (found, changed))


@cache
def _digit_values() -> CharacterTable:
    """One more than its value for a digit, and 0 for any other character."""
    digits = compiled(rules.DIGIT).findall(every_character())
    return CharacterTable.of({each: rules.digit_value(each) + 1 for each in digits})


def _last(sequences: Ranges, most: Tensor) -> Ranges:
    lengths = tf.minimum(sequences.lengths, most)
    return Ranges(sequences.values, sequences.starts + sequences.lengths - lengths, lengths)


def _by_row(texts: Stream, places: Tensor) -> Ranges:
    """For each row, the indices of those sorted places that lie in it."""
    counts = texts.totals(arrays.flags_at(places, texts.size))
    return Ranges(indices(places), counts_before(counts)[:-1], counts)


def has_terms(outputs: Stream, terms: Ranges, counts: Tensor) -> Tensor:
    """A flag for each row. `terms` has those of all rows, and `counts` how many each has."""
    rows, _ = arrays.repeated(counts)
    room = tf.gather(outputs.ranges.lengths, rows) - terms.lengths + 1
    owners, offsets = arrays.repeated(tf.maximum(room, 0))
    starts = tf.gather(tf.gather(outputs.starts, rows), owners) + offsets
    opening = tf.equal(
        outputs.at(starts), ints(tf.gather(terms.values, tf.gather(terms.starts, owners)))
    )
    sought = terms.take(owners).only(opening)
    ends = starts + sought.lengths

    def runs_on(places: Tensor) -> Tensor:
        return is_in(LETTER, outputs.at(places - 1)) & is_in(LETTER, outputs.at(places))

    same = arrays.are_equal(sought, Ranges(outputs.symbols, starts, sought.lengths))
    whole = opening & same & ~runs_on(starts) & ~runs_on(ends)
    written = arrays.run_sums(whole, tf.maximum(room, 0))

    others = Ranges(indices(rows), counts_before(counts)[:-1], counts).take(rows)
    twins = arrays.are_equal(
        terms.take(arrays.repeated(others.lengths)[0]), terms.take(others.joined())
    )
    return arrays.run_sums(written < arrays.run_sums(twins, others.lengths), counts) < 1


def repeats(ids: Stream) -> Tensor:
    """A count for each row."""
    lags, back = tf.range(1, rules.LONGEST_PERIOD + 1), range(rules.LOOP_NGRAM)
    places = tf.expand_dims(indices(ids.symbols), 1)
    reach = places - tf.expand_dims(ids.spread(ids.starts), 1) - (rules.LOOP_NGRAM - 1)
    same = lags <= reach
    for own in (places - each for each in back):
        same &= tf.equal(*(tf.gather(ids.symbols, tf.maximum(x, 0)) for x in (own, own - lags)))
    return ids.totals(tf.reduce_sum(ints(same), 1) > 0)
