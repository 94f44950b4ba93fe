"""The loop of `runtime/repairing.py`: attempts, until each sentence passes or has no repair left.

An attempt is one search of some passages, with the checks of its outputs. It is traced once.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.repairing import MOST_ATTEMPTS, TOO_BRIEF
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text import checks as measures
from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.checks import Failure, least_gain
from keras_seq2seq.text.readable import STOPS
from keras_seq2seq.text.spans import SpanKind
from keras_seq2seq.text_graph import arrays, batching, checks, coverage, stand_ins, tokenizer
from keras_seq2seq.text_graph.arrays import Ranges, earlier, indices, ints, later, places_of
from keras_seq2seq.text_graph.batching import Tensors, search_in_batches
from keras_seq2seq.text_graph.characters import is_in
from keras_seq2seq.text_graph.patterns import is_kind
from keras_seq2seq.text_graph.rewriting import GraphRewriter, Rules
from keras_seq2seq.text_graph.sentences import part_starts
from keras_seq2seq.text_graph.stream import Stream

_NO_NUMBER = ord("|")


class Passages(NamedTuple):
    """Each is a range of the sentences' symbols. The flags are those of `runtime.rows.Passage`."""

    starts: Tensor
    ends: Tensor
    sentences: Tensor
    forced: Tensor
    unrepeated: Tensor
    unfinished: Tensor

    def take(self, chosen: Tensor) -> "Passages":
        return Passages(*(tf.gather(part, chosen) for part in self))


@dataclass(frozen=True)
class Job:
    """What all attempts of a call share.

    Attributes:
        symbols: Those of all sentences, as a `Stream` has them.
        rules: Their `free` has a flag for each sentence.
        tags: Each sentence's language tag, if the model has any.
        repairs: Whether numbers, lengths and loops are checked.
        summarizes: Whether the model does.
        search: From some sources' texts, their sentences, their constraints, whether repeats are
            banned and whether it is a repair, to the outputs and measures of at least the first.
        padding: It is added to the length by which sources are batched.
    """

    manifest: Manifest
    rewriter: GraphRewriter
    symbols: Tensor
    rules: Rules
    tags: Ranges | None
    repairs: Tensor
    summarizes: Tensor
    search: Callable[[Stream, Tensor, Tensors, Tensor, Tensor], Tensors]
    padding: Tensor


