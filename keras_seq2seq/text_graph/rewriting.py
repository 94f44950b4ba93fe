"""Rewriting sentences for the model: stand-ins for spans, the glossary's terms, no capitals."""

from functools import partial
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.options import MAX_TERM_TOKENS, MAX_TERMS
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text import rewriting as rules
from keras_seq2seq.text.characters import LETTER, WHITE
from keras_seq2seq.text.spans import SpanKind
from keras_seq2seq.text.stand_ins import MOST, ConstraintKind
from keras_seq2seq.text.terms import ALONE, Glossary, TermStyle, around, folded
from keras_seq2seq.text_graph import arrays
from keras_seq2seq.text_graph.arrays import Ranges, earlier, ints, later, look_up, places_of
from keras_seq2seq.text_graph.automaton import Automaton, Matches
from keras_seq2seq.text_graph.characters import (
    in_capitals,
    in_small_letters,
    into_capitals,
    is_in,
    recased,
)
from keras_seq2seq.text_graph.coverage import GraphCoverage
from keras_seq2seq.text_graph.patterns import is_kind, span_kinds
from keras_seq2seq.text_graph.stand_ins import Spans, looks_alike
from keras_seq2seq.text_graph.stream import BLANK, END, Stream


class Rules(NamedTuple):
    """Those of `text.rewriting.Rules`. Only `free` differs by row."""

    protect: Tensor
    complete: Tensor
    needs_words: Tensor
    free: Tensor


class Rewritten(NamedTuple):
    texts: Ranges
    spans: Spans
    span_counts: Tensor
    required: Ranges  # what each row's output needs: a stand-in's number, or MOST plus a term's
    kinds: Ranges  # likewise, each a `ConstraintKind`
    edited: Tensor
    crowded: Tensor
    copied: Tensor
    terms: Ranges | None  # those of all rows that take no stand-in, as the model writes them
    term_counts: Tensor
    shown: Ranges | None  # if the model can be shown terms
    term_margins: Tensor
    were_in_capitals: Tensor | None  # if the model folds capitals


