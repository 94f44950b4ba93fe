"""From a source to the rows of a search, within its limits, and from rows to a graph's inputs."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from keras_seq2seq.errors import InputError, first_few
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import (
    MAX_BATCH_WORK,
    MAX_MEMORY,
    MAX_ROW_WORK,
    MAX_TERM_TOKENS,
    MAX_TERMS,
    MEMORY_ROUNDING,
    SearchOptions,
    Task,
)
from keras_seq2seq.runtime.prompts import added_length
from keras_seq2seq.runtime.sources import pad
from keras_seq2seq.text import checks, sentences, terms
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.readable import core_of, readable
from keras_seq2seq.text.rewriting import Rewritten, Rules
from keras_seq2seq.text.stand_ins import ConstraintKind
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of
from keras_seq2seq.text.vocabulary import checked_text

_MAX_BATCH_TOKENS = 8192  # more is no faster
_TOKEN_BYTES = 4  # about

Ids = tuple[int, ...]
OR_TRUNCATE = ", or let generate or evaluate --truncate it"
SEED_STEP = 1_000_003  # from one sentence of a text to the next


class TooManyTerms(InputError):
    """The fault of no option and no caller, so it costs only its own source an output."""


class Passage(NamedTuple):
    """A sentence or a part of one, and how it is to be searched."""

    text: str
    kinds: bytes  # the `SpanKind` of each character
    forced: bool = False  # its stand-ins and terms are
    unrepeated: bool = False  # repeats are banned
    unfinished: bool = False  # its sentence goes on, so its output must not end with a full stop


class Row(NamedTuple):
    """A source, or one of its sentences. Only that of a text has a `passage`."""

    source: np.ndarray
    target_prefix: Ids = ()
    given: Sequence[Ids] = ()  # the caller's constraints
    seed: int = 0
    gap: str | None = None  # what follows it, if it was split off
    truncated: bool = False
    passage: Passage | None = None
    rules: Rules = Rules()
    rewritten: Rewritten = Rewritten("")
    tag: str = ""  # a language's, which goes before the passage
    ends: tuple[str, str] = ("", "")  # what stands before and after it, and stays

    @property
    def read(self) -> str:
        """What the model reads of its passage."""
        text = "" if self.rewritten.copied else self.rewritten.text
        return text and self.tag + text

    @property
    def forced(self) -> Sequence[tuple[Ids, ConstraintKind]]:
        return self.rewritten.required if self.passage and self.passage.forced else ()

    @property
    def constraints(self) -> list[Ids]:
        return [*(ids for ids, _ in self.forced), *self.given]

    @property
    def unrepeated(self) -> bool:
        return bool(self.passage and self.passage.unrepeated)


class SearchShape(NamedTuple):
    """The sizes of a row's search, which are no less than the graph will reckon."""

    source: int = 0
    beam: int = 0
    output: int = 0

    @property
    def work(self) -> int:
        return self.beam * self.output