class Attempt:
    """A row is a passage.

    Attributes:
        texts, kinds: The passages, and the `SpanKind` of each symbol.
        places: Where each of those symbols lies among the job's.
        found: The search's outputs.
        spelt: The text of each output of each row, with its spans back in it.
        failures: A flag for each row, by check.
        usual: How many tokens each row's output might have had.
        uncut: Flags for the symbols of spans, terms and numbers.
        changed: Flags for those of the numbers that were changed.
    """

    def __init__(self, job: Job, passages: Passages, kinds: Tensor, again: Tensor) -> None:
        self._job, self._passages, self._is_repair = job, passages, again & job.repairs
        owners, offsets = arrays.repeated(passages.ends - passages.starts + 1)
        self.places = tf.gather(passages.starts, owners) + offsets
        self.texts = Stream.of(
            Ranges(job.symbols, passages.starts, passages.ends - passages.starts)
        )
        self.kinds = tf.where(self.texts.is_end, 0, tf.gather(kinds, self.places))
        self.rules = job.rules._replace(free=tf.gather(job.rules.free, passages.sentences))
        self.rewritten = job.rewriter.rewrite(self.texts, self.kinds, self.rules)
        self.found = self._searched()
        source_lengths, source_repeats = map(self.found.pop, ("source_lengths", "source_repeats"))
        written, intact = self._spell()
        self._check(written, intact, source_lengths, source_repeats)

    def _searched(self) -> Tensors:
        """A row with forced terms is searched as it stands, and also showing them."""
        job, passages, rewritten = self._job, self._passages, self.rewritten
        own = rows = indices(passages.starts)
        sources = rewritten.texts.only(~rewritten.copied)
        if rewritten.shown is not None:
            twice = places_of((rewritten.term_margins > 0) & passages.forced)
            both = Stream.of(sources).symbols, Stream.of(rewritten.shown.take(twice)).symbols
            sources, rows = Stream(tf.concat(both, 0)).ranges, tf.concat([own, twice], 0)
        if job.tags is not None:
            tags = job.tags.take(tf.gather(passages.sentences, rows)).only(sources.lengths > 0)
            sources = Stream.of(tags, sources).ranges

        def search(some: Tensor) -> Tensors:
            batch = passages.take(its_rows := tf.gather(rows, some))
            constraints = job.rewriter.constraints(rewritten, its_rows, batch.forced)
            texts = Stream.of(sources.take(some))
            return job.search(
                texts, batch.sentences, constraints, batch.unrepeated[0], self._is_repair
            )

        terms = rewritten.required.lengths * ints(passages.forced)
        groups = (tf.gather(each, rows) for each in (terms, passages.unrepeated))
        found = search_in_batches(search, sources.lengths + job.padding, *groups)
        if rewritten.shown is None:
            return found
        shown, status = tf.range(tf.size(own), tf.size(rows)), found["status"]
        sums = tf.reduce_sum(found["token_scores"][:, 0], 1)
        enough = tf.gather(sums, twice) + tf.gather(rewritten.term_margins, twice)
        fits = tf.equal(tf.gather(status, twice), 0) & (enough > tf.gather(sums, shown))
        fits |= tf.equal(tf.gather(status, shown), int(Status.INVALID_INPUT))
        chosen = arrays.scatter(own, twice, tf.where(fits, twice, shown))
        return {x: tf.gather(found[x], own if x.startswith("source") else chosen) for x in found}

    def _spell(self) -> tuple[Stream, Tensor]:
        """Returns what the model wrote for each row, and whether its stand-ins are intact."""
        rewriter, rewritten = self._job.rewriter, self.rewritten
        names = self._job.manifest.rewriter.stand_ins
        ids, lengths = ints(self.found["output_ids"]), ints(self.found["output_lengths"])
        lengths, ranks = tf.reshape(lengths, [-1]), tf.shape(lengths)[1]
        rows, best = indices(lengths) // ranks, indices(self._passages.starts) * ranks
        counts = tf.gather(rewritten.span_counts, rows)

        values = tf.concat([tf.reshape(ids, [-1]), [0]], 0)
        written = Stream.of(Ranges(values, indices(lengths) * tf.shape(ids)[2], lengths))
        self._repeats = tf.gather(checks.repeats(written), best)
        written = tokenizer.decode(names.tokenizer, written, None if names.numbered else counts > 0)
        written = Stream.of(written.ranges, rewritten.texts.only(rewritten.copied).take(rows))
        stop = tf.equal(written.symbols, ord(".")) & arrays.later(written.is_end, False)
        unfinished = written.spread(tf.gather(self._passages.unfinished, rows))
        outputs = rewriter.recased(written.blanked(stop & unfinished, ord(",")), rewritten, rows)

        owners, offsets = arrays.repeated(counts)
        firsts = tf.gather(arrays.counts_before(rewritten.span_counts), tf.gather(rows, owners))
        spans = rewritten.spans.take(firsts + offsets)
        self.spelt, intact = stand_ins.restore(
            names, outputs.ranges, spans, counts, self.rules.complete
        )
        return Stream.of(outputs.ranges.take(best)), tf.gather(intact, best)

    def _check(self, written: Stream, intact: Tensor, source: Tensor, repeats: Tensor) -> None:
        job, rewritten, status = self._job, self.rewritten, self.found["status"]
        manifest, length = job.manifest, ints(self.found["output_lengths"][:, 0])
        at_limit = tf.equal(status, int(Status.HIT_LENGTH_LIMIT))
        valid = status != int(Status.INVALID_INPUT)
        has_spans = rewritten.span_counts > 0
        intact = intact & ~rewritten.crowded | ~(has_spans & self.rules.complete)
        if rewritten.terms is not None:
            counts = rewritten.term_counts * ints(valid)
            wanted = tf.gather(valid, arrays.repeated(rewritten.term_counts)[0])
            has_terms = checks.has_terms(written, rewritten.terms.take(places_of(wanted)), counts)
            intact &= has_terms | self._passages.forced & ~at_limit

        repairs = job.repairs & valid & (source > 0)
        loops = measures.loops(length, self._repeats, repeats)
        refrain = self._passages.unrepeated & measures.is_refrain(source, repeats)
        whole = repairs & ~(at_limit | loops)
        hidden = (self.kinds > 0) | rewritten.edited
        is_name = stand_ins.in_a_name(manifest.rewriter.stand_ins, written.symbols)
        outputs = written.blanked(is_name & written.spread(has_spans), _NO_NUMBER)
        in_numbers, self.changed = checks.numbers(
            self.texts.blanked(hidden | self.texts.spread(~whole) & ~self.texts.is_end, _NO_NUMBER),
            outputs,
        )
        self.uncut = hidden | in_numbers
        self.usual = measures.usual_length(source, manifest.length_rule.ratio)
        characters = self.texts.ranges.lengths
        self.failures = {
            Failure.INVALID: ~valid,
            Failure.LIMIT: at_limit,
            Failure.SPAN: valid & ~intact,
            Failure.PAST_WINDOW: valid & job.summarizes & (source > (manifest.window or 2**30)),
            Failure.LOOP: repairs & (loops | at_limit & (self._repeats > 0)),
            Failure.REFRAIN: repairs & refrain,
            Failure.NUMBER: self.texts.totals(self.changed) > 0,
            Failure.SHORT: whole & measures.is_short(length, self.usual),
            Failure.DOUBT: whole & measures.may_be_short(length, self.usual, characters),
        }