class GraphRewriter:
    """Terms are numbered from 1, and 0 is no term."""

    def __init__(self, rewriter: rules.Rewriter, glossary: Glossary | None) -> None:
        self._rewriter, self._glossary, self._style = rewriter, glossary, rewriter.style
        self.coverage = GraphCoverage(rewriter.source)
        self._targets = ["", *(glossary.by_folded_words.values() if glossary else ())]
        self._ids = [(), *map(rewriter.forced_ids, self._targets[1:])]

    def without_tags(self, texts: Stream) -> tuple[Ranges | None, Stream]:
        """The language tag that starts each text, with a space after it, and the rest."""
        if not self._rewriter.language_tags:
            return None, texts
        solid = ~is_in(WHITE, texts.symbols)
        starts = arrays.first_from(solid, texts.starts)
        found = self._longest_of(self._rewriter.language_tags, texts, starts)
        lengths = arrays.scatter(
            tf.zeros_like(texts.symbols), found.starts, found.ends - found.starts
        )
        tags = Ranges(texts.symbols, starts, tf.gather(lengths, starts))
        firsts = tf.where(
            tags.lengths > 0, arrays.first_from(solid, starts + tags.lengths), texts.starts
        )
        rest = Stream.of(Ranges(texts.symbols, firsts, texts.ends - firsts))
        return Stream.of(tags, arrays.symbol_where(tags.lengths > 0, BLANK)).ranges, rest

    def kinds(self, texts: Stream) -> Tensor:
        special = self._special_marks(texts)
        kinds = span_kinds(texts.blanked(special, ord(rules.NO_SPAN)))
        return tf.where(special, int(SpanKind.SPECIAL), kinds)

    def rewrite(self, texts: Stream, kinds: Tensor, given: Rules) -> Rewritten:
        special = is_kind(kinds, SpanKind.SPECIAL)
        kept = tf.where(given.protect & ~special | is_kind(kinds, SpanKind.NUMBER), kinds, 0)
        numbers = tf.zeros_like(kinds)
        opens = written = numbers > 0
        read, folds = texts, None
        if self._rewriter.folds_capitals:
            folds = in_capitals(texts.blanked(kinds > 0)) & given.free
            read = in_small_letters(texts, texts.spread(folds) & ~special)
        if self._glossary:
            found = _find_terms(self._glossary, texts.blanked(kinds > 0, ord(rules.NO_TERM)))
            numbers, opens = found.covered(texts.size), arrays.flags_at(found.starts, texts.size)
            written = (
                found._replace(values=self._are_written(texts, kept, found)).covered(texts.size) > 0
            )
            written = written if folds is None else written & ~texts.spread(folds)
        bare = read.blanked(special, ord(rules.NO_SPAN))
        kept = self._with_words(bare, kept, numbers > 0, written, given.protect)

        edited = (kept > 0) | (numbers > 0)
        opens |= (kept > 0) & (earlier(kept, 0) < 1)
        ends = places_of(edited & later(opens | ~edited, True)) + 1
        names, span_counts = texts.counts_in_row(opens & ~written), texts.totals(opens & ~written)
        is_made = opens & (written | (names < MOST))
        edits = Matches(places_of(opens), ends, tf.gather(numbers, places_of(opens)))
        edits = edits.take(places_of(tf.gather(is_made, edits.starts)))
        spans, named = self._spans(texts, kept, edits), ~tf.gather(written, edits.starts)

        required = tf.where(named, tf.gather(names, edits.starts), MOST + edits.values)
        constraint_kinds = tf.where(
            spans.ordered, int(ConstraintKind.ORDERED_STAND_IN), ints(named)
        )
        needed, counts = (
            places_of(~named | given.complete),
            texts.totals(is_made & (written | given.complete)),
        )
        by_row = arrays.counts_before(counts)[:-1], counts
        wordy = (
            is_in(r"\p{L}", texts.symbols)
            | is_in(rules.TRANSLATABLE, texts.symbols) & ~given.needs_words
        )
        wordless = (texts.totals(wordy & ~edited | written) < 1) & (span_counts <= MOST)
        edit = partial(self._edited, read, kept, edits, spans, required)
        shows_terms = self._glossary and self._style != TermStyle.FORCED
        term_counts = texts.totals(opens & written)
        term_numbers = tf.gather(edits.values, places_of(~named))
        spelt = [self._rewriter.tokenizer.decode(ids).strip() for ids in self._ids]
        return Rewritten(
            texts=edit(TermStyle.FORCED).ranges,
            spans=spans.take(places_of(named)),
            span_counts=tf.minimum(span_counts, MOST),
            required=Ranges(tf.concat([tf.gather(required, needed), [0]], 0), *by_row),
            kinds=Ranges(tf.concat([tf.gather(constraint_kinds, needed), [0]], 0), *by_row),
            edited=edited,
            crowded=span_counts > MOST,
            copied=wordless & given.free & (given.protect | (span_counts > 0)),
            terms=Ranges.constant(spelt, term_numbers) if self._glossary else None,
            term_counts=term_counts,
            shown=edit(self._style).ranges if shows_terms else None,
            term_margins=rules.TERM_MARGINS.get(self._style, 0.0)
            * tf.cast(term_counts, tf.float32),
            were_in_capitals=folds,
        )

    def recased(self, outputs: Stream, rewritten: Rewritten, rows: Tensor) -> Stream:
        """Each output in capitals, if the source of its row was."""
        if rewritten.were_in_capitals is None:
            return outputs
        changing = outputs.spread(tf.gather(rewritten.were_in_capitals, rows))
        return into_capitals(outputs, changing & ~self._special_marks(outputs))

    def constraints(self, rewritten: Rewritten, rows: Tensor, forced: Tensor) -> dict[str, Tensor]:
        """The search's inputs for those rows. It flags a row that is cut to just past a limit."""
        required, kinds = (
            x.take(rows).only(forced).cut(MAX_TERMS + 1)
            for x in (rewritten.required, rewritten.kinds)
        )
        table = [*map(self._rewriter.stand_ins.ids, range(MOST)), *self._ids]
        ids = Ranges.constant(table, required.padded(MOST)).cut(MAX_TERM_TOKENS + 1)
        return {
            "constraint_ids": ids.padded(self._rewriter.tokenizer.pad_id),
            "constraint_kinds": kinds.padded(0),
        }

    def _special_marks(self, texts: Stream) -> Tensor:
        if not self._rewriter.special_tokens:
            return tf.fill([texts.size], False)
        found = self._longest_of(self._rewriter.special_tokens, texts)
        return found.leftmost(texts.size).covered(texts.size) > 0

    def _longest_of(self, tokens: tuple[str, ...], texts: Stream, starts: Tensor = None) -> Matches:
        if self._rewriter.source.side.lowercase:
            texts = Stream(recased(folded, texts.symbols))
        return Automaton.of_words(dict.fromkeys(tokens, 1)).longest(texts, starts)

    def _are_written(self, texts: Stream, kept: Tensor, found: Matches) -> Tensor:
        """1 for each term that takes no stand-in."""
        spelt = look_up(list(map(bool, self._ids)), found.values)
        if self._style == TermStyle.FORCED:
            return spelt
        clear = (kept > 0) | texts.is_end | is_in(rules.BEFORE_A_WORD, texts.symbols)
        return spelt * ints(tf.gather(earlier(clear, True), found.starts))

    def _with_words(
        self, texts: Stream, kept: Tensor, in_term: Tensor, written: Tensor, protect: Tensor
    ) -> Tensor:
        rest = texts.blanked((kept > 0) | in_term)
        rare = self.coverage.needs_bytes(rest.symbols) & is_in(rules.KEPT_IF_RARE, rest.symbols)
        rare = (rare | is_in(rules.ALWAYS_KEPT, rest.symbols)) & (rest.symbols > 0x7F)
        odd = (self.coverage.lost(rest) | rare) & protect
        has_stand_ins = texts.totals((kept > 0) | odd | in_term & ~written) > 0
        odd |= looks_alike(self._rewriter.stand_ins, rest.symbols) & texts.spread(has_stand_ins)

        digits = is_in("[0-9]", rest.symbols)
        joins = (
            is_in(rules.IN_A_NUMBER, rest.symbols) & earlier(digits, False) & later(digits, False)
        )
        wordy = is_in(rules.IN_A_WORD, rest.symbols) | joins
        opens = ~(wordy & earlier(wordy, False))
        bounds = tf.concat([places_of(opens), [texts.size]], 0)
        odd_words = arrays.sums(odd, bounds[:-1], bounds[1:]) > 0
        return tf.where(tf.gather(odd_words, tf.cumsum(ints(opens)) - 1), int(SpanKind.FREE), kept)

    def _spans(self, texts: Stream, kept: Tensor, edits: Matches) -> Spans:
        """One for each edit, though a term that is written out needs none."""
        starts, ends, numbers = edits
        before, after = (
            tf.where(tf.equal(x, END), BLANK, x) for x in map(texts.at, (starts - 1, ends))
        )
        closes = tf.equal(tf.gather(kept, starts), int(SpanKind.CLOSING_TAG))
        opens = tf.equal(tf.gather(kept, ends - 1), int(SpanKind.OPENING_TAG))
        targets = Ranges.constant(self._targets, numbers)
        return Spans(
            texts=Ranges(
                tf.concat([texts.symbols, ints(targets.values)], 0),
                tf.where(numbers > 0, texts.size + targets.starts, starts),
                tf.where(numbers > 0, targets.lengths, ends - starts),
            ),
            ordered=arrays.sums(kept >= int(SpanKind.ORDERED), starts, ends) > 0,
            before=before,
            after=after,
            tight_before=is_in(LETTER, before) | closes & ~is_in(WHITE, before),
            tight_after=is_in(LETTER, after) | opens & ~is_in(WHITE, after),
        )

    def _edited(
        self,
        texts: Stream,
        kept: Tensor,
        edits: Matches,
        spans: Spans,
        required: Tensor,
        style: TermStyle,
    ) -> Stream:
        starts, ends, _ = edits
        named, apart = required < MOST, self._rewriter.sets_apart
        replaces = style == TermStyle.REPLACED
        glued = ~is_in(WHITE, spans.before) & (tf.gather(earlier(kept, 0), starts) < 1)
        heads, tails = zip(*(around(style, each) for each in self._targets), strict=True)
        return Stream(
            arrays.spliced(
                texts.symbols,
                starts,
                ends,
                arrays.symbol_where(
                    named & (spans.tight_before | apart) | ~named & glued & replaces, BLANK
                ),
                Ranges.constant([*self._rewriter.stand_ins.names, *heads], required),
                Ranges(texts.symbols, starts, ends - starts).only(~named & (not replaces)),
                Ranges.constant([*[""] * MOST, *tails], required),
                arrays.symbol_where(named & (spans.tight_after | apart), BLANK),
            )
        )


