"""A model that answers many requests at once. The routes only give its results their shape."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.serving.batching import Batcher, Outcome
from keras_seq2seq.serving.jobs import Job, JobMaker
from keras_seq2seq.serving.metrics import Metrics
from keras_seq2seq.text import sentences


class Service:
    def __init__(
        self, generator: Generator, defaults: Mapping[str, Any], batch_size: int, workers: int
    ) -> None:
        self.metrics, self.jobs = Metrics(), JobMaker(generator.manifest, defaults)
        self._batcher = Batcher(generator, batch_size, workers, self.metrics)
        first = self.jobs.job(["A."], {})  # a first search may take seconds, to trace or compile
        generator.search_rows(first.maker, first.sources[0].rows, batch_size)

    async def job(
        self, texts: Sequence[str | bytes], options: Mapping[str, Any], truncate: bool = False
    ) -> Job:
        return await asyncio.to_thread(self.jobs.job, texts, options, truncate)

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