@dataclass(frozen=True)
class RowMaker:
    manifest: Manifest
    options: SearchOptions
    truncate: bool = False

    def rows(
        self, source: Any, prefix: Any = None, constraints: Any = None, number: int = 0
    ) -> list[Row]:
        """A source with a prefix or constraints of its own stays whole."""
        if isinstance(constraints, str):
            raise InputError(f"Expected a list of terms; got {constraints!r:.80}.")
        prefix = self._target_prefix(prefix)
        constraints = [] if constraints is None else [self._term(each) for each in constraints]
        if (prefix or constraints) and not self.manifest.autoregressive:
            raise InputError("This model's decoder cannot be given tokens that it must produce.")
        row = Row(np.zeros(0), prefix, constraints, number % 2**31)
        if not (isinstance(source, str) and self.manifest.sources.tokenized):
            return [self._with_source(row, source)]
        options, free = self.options, not (prefix or constraints)
        complete, translates = options.task != Task.SUMMARIZE, options.task == Task.TRANSLATE
        rules = Rules(options.glossary, options.protect, complete, translates, free)
        tag, source = self.manifest.rewriter.without_tag(source)
        row = row._replace(rules=rules, tag=tag)
        return [
            self._sentence(row._replace(seed=(number + SEED_STEP * i) % 2**31, gap=gap), part)
            for i, (part, gap) in enumerate(
                sentences.split(source, options.split_sentences and free)
            )
        ]

    def with_passage(self, row: Row, passage: Passage) -> Row:
        rewritten = self.manifest.rewriter.rewrite(passage.text, passage.kinds, row.rules)
        row = row._replace(passage=passage, rewritten=rewritten)
        return self._with_source(row, row.read)

    def showing_terms(self, row: Row) -> Row | None:
        """The same row with its forced terms in its source, if it has any and still fits."""
        if not (row.forced and row.rewritten.shown):
            return None
        text = row.tag + row.rewritten.shown
        shown = row._replace(source=self.manifest.sources.prepare(text, self.manifest.tokenizer))
        fits = len(shown.source) <= self._longest_source and not self._excess(shown)
        return shown if fits else None

    def text_of(self, row: Row, ids: list[int]) -> str | None:
        """What an output of that row says."""
        if not self.manifest.tokenizer:
            return None
        rewriter = self.manifest.rewriter
        written = rewriter.written(ids, row.rewritten)
        if row.passage and row.passage.unfinished and written.endswith("."):
            written = written[:-1] + ","
        if row.rewritten.spans:
            written = rewriter.stand_ins.restore(written, row.rewritten.spans, row.rules.complete)
        return written.join(row.ends)

    def batches(self, rows: Sequence[Row], size: int, workers: int = 1) -> Iterator[list[int]]:
        """Yields the indices of rows of like length, within the graph's limits.

        A batch's rows have equally many terms, since all pay for the widest beam among them.
        The workers share `max_memory`.
        """
        keys = [((len(row.constraints), row.unrepeated), len(row.source)) for row in rows]
        batch: list[int] = []
        largest = SearchShape()
        for index in sorted(range(len(rows)), key=keys.__getitem__):
            own = self.shape(rows[index])
            largest = SearchShape(*map(max, largest, own))
            if batch and (
                len(batch) >= size
                or keys[index][0] != keys[batch[0]][0]
                or len(batch) * own.source >= _MAX_BATCH_TOKENS
                or (len(batch) + 1) * largest.work > MAX_BATCH_WORK
                or (len(batch) + 1) * self.memory(largest) > self.options.max_memory / workers
            ):
                yield batch
                batch, largest = [], own
            batch.append(index)
        if batch:
            yield batch

    def memory(self, shape: SearchShape) -> float:
        """In GiB."""
        return MEMORY_ROUNDING * self.manifest.footprint.gib(*shape, self.options.sampling)

    def graph_inputs(self, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        inputs = self.manifest.sources.graph_batch([row.source for row in rows])
        inputs |= self.manifest.option_inputs(self.options)
        if self.manifest.tokenizer and self.options.n_best > 1:  # some may spell the same text
            inputs["n_best"] = np.array(min(2 * self.options.n_best, 1024), np.int64)
        if self.manifest.autoregressive:
            most = max(len(row.constraints) for row in rows)
            each = [ids for row in rows for ids in [*row.constraints, *[()] * most][:most]]
            longest = max(map(len, each), default=0)
            inputs["constraint_ids"] = self._padded(each).reshape(len(rows), most, longest)
            kinds = [[kind for _, kind in row.forced] for row in rows]
            inputs["constraint_kinds"] = pad(
                kinds, (len(rows), most), ConstraintKind.TERM, np.int64
            )
            inputs["prefix_ids"] = self._padded([row.target_prefix for row in rows])
            if rows[0].unrepeated and not self.options.no_repeat_ngram_size:
                size = checks.banned_ngram_size(self.manifest.vocab_size)
                inputs["no_repeat_ngram_size"] = np.array(size, np.int64)
            inputs["row_seeds"] = np.array([row.seed for row in rows], np.int64)
        return inputs

    def _sentence(self, row: Row, text: str) -> Row:
        rewriter, rules = self.manifest.rewriter, row.rules
        if self.manifest.graph_tokenizes:
            encoded = checked_text(row.tag + text).encode()
            return row._replace(source=np.frombuffer(encoded, np.uint8))
        kinds = rewriter.kinds(text)
        if rules.protect:
            text, kinds = readable(text, kinds)
        peels = rules.protect and rules.complete and rules.free
        start, end = core_of(text, kinds) if peels else (0, len(text))
        # Only the best output is checked, and no free search writes the unknown token.
        forced = self.options.n_best > 1 or not rewriter.stand_ins.numbered
        passage = Passage(text[start:end], kinds[start:end], forced and self.manifest.can_steer)
        return self.with_passage(row._replace(ends=(text[:start], text[end:])), passage)

    def _with_source(self, row: Row, source: Any) -> Row:
        manifest = self.manifest
        prepared = manifest.sources.prepare(source, manifest.tokenizer)
        too_long = len(prepared) > self._longest_source
        if too_long and not self.truncate:
            raise InputError(
                f"Its length is {len(prepared):,}, and the model takes at most "
                f"{self._longest_source:,} tokens. Split it{OR_TRUNCATE}."
            )
        if manifest.source_tokenizer:
            prepared = sides_of(manifest.source_tokenizer).source.shorten(
                prepared, self._longest_source
            )
        if manifest.needs_language and not self.options.target_language:
            _check_language(manifest.text_tokenizer(), prepared)
        given, refusal = row.constraints, TooManyTerms if row.forced else InputError
        if len(given) > MAX_TERMS or sum(map(len, given)) > MAX_TERM_TOKENS:
            raise refusal(
                f"Its output would need {len(given)} terms and spans of {sum(map(len, given))} "
                f"tokens in all. The limits are {MAX_TERMS} and {MAX_TERM_TOKENS}. Split it."
            )
        row = row._replace(source=prepared[: self._longest_source], truncated=too_long)
        if excess := self._excess(row):
            raise refusal(excess)
        return row

    def _excess(self, row: Row) -> str | None:
        """Why the row cannot be searched even alone."""
        shape, width = self.shape(row), "n_best" if self.options.sampling else "beam_size"
        if shape.work > MAX_ROW_WORK:
            return (
                f"The beam size times the length limit is {shape.work:,}, and may be "
                f"{MAX_ROW_WORK:,} at most. Lower {width} or max_length."
            )
        if (needed := self.memory(shape)) <= self.options.max_memory:
            return None
        by_length = self.memory(SearchShape(shape.source)) > self.options.max_memory
        remedy = "Split it" if by_length else f"Lower {width} or max_length"
        return (
            f"With {shape.source:,} source tokens, a beam of {shape.beam:,} and up to "
            f"{shape.output:,} output tokens, the search may take "
            f"{math.ceil(needed * 1000) / 1000:g} GiB, and max_memory is "
            f"{self.options.max_memory:g}. {remedy}{', or raise that' * (needed <= MAX_MEMORY)}."
        )

    @cached_property
    def _added(self) -> int:
        """The tokens that the search may add to a source."""
        tokenizer = self.manifest.source_tokenizer
        return added_length(tokenizer, self.options) if tokenizer else 0

    @property
    def _longest_source(self) -> int:
        if (longest := self.manifest.max_source_length - self._added) < 1:
            raise InputError("The prefix leaves no room for a source. Shorten it.")
        return longest

    def shape(self, row: Row) -> SearchShape:
        options, rule = self.options, self.manifest.length_rule
        source, required = len(row.source) + self._added, sum(map(len, row.constraints))
        if self.manifest.graph_tokenizes:
            source //= _TOKEN_BYTES
        learnt = math.ceil(rule.ratio * source + 1e-3) + len(row.target_prefix) + required
        limit = options.max_length or max(learnt, options.min_length) + rule.margin
        beam_size = 2 * options.n_best if options.sampling else options.beam_size
        limit = min(limit, self.manifest.max_target_length)
        return SearchShape(source, beam_size + required, limit)

    def _target_prefix(self, prefix: Any) -> Ids:
        if isinstance(prefix, str):
            side = sides_of(self.manifest.text_tokenizer()).target
            # Except among characters, a space belongs to the token after it.
            text = prefix if side.vocabulary.kind == "char" else prefix.rstrip()
            if side.vocabulary.unknown_id in (prefix := side.encode_bare(text)):
                raise InputError(f"The target vocabulary cannot spell the prefix {text!r:.80}.")
        ids = self.manifest.target_ids(() if prefix is None else prefix)
        if len(ids) > self.manifest.max_target_length:
            raise InputError(
                f"Its target has {len(ids):,} tokens, and the model gives at most "
                f"{self.manifest.max_target_length:,}."
            )
        return ids

    def _term(self, term: Any) -> Ids:
        if isinstance(term, str):
            return terms.term_ids(term, self.manifest.text_tokenizer())
        return self.manifest.target_ids(term)

    def _padded(self, rows: Sequence[Any]) -> np.ndarray:
        shape = (len(rows), max(map(len, rows), default=0))
        return pad(rows, shape, self.manifest.pad_id, np.int64)


def _check_language(tokenizer: Tokenizer, source: np.ndarray) -> None:
    languages, own = Languages.of(tokenizer), sides_of(tokenizer).source.unframed(source)
    first = own[: len(languages.before_tag) + 1]
    if own and (languages.forced or set(first).isdisjoint(languages.ids)):
        raise InputError(
            "This model has several target languages, and will not guess. Give a "
            f"target_language (--target-language): {first_few(languages.codes)}."
        )
