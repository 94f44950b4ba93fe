"""Checking each sentence's output, and searching again, with a repair, where it fails."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from functools import reduce
from typing import NamedTuple

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.options import Status, Task
from keras_seq2seq.runtime.results import Result, join_results, status_of
from keras_seq2seq.runtime.rows import Passage, Row, RowMaker
from keras_seq2seq.text import checks
from keras_seq2seq.text.characters import blanked, compiled, is_in
from keras_seq2seq.text.checks import Failure
from keras_seq2seq.text.readable import STOPS
from keras_seq2seq.text.sentences import clauses
from keras_seq2seq.text.spans import SpanKind
from keras_seq2seq.text.stand_ins import ConstraintKind
from keras_seq2seq.text.tokenizer import sides_of

MOST_ATTEMPTS = 4
NARROWEST_BEAM = 4  # in a repair. A greedy search that went astray once mostly does so again.
TOO_BRIEF = Failure.SHORT | Failure.DOUBT
_NONE = Failure(0)


def for_repairs(maker: RowMaker) -> RowMaker:
    """The one for every attempt but the first."""
    options = maker.options
    if not (options.repair and options.task == Task.TRANSLATE and maker.manifest.can_steer):
        return maker
    return replace(maker, options=options.replace(beam_size=max(options.beam_size, NARROWEST_BEAM)))


class _Verdict(NamedTuple):
    failures: Failure
    numbers: Sequence[tuple[int, int]] = ()  # the ranges of those that were changed
    usual: int = 0  # the tokens that its output might have had
    uncut: bytes = b""  # for each character, whether it lies in a span, a term or a number


class Attempts:
    """The searches for one row. Give `add` the results of `next_rows` until there are none."""

    best: Result

    def __init__(self, maker: RowMaker, row: Row) -> None:
        """`maker` comes from `for_repairs`."""
        self.next_rows, self._maker, self._count = [row], maker, 0
        self._failures: Failure | None = None  # of the best
        self._wanted_length = 0  # of the next output, if it comes from more parts than the last
        self._excused = _NONE

    def add(self, results: list[Result]) -> None:
        rows, self.next_rows = self.next_rows, []
        if rows[0].passage is None:
            (self.best,) = results
            return
        self._count += 1
        verdicts = [_verdict(self._maker, *each) for each in zip(rows, results, strict=True)]
        failures = reduce(operator.or_, (each.failures for each in verdicts))
        length = sum(len(each.hypotheses[0].ids) for each in results)
        if length < self._wanted_length and Failure.INVALID not in failures:
            self._excused = TOO_BRIEF  # the parts say no more than the whole did
        failures &= ~self._excused
        best = None if self._failures is None else self._failures & ~self._excused
        is_longer = 0 < self._wanted_length <= length
        if best is None or failures < best + is_longer:
            self.best, best = self._joined(rows, results), failures
        self._failures = best
        self.best = replace(self.best, status=status_of(best))
        if best and Failure.INVALID not in failures and self._count < MOST_ATTEMPTS:
            self._plan(rows, verdicts, length)

    def _joined(self, rows: list[Row], results: list[Result]) -> Result:
        lost_in = self._maker.manifest.rewriter.source.lost_text
        parts = [
            replace(result, lost_text=lost_in(row.rewritten.text))
            for row, result in zip(rows, results, strict=True)
        ]
        return join_results(parts, [""] * len(parts)) if parts[1:] else parts[0]

    def _plan(self, rows: list[Row], verdicts: list[_Verdict], length: int) -> None:
        verdicts = [each._replace(failures=each.failures & ~self._excused) for each in verdicts]
        plans = [_repaired(self._maker, *each) for each in zip(rows, verdicts, strict=True)]
        if plans == [[row.passage] for row in rows]:
            return
        cut = [each.usual for each, plan in zip(verdicts, plans, strict=True) if len(plan) > 1]
        self._wanted_length = length + checks.least_gain(sum(cut)) if cut else 0
        passages = [passage for plan in plans for passage in plan]
        before, after = rows[0].ends[0], rows[-1].ends[1]
        try:
            self.next_rows = [
                self._maker.with_passage(
                    rows[0]._replace(ends=(before * (i == 1), after * (i == len(passages)))), each
                )
                for i, each in enumerate(passages, 1)
            ]
        except InputError:  # the repair is past a limit, so the status stands
            return


def _verdict(maker: RowMaker, row: Row, result: Result) -> _Verdict:
    assert row.passage
    if result.status == Status.INVALID_INPUT:
        return _Verdict(Failure.INVALID)
    manifest, options, rewritten = maker.manifest, maker.options, row.rewritten
    at_limit, summarizes = result.status == Status.HIT_LENGTH_LIMIT, options.task == Task.SUMMARIZE
    repairs = options.repair and options.task == Task.TRANSLATE
    if not (repairs or summarizes or rewritten.spans or rewritten.required):
        return _Verdict(Failure.LIMIT if at_limit else _NONE)
    rewriter, ids = manifest.rewriter, result.hypotheses[0].ids
    written = rewriter.written(ids, rewritten)
    source = sides_of(rewriter.tokenizer).source.encode_bare(row.read)

    terms = [x for x, kind in rewritten.required if kind == ConstraintKind.TERM]
    spelt = [rewriter.tokenizer.decode(each).strip() for each in terms]
    intact = row.passage.forced and not at_limit or checks.has_terms(written, spelt)
    if rewritten.spans and row.rules.complete:
        intact &= not rewritten.crowded and rewriter.stand_ins.are_intact(written, rewritten.spans)
    failed = {
        Failure.LIMIT: at_limit,
        Failure.SPAN: not intact,
        Failure.PAST_WINDOW: summarizes and len(source) > (manifest.window or len(source)),
    }
    hidden = _either(row.passage.kinds, rewritten.edited)
    numbers, usual = [], checks.usual_length(len(source), manifest.length_rule.ratio)
    if repairs and source and not row.truncated:
        repeats, source_repeats = checks.repeats(ids), checks.repeats(source)
        loops = checks.loops(len(ids), repeats, source_repeats)
        refrain = checks.is_refrain(len(source), source_repeats)
        failed[Failure.REFRAIN] = refrain and row.passage.unrepeated
        failed[Failure.LOOP] = loops or at_limit and repeats > 0
        if not (at_limit or loops):
            if rewritten.spans:
                written = compiled("".join(rewriter.stand_ins.look_alike)).sub("|", written)
            visible = blanked(row.passage.text, hidden, "|")
            numbers = checks.changed_numbers(visible, written)
            hidden = _either(hidden, checks.number_kinds(visible))
            failed[Failure.NUMBER] = bool(numbers)
            failed[Failure.SHORT] = checks.is_short(len(ids), usual)
            failed[Failure.DOUBT] = checks.may_be_short(len(ids), usual, len(row.passage.text))
    return _Verdict(Failure(sum(each for each in failed if failed[each])), numbers, usual, hidden)


def _either(marks: bytes, others: bytes) -> bytes:
    return bytes(map(max, marks, others)) if any(others) else marks


def _repaired(maker: RowMaker, row: Row, verdict: _Verdict) -> list[Passage]:
    """What to search in the row's place. Where part of it is missing, only that is mended."""
    assert row.passage
    (text, kinds, forced, unrepeated, unfinished), failures = row.passage, verdict.failures
    crowded = row.rewritten.crowded and row.rules.complete
    cuts = (failures & TOO_BRIEF or crowded) and row.rules.free and SpanKind.SPECIAL not in kinds
    if cuts and len(parts := clauses(text, verdict.uncut)) > 1:
        going_on = [*(not is_in(STOPS, text[end - 1]) for _, end in parts[:-1]), unfinished]
        return [
            Passage(text[start:end], kinds[start:end], forced, unrepeated, goes_on)
            for (start, end), goes_on in zip(parts, going_on, strict=True)
        ]
    marked = bytearray(kinds)
    for start, end in verdict.numbers if maker.manifest.autoregressive else ():
        marked[start:end] = [SpanKind.NUMBER] * (end - start)
    if maker.manifest.can_steer:
        # A number that is forced makes the model ramble, which is worse than a status.
        forced |= Failure.SPAN in failures and SpanKind.NUMBER not in kinds
        unrepeated |= Failure.LOOP in failures
    return [Passage(text, bytes(marked), forced, unrepeated, unfinished)]