def _find_terms(glossary: Glossary, texts: Stream) -> Matches:
    """A match's value is the number of its term in `by_folded_words`, counted from 1."""
    symbols = recased(folded, texts.symbols)
    white, alone = is_in(WHITE, symbols), is_in(ALONE, symbols)
    closes = (alone | later(alone | white | texts.is_end, True)) & ~texts.is_end
    # The same words, each with one space after it.
    origins, second = arrays.repeated(ints(~white) * (1 + ints(closes)))
    spaced = Stream(tf.where(second > 0, BLANK, tf.gather(symbols, origins)))
    before = earlier(spaced.symbols, END)

    trie = Automaton.of_words(
        {f"{words} ": i for i, words in enumerate(glossary.by_folded_words, 1)}
    )
    found = trie.longest(spaced, places_of(tf.equal(before, BLANK) | tf.equal(before, END)))
    taken = earlier(found.ends, 0)  # the furthest end of an earlier match
    for stride in (2**i for i in range(glossary.most_words.bit_length())):
        taken = tf.maximum(taken, earlier(taken, 0, stride))
    found = found._replace(starts=tf.maximum(found.starts, taken))
    starts, ends, values = found.take(places_of(found.ends > taken))
    return Matches(tf.gather(origins, starts), tf.gather(origins, ends - 1) + 1, values)
