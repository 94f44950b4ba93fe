"""A model that answers many requests at once. The routes only give its results their shape."""

import asyncio
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from keras_seq2seq.runtime.generators.base import Generator
from keras_seq2seq.runtime.results import Result, join_results
from keras_seq2seq.serving.batching import Batcher, Outcome
from keras_seq2seq.serving.jobs import Job, JobMaker
from keras_seq2seq.serving.metrics import Metrics
from keras_seq2seq.text import sentences


class Service:
    def __init__(
        self, generator: Generator, defaults: Mapping[str, Any], batch_size: int, workers: int
    ) -> None:
        generator.keeps_going = True
        self.metrics, self.jobs = Metrics(), JobMaker(generator.manifest, defaults)
        self._generator = generator
        self._batcher = Batcher(generator, batch_size, workers, self.metrics)
        first = self.jobs.job(["A."], {})  # a first search may take seconds, to trace or compile
        generator.search_rows(first.maker, first.rows, batch_size, None)

    async def job(
        self, texts: Sequence[str | bytes], options: Mapping[str, Any], truncate: bool = False
    ) -> Job:
        return await asyncio.to_thread(self.jobs.job, texts, options, truncate)

    async def results(self, job: Job) -> list[Result]:
        """For each text, what `Generator.search` gives."""
        results = []
        with self._queued(job, streamed=False) as queued:
            outcomes = iter(queued)
            for rows in job.rows:
                if isinstance(rows, str):
                    results.append(Result.failed(rows))
                    continue
                parts = [await _result(next(outcomes)) for _ in rows]
                results.append(join_results(parts, [row.gap or "" for row in rows]))
        return results

    async def stream(self, job: Job) -> AsyncIterator[tuple[int, Result]]:
        """Each sentence's result, after its text's index. The outputs add up to the text's."""
        with self._queued(job, streamed=True) as queued:
            outcomes = iter(queued)
            for index, rows in enumerate(job.rows):
                if isinstance(rows, str):
                    yield index, Result.failed(rows)
                    continue
                for row in rows:
                    result = await _result(next(outcomes))
                    yield index, _with_gap(result, row.gap or "", last=row is rows[-1])

    def _queued(self, job: Job, streamed: bool) -> AbstractContextManager[list[Outcome]]:
        rows = [row for own in job.rows if not isinstance(own, str) for row in own]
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
