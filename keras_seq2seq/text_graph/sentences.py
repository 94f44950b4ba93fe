"""Cutting texts into sentences and clauses, and joining their outputs."""

from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.sentences import (
    ABBREVIATIONS,
    BOUNDARIES,
    ENDS,
    LONGEST_PART,
    MERE_SPACE,
    NO_END,
    RANK_STEP,
    WIDE_CLOSER,
    WIDE_MARK,
)
from keras_seq2seq.text.spans import SpanKind
from keras_seq2seq.text_graph import arrays, patterns
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, later, places_of
from keras_seq2seq.text_graph.characters import is_in
from keras_seq2seq.text_graph.patterns import span_kinds
from keras_seq2seq.text_graph.stream import BLANK, END, Stream


class Sentences(NamedTuple):
    """Each text has at least one."""

    texts: Ranges
    gaps: Ranges
    only_spaces: Tensor  # in its gap
    last: Tensor  # of its text
    owners: Tensor  # the number of its text
    by_text: Ranges  # the sentences' numbers

    def grouped(self, values: Tensor) -> Ranges:
        """A value for each sentence, as a sequence for each text."""
        return self.by_text._replace(values=values)


def split(texts: Stream, at_sentences: Tensor, most: int) -> tuple[Sentences, Tensor]:
    """`at_sentences` has a flag for each text. Also returns which texts have at most `most`
    sentences. Any other stays whole.
    """
    texts = texts.keep(texts.spread(texts.totals(~is_in(WHITE, texts.symbols)) > 0))
    spans, dots = span_kinds(texts), patterns.kinds(ABBREVIATIONS, texts)
    ends = patterns.find(ENDS, texts)
    real = tf.gather(tf.equal(spans, 0) & (dots != NO_END), ends.starts)
    breaks = arrays.flags_at(ends.take(places_of(real)).ends, texts.size)

    splits, white = texts.spread(at_sentences), is_in(WHITE, texts.symbols)
    in_gap = white & (tf.equal(spans, 0) | ~splits) | splits & tf.equal(spans, int(SpanKind.BAR))
    more_than_space = in_gap & ~is_in(MERE_SPACE, texts.symbols)

    # Before each other character lies a gap, mostly an empty one. Some of them end a sentence.
    gap_ends = places_of(~in_gap)
    gap_starts, last = earlier(gap_ends, -1) + 1, tf.gather(texts.is_end, gap_ends)
    signalled = arrays.sums(splits & (breaks | more_than_space), gap_starts, gap_ends + 1) > 0
    leading = earlier(last, True) & (gap_ends > gap_starts)
    cuts, row_ends = last | signalled | leading, places_of(last) + 1
    few = arrays.sums(cuts, earlier(row_ends, 0), row_ends) <= most
    chosen = places_of(last | cuts & tf.gather(texts.spread(few), gap_ends))
    gap_starts, gap_ends, last = (tf.gather(x, chosen) for x in (gap_starts, gap_ends, last))

    starts, counted = earlier(gap_ends + ints(last), 0), places_of(last) + 1
    firsts = earlier(counted, 0)
    sentences = Sentences(
        texts=Ranges(texts.symbols, starts, gap_starts - starts),
        gaps=Ranges(texts.symbols, gap_starts, gap_ends - gap_starts),
        only_spaces=tf.equal(arrays.sums(more_than_space, gap_starts, gap_ends), 0),
        last=last,
        owners=tf.gather(texts.rows, gap_ends),
        by_text=Ranges(arrays.indices(last), firsts, counted - firsts),
    )
    return sentences, few


def in_parts(sentences: Sentences, of_parts: Tensor) -> Sentences:
    """The same texts with a sentence for each part. `of_parts` has the sentence of each."""
    ends = of_parts != later(of_parts, -1)
    last = ends & tf.gather(sentences.last, of_parts)
    counted = places_of(last) + 1
    return Sentences(
        texts=sentences.texts.take(of_parts),
        gaps=sentences.gaps.take(of_parts).only(ends),
        only_spaces=~ends | tf.gather(sentences.only_spaces, of_parts),
        last=last,
        owners=tf.gather(sentences.owners, of_parts),
        by_text=Ranges(arrays.indices(last), earlier(counted, 0), counted - earlier(counted, 0)),
    )


def join(outputs: Stream, sentences: Sentences) -> Stream:
    stops = arrays.last_before(~is_in(WIDE_CLOSER, outputs.symbols), outputs.ends)
    loose = sentences.only_spaces & ~sentences.last
    wide = is_in(WIDE_MARK, outputs.at(stops))
    return Stream(
        arrays.interleaved(
            outputs.ranges,
            sentences.gaps.only(~(loose & wide)),
            arrays.symbol_where(loose & ~wide & tf.equal(sentences.gaps.lengths, 0), BLANK),
            arrays.symbol_where(sentences.last, END),
        )
    )


def part_starts(texts: Stream, uncut: Tensor, wanted: Tensor) -> Tensor:
    """Flags for where a further part of a `wanted` row starts."""
    found = patterns.find(BOUNDARIES, texts)
    ranks = arrays.scatter(tf.zeros_like(texts.symbols), found.ends, found.values)
    ranks *= ints(~earlier(uncut, False))

    lengths = texts.ranges.lengths
    counts = tf.maximum((lengths + (LONGEST_PART - 1)) // LONGEST_PART, 2)
    rows, numbers = arrays.repeated((counts - 1) * ints(wanted))
    steps = tf.gather(lengths // counts, rows)
    firsts = tf.gather(texts.starts, rows) + steps * (numbers + 1) - steps // 2
    # The first of the best places has the highest merit, and its offset can be read from that.
    offsets, reach = tf.range(LONGEST_PART), tf.expand_dims(steps // 2, 1)
    places = tf.minimum(tf.expand_dims(firsts, 1) + offsets, texts.size - 1)
    near = tf.gather(ranks, places) * ints(offsets < 2 * reach)
    merits = (RANK_STEP * near - tf.abs(offsets - reach)) * RANK_STEP + (RANK_STEP - 1 - offsets)
    best = tf.reduce_max(tf.pad(tf.where(near > 0, merits, 0), [[0, 1], [0, 0]]), 1)[:-1]
    chosen = firsts + (RANK_STEP - 1) - best % RANK_STEP
    return arrays.flags_at(tf.gather(chosen, places_of(best > 0)), texts.size)
