"""A model that answers many requests at once. The routes only give its results their shape."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import islice
from typing import Any

from fastapi import HTTPException

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.jobs import Source
from keras_seq2seq.runtime.notices import prompt_notices
from keras_seq2seq.runtime.options import MAX_SENTENCES, MAX_TEXT_BYTES, SearchOptions
from keras_seq2seq.runtime.prompts import described_prompt, with_prompt
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.serving.batching import Batcher, Outcome
from keras_seq2seq.serving.limits import (
    MAX_REQUEST_SENTENCES,
    MAX_REQUEST_WORK,
    MAX_TERM_CHARACTERS,
    MAX_TERM_MATCHES,
    MAX_TERM_WORDS,
)
from keras_seq2seq.serving.metrics import Metrics
from keras_seq2seq.text import sentences
from keras_seq2seq.text.terms import Glossary


@dataclass(frozen=True)
class Job:
    """All that decides a request's answer. Nothing in it comes from another request."""

    maker: RowMaker
    sources: Sequence[Source]
    notices: Sequence[str]


class Service:
    def __init__(
        self, generator: Generator, defaults: Mapping[str, Any], batch_size: int, workers: int
    ) -> None:
        """`defaults` are the server's search options. A file among them is read only here."""
        self.manifest = manifest = generator.manifest
        self.defaults = manifest.options(defaults)
        self.defaults.check_work()
        checked = vars(self.defaults) | {"glossary": self.defaults.glossary or {}}
        self._given = {name: checked[name] for name, x in defaults.items() if x is not None}
        tokenizer = manifest.source_tokenizer
        self.framing = described_prompt(tokenizer and with_prompt(tokenizer, vars(self.defaults)))
        self.metrics = Metrics()
        self._batcher = Batcher(generator, batch_size, workers, self.metrics)
        first = self.job(["A."], {})  # a first search may take seconds, to trace or compile
        generator.search_rows(first.maker, first.sources[0].rows, batch_size)

    def job(
        self, texts: Sequence[str | bytes], options: Mapping[str, Any], truncate: bool = False
    ) -> Job:
        """A bad option is an error. A bad text only gets no rows. It needs a thread of its own."""
        _check_size(len(texts), 0)
        maker = RowMaker(self.manifest, self._options(options), truncate)
        if options.get("glossary"):
            _check_glossary(maker.options.glossary, texts)

        def rows(text: str | bytes, index: int) -> list[Row]:
            return maker.rows(_readable(text, maker.options), number=index)

        sources, count, work = [], 0, 0
        for index, text in enumerate(texts):
            sources.append(source := Source.of(rows, text, index))
            count += len(source.rows)
            work += sum(maker.shape(row).work for row in source.rows)
            _check_size(count, work)
        return Job(maker, sources, list(prompt_notices(self.manifest, maker.options)))

    def _options(self, given: Mapping[str, Any]) -> SearchOptions:
        if not given:
            return self.defaults
        options = self.manifest.options({**self._given, **given})
        options.check_work()
        return options

    async def results(self, job: Job) -> list[Result]:
        """For each text, what `Generator.results` gives."""
        results = []
        with self._queued(job, streamed=False) as queued:
            outcomes = iter(queued)
            for source in job.sources:
                results.append(source.result([await _result(next(outcomes)) for _ in source.rows]))
        return results

    async def stream(self, job: Job) -> AsyncIterator[tuple[int, Result]]:
        """Each sentence's result, after its text's index. The outputs add up to the text's."""
        with self._queued(job, streamed=True) as queued:
            outcomes = iter(queued)
            for index, (rows, error) in enumerate(job.sources):
                if error:
                    yield index, Result.failed(str(error))
                for row in rows:
                    result = await _result(next(outcomes))
                    yield index, _with_gap(result, row.gap or "", last=row is rows[-1])

    def _queued(self, job: Job, streamed: bool) -> AbstractContextManager[list[Outcome]]:
        rows = [row for source in job.sources for row in source.rows]
        return self._batcher.queued(job.maker, rows, streamed)


async def _result(outcome: Outcome) -> Result:
    if isinstance(result := await outcome, Exception):
        raise result
    return result


def _with_gap(result: Result, gap: str, last: bool) -> Result:
    best = result.hypotheses[0]
    output = best.text or ""
    text = output + gap if last else sentences.join([output, ""], [gap, ""])
    return replace(result, hypotheses=[replace(best, text=text)])


def _readable(text: str | bytes, options: SearchOptions) -> str:
    """Has the limits of an exported file that takes text."""
    text = text.decode() if isinstance(text, bytes) else text
    if (size := len(text.encode())) > MAX_TEXT_BYTES:
        raise InputError(f"It has {size:,} bytes, and may have {MAX_TEXT_BYTES:,}. Split it.")
    may_have_more = options.split_sentences and len(text) > MAX_SENTENCES
    if may_have_more and len(sentences.split(text)) > MAX_SENTENCES:
        raise InputError(f"It has over {MAX_SENTENCES:,} sentences. Split it.")
    return text


def _check_glossary(glossary: Glossary, texts: Sequence[str | bytes]) -> None:
    if glossary.most_words > MAX_TERM_WORDS:
        raise InputError(f"A glossary's source term may have {MAX_TERM_WORDS} words at most.")
    if max(map(len, glossary.terms.values())) > MAX_TERM_CHARACTERS:
        raise InputError(
            f"A glossary's target term may have {MAX_TERM_CHARACTERS} characters at most."
        )
    matches = (match for text in texts if isinstance(text, str) for match in glossary.find(text))
    if any(islice(matches, MAX_TERM_MATCHES, None)):
        cause = f"A request's glossary may match {MAX_TERM_MATCHES:,} times at most. Split it."
        raise HTTPException(413, cause)


def _check_size(count: int, work: int) -> None:
    if count > MAX_REQUEST_SENTENCES:
        cause = f"A request may have {MAX_REQUEST_SENTENCES:,} sentences at most. Split it."
        raise HTTPException(413, cause)
    if work > MAX_REQUEST_WORK:
        raise HTTPException(
            413,
            "The beam size times the length limit, summed over a request's sentences, may be "
            f"{MAX_REQUEST_WORK:,} at most. Split it, or lower beam_size or max_length.",
        )