_UNTRIED = 2 * Failure.INVALID  # worse than any attempt


class Outputs(NamedTuple):
    """Of the best attempts. A row is a part of a sentence, and they are in the text's order."""

    sentences: Tensor  # that of each row
    found: Tensors
    spelt: Ranges  # each output of each row
    lost: Ranges
    failures: Tensor  # of each sentence


class _Best(NamedTuple):
    """Of each sentence. The failures of its best attempt are in two sums, since one may lapse."""

    brief: Tensor
    others: Tensor
    excused: Tensor
    wanted_length: Tensor


class _Store(NamedTuple):
    """The rows of all attempts so far."""

    found: Tensors
    spelt: Tensor  # the symbols of a `Stream`
    lost: Tensor  # likewise
    best: Tensor  # where a passage of a best attempt starts, its row plus 1, and elsewhere 0


def search_and_repair(job: Job, first: Passages, kinds: Tensor) -> Outputs:
    """`first` has a passage for each sentence, and `kinds` the `SpanKind` of each symbol."""
    sentence_of, count = Stream(job.symbols).rows, tf.size(first.starts)

    def step(made: Tensor, passages: Passages, kinds: Tensor, old: _Best, store: _Store) -> Any:
        attempt = Attempt(job, passages, kinds, again=made > 0)
        totals = Totals(passages.sentences, count)
        length = totals(attempt.found["output_lengths"][:, 0])
        best, accepted, goes_on = _compared(attempt, totals, length, old)
        store = _stored(job, attempt, passages, store, tf.gather(accepted, sentence_of))

        goes_on &= made + 1 < MOST_ATTEMPTS
        repairs = _Repairs(job, attempt, passages, goes_on, best.excused)
        wanted = tf.where(
            totals(repairs.cut) > 0,
            length + least_gain(totals(attempt.usual * ints(repairs.cut))),
            0,
        )
        parts = repairs.parts()
        again = tf.gather(totals(repairs.any) > 0, parts.sentences)
        pinned = tf.gather(attempt.places, places_of(repairs.pinned))
        kinds = arrays.scatter(kinds, pinned, tf.fill(tf.shape(pinned), int(SpanKind.NUMBER)))
        return (
            made + 1,
            parts.take(places_of(again)),
            kinds,
            best._replace(wanted_length=wanted),
            store,
        )

    zeros, nothing = tf.zeros_like(first.starts), tf.zeros([0], tf.int32)
    *_, best, store = arrays.loop(
        lambda _, passages, *__: tf.size(passages.starts) > 0,
        step,
        *(0, first, kinds, _Best(zeros, zeros + int(_UNTRIED), zeros > 0, zeros)),
        _Store(batching.no_outputs(), nothing, nothing, tf.zeros_like(kinds)),
    )
    places = places_of(store.best > 0)
    rows, ranks = tf.gather(store.best, places) - 1, tf.shape(store.found["scores"])[1]
    owners, offsets = arrays.repeated(tf.zeros_like(rows) + ranks)
    return Outputs(
        sentences=tf.gather(sentence_of, places),
        found={name: tf.gather(each, rows) for name, each in store.found.items()},
        spelt=Stream(store.spelt).ranges.take(tf.gather(rows, owners) * ranks + offsets),
        lost=Stream(store.lost).ranges.take(rows),
        failures=best.brief + best.others,
    )


class Totals:
    """Sums the values of some rows by their sentence. Any other sentence gets 0."""

    def __init__(self, sentences: Tensor, count: Tensor) -> None:
        self._firsts = places_of(sentences != earlier(sentences, -1))
        self._ends = tf.concat([self._firsts[1:], tf.shape(sentences)], 0)
        self._sentences = tf.gather(sentences, self._firsts)
        self._zeros = tf.zeros([count], tf.int32)
        self.searched = arrays.flags_at(self._sentences, count)

    def __call__(self, values: Tensor) -> Tensor:
        sums = arrays.sums(values, self._firsts, self._ends)
        return arrays.scatter(self._zeros, self._sentences, sums)


