"""One search of some passages, with the checks of its outputs: a step of `repairing`."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text import checks as measures
from keras_seq2seq.text.checks import Failure
from keras_seq2seq.text_graph import arrays, checks, stand_ins, tokenizer
from keras_seq2seq.text_graph.arrays import Ranges, indices, ints, places_of
from keras_seq2seq.text_graph.batching import Tensors, search_in_batches
from keras_seq2seq.text_graph.rewriting import GraphRewriter, Rules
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
