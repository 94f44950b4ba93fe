"""The loop of `runtime/repairing.py`: attempts, until each sentence passes or has no repair left.

The search is traced once, inside it.
"""

from typing import Any, NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.repairing import MOST_ATTEMPTS, TOO_BRIEF
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.characters import WHITE
from keras_seq2seq.text.checks import Failure, least_gain
from keras_seq2seq.text.readable import STOPS
from keras_seq2seq.text.spans import SpanKind
from keras_seq2seq.text_graph import arrays, batching, coverage
from keras_seq2seq.text_graph.arrays import Ranges, earlier, indices, ints, later, places_of
from keras_seq2seq.text_graph.attempt import Attempt, Job, Passages
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.characters import is_in
from keras_seq2seq.text_graph.patterns import is_kind
from keras_seq2seq.text_graph.sentences import part_starts
from keras_seq2seq.text_graph.stream import Stream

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