def _compared(
    attempt: Attempt, totals: Totals, length: Tensor, old: _Best
) -> tuple[_Best, Tensor, Tensor]:
    """Also returns for which sentences this attempt is the best, and which need another."""
    failed = {check: totals(flags) > 0 for check, flags in attempt.failures.items()}
    valid = ~failed[Failure.INVALID]
    excused = old.excused | totals.searched & valid & (length < old.wanted_length)
    brief, others = (
        sum(int(check) * ints(failed[check]) for check in failed if (check in TOO_BRIEF) == wanted)
        for wanted in (True, False)
    )
    brief, old_brief = brief * ints(~excused), old.brief * ints(~excused)
    longer = (old.wanted_length > 0) & (length >= old.wanted_length)
    accepted = totals.searched & (brief + others < old_brief + old.others + ints(longer))
    brief, others = tf.where(accepted, brief, old_brief), tf.where(accepted, others, old.others)
    goes_on = totals.searched & valid & (brief + others > 0)
    return _Best(brief, others, excused, old.wanted_length), accepted, goes_on


def _stored(
    job: Job, attempt: Attempt, passages: Passages, store: _Store, accepted: Tensor
) -> _Store:
    """`accepted` has a flag for each symbol."""
    read = Stream.of(attempt.rewritten.texts)
    lost = coverage.runs(read, job.rewriter.coverage.lost(read))
    rows = indices(passages.starts) + tf.size(store.found["status"]) + 1
    best = arrays.scatter(tf.zeros_like(store.best), passages.starts, rows)
    return _Store(
        found={
            name: batching.stacked(each, attempt.found[name]) for name, each in store.found.items()
        },
        spelt=tf.concat([store.spelt, attempt.spelt.symbols], 0),
        lost=tf.concat([store.lost, lost.symbols], 0),
        best=tf.where(accepted, best, store.best),
    )


class _Repairs:
    """Those for the rows of the `wanted` sentences, as `runtime.repairing._repaired` makes them.

    Attributes:
        cut, any: A flag for each row.
        pinned: Flags for the symbols of the numbers that get a stand-in.
    """

    def __init__(
        self, job: Job, attempt: Attempt, passages: Passages, wanted: Tensor, excused: Tensor
    ) -> None:
        self._attempt, self._passages = attempt, passages
        texts, failed, rules = attempt.texts, attempt.failures, attempt.rules
        wanted, excused = (tf.gather(x, passages.sentences) for x in (wanted, excused))

        def has(kind: SpanKind) -> Tensor:
            return texts.totals(is_kind(attempt.kinds, kind)) > 0

        brief = (failed[Failure.SHORT] | failed[Failure.DOUBT]) & ~excused
        cuts = wanted & (brief | attempt.rewritten.crowded & rules.complete)
        self._starts = part_starts(texts, attempt.uncut, cuts & rules.free & ~has(SpanKind.SPECIAL))
        self.cut = texts.totals(self._starts) > 0
        steers = wanted & ~self.cut & job.manifest.autoregressive
        self.pinned = attempt.changed & texts.spread(steers)
        self._forces = steers & failed[Failure.SPAN] & ~has(SpanKind.NUMBER) & ~passages.forced
        self._bans = steers & failed[Failure.LOOP] & ~passages.unrepeated
        self.any = self.cut | self._forces | self._bans | steers & failed[Failure.NUMBER]

    def parts(self) -> Passages:
        texts, places = self._attempt.texts, self._attempt.places
        starts = places_of(self._starts | earlier(texts.is_end, True))
        rows = tf.gather(texts.rows, starts)
        own, last = self._passages.take(rows), rows != later(rows, -1)
        lasts = arrays.last_before(~is_in(WHITE, texts.symbols), later(starts, 0))
        return Passages(
            starts=tf.gather(places, starts),
            ends=tf.where(last, own.ends, tf.gather(places, tf.maximum(lasts, 0)) + 1),
            sentences=own.sentences,
            forced=own.forced | tf.gather(self._forces, rows),
            unrepeated=own.unrepeated | tf.gather(self._bans, rows),
            unfinished=tf.where(last, ints(own.unfinished), ints(~is_in(STOPS, texts.at(lasts))))
            > 0,
        )
