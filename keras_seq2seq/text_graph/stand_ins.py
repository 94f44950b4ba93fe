"""Finding the names of stand-ins, and putting their spans back."""

from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import LETTER, WHITE
from keras_seq2seq.text.stand_ins import DIGITS, MOST, StandIns
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, later, places_of
from keras_seq2seq.text_graph.characters import CharacterTable, is_in
from keras_seq2seq.text_graph.stream import BLANK, END, Stream


class Spans(NamedTuple):
    """The fields of `text.stand_ins.Span` for the spans of all rows, in their order."""

    texts: Ranges
    ordered: Tensor
    before: Tensor
    after: Tensor
    tight_before: Tensor
    tight_after: Tensor

    def take(self, chosen: Tensor) -> "Spans":
        return Spans(self.texts.take(chosen), *(tf.gather(part, chosen) for part in self[1:]))

    def and_none(self) -> "Spans":
        """Adds a last one that has no text, and asks for nothing."""
        values, *bounds = self.texts
        fills = False, END, END, False, False
        return Spans(
            Ranges(values, *(tf.concat([part, [0]], 0) for part in bounds)),
            *(tf.concat([part, [fill]], 0) for part, fill in zip(self[1:], fills, strict=True)),
        )


def looks_alike(stand_ins: StandIns, symbols: Tensor) -> Tensor:
    """Flags for where something starts that could come out as a name."""
    first, *others = (is_in(each, symbols) for each in stand_ins.look_alike)
    return first & later(others[0], False) if others else first


def in_a_name(stand_ins: StandIns, symbols: Tensor) -> Tensor:
    starts = looks_alike(stand_ins, symbols)
    return starts | earlier(starts, False) if stand_ins.numbered else starts


def restore(
    stand_ins: StandIns, outputs: Ranges, spans: Spans, counts: Tensor, every: Tensor
) -> tuple[Stream, Tensor]:
    """`counts` has each row's number of spans. Also returns in which rows they are intact."""
    width = len(stand_ins.look_alike)
    every_name = "".join(" " + name for name in stand_ins.names)
    spare = Ranges.constant([every_name], tf.zeros_like(counts))
    texts = Stream.of(outputs, spare._replace(lengths=counts * (1 + width) * ints(every)))
    has_spans = texts.spread(counts > 0)
    is_name = looks_alike(stand_ins, texts.symbols) & has_spans

    # Each name and each `END` has a stretch of text before it.
    ends = places_of(is_name | texts.is_end)
    closes_row = tf.gather(texts.is_end, ends)
    starts = earlier(ends + tf.where(closes_row, 1, width), 0)
    spans, none = spans.and_none(), tf.reduce_sum(counts)
    numbers = _span_numbers(stand_ins, texts, is_name, counts, ends)
    slots = tf.where(every, _slots(numbers, spans.ordered, none), numbers)
    written = is_name & (arrays.indices(is_name) < texts.spread(texts.starts + outputs.lengths))
    right_names = arrays.flags_at(
        tf.gather(ends, places_of(tf.equal(slots, numbers) & (slots < none))), texts.size
    )
    if stand_ins.numbered:
        right_names &= ~later(is_in("[0-9]", texts.symbols), False, by=2)
    intact = tf.equal(texts.totals(written), counts) & tf.equal(
        texts.totals(written & right_names), counts
    )
    earlier_slots = tf.concat([[none], slots[:-1]], 0)
    left, right, filled = spans.take(earlier_slots), spans.take(slots), slots < none

    parted_left = is_in(WHITE, left.after)
    compounds = tf.equal(texts.at(starts), ord("-")) & is_in(LETTER, texts.at(starts + 1))
    compounds &= (parted_left | left.tight_after) & (starts + 1 < ends)
    texts = texts.blanked(arrays.flags_at(tf.gather(starts, places_of(compounds)), texts.size))

    solid = ~is_in(WHITE, texts.symbols)
    first, last = arrays.first_from(solid, starts), arrays.last_before(solid, ends)
    has_core, empty = first < ends, tf.equal(starts, ends)
    shut_left = left.tight_after | has_core & tf.equal(texts.at(first), left.after)
    shut_right = right.tight_before | has_core & tf.equal(texts.at(last), right.before)
    shut_right |= ~filled | earlier(closes_row, True) & ~has_core
    kept_start = tf.where(shut_left, first, starts)
    kept_end = tf.where(shut_right & tf.gather(has_spans, ends), last + 1, ends)

    opens_word, closes_word = (is_in(LETTER, texts.at(x)) & ~empty for x in (starts, ends - 1))
    restored = Stream(
        arrays.interleaved(
            arrays.symbol_where(parted_left & (opens_word | filled & empty), BLANK),
            Ranges(texts.symbols, kept_start, tf.maximum(kept_end - kept_start, 0)),
            arrays.symbol_where(is_in(WHITE, right.before) & closes_word, BLANK),
            right.texts,
            arrays.symbol_where(closes_row, END),
        )
    )
    return restored, intact


def _span_numbers(
    stand_ins: StandIns, texts: Stream, is_name: Tensor, counts: Tensor, places: Tensor
) -> Tensor:
    """Which of all spans the name at each place stands for, or their count if it is none."""
    if stand_ins.numbered:
        firsts = {letter: i * len(DIGITS) for i, letter in enumerate(stand_ins.letters)}
        numbers = CharacterTable.of(firsts, MOST)(texts.at(places))
        numbers += texts.at(places + 1) - ord(DIGITS[0])
    else:
        numbers = tf.gather(texts.counts_in_row(is_name), places)
    rows, earlier_spans = tf.gather(texts.rows, places), arrays.counts_before(counts)
    known = tf.gather(is_name, places) & (numbers < tf.gather(counts, rows))
    return tf.where(known, tf.gather(earlier_spans, rows) + numbers, earlier_spans[-1])


def _slots(numbers: Tensor, ordered: Tensor, none: Tensor) -> Tensor:
    """Only a span's first name counts, and the spans that keep their order take turns."""
    order = arrays.descending(-numbers)
    in_order = tf.gather(numbers, order)
    firsts = tf.gather(order, places_of(in_order != earlier(in_order, -1)))
    slots = tf.where(arrays.flags_at(firsts, tf.size(numbers)), numbers, none)
    turns = places_of(tf.gather(ordered, slots))
    return arrays.scatter(slots, turns, places_of(ordered)[: tf.size(turns)])
