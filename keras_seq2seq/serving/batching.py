"""Gathering the sentences of concurrent requests into batches.

All state belongs to the event loop's thread. Only the search itself runs on other threads.
"""

import asyncio
import math
import time
from collections import deque
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import NamedTuple

from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.results import Result
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.threads import Stopper
from keras_seq2seq.serving.metrics import Metrics

Outcome = asyncio.Future[Result | Exception]

_ONLY_IN_ROWS = ("glossary", "protect", "split_sentences")  # the search never sees these options
_SHORT = 127  # tokens; padding up to this length costs less than a batch of its own
_USUAL_WORK = 4 * 32  # of a sentence: its beam size times its likely output tokens
_SMALL_WORK = 8 * _USUAL_WORK  # of a request
_PAUSE_SHARE, _LONGEST_PAUSE = 0.05, 0.05  # of the last batch's time, and in seconds


class _Sentence(NamedTuple):
    row: Row
    outcome: Outcome
    work: int
    length: int  # of its source or its likely output, whichever is longer

    @classmethod
    def of(cls, maker: RowMaker, row: Row) -> "_Sentence":
        """An output is likely as long as its source, but a high limit leaves it room to ramble."""
        source, beam, limit = maker.shape(row)
        steps = min(max(source, maker.options.min_length, limit // 8), limit)
        return cls(row, Outcome(), beam * steps, max(source, steps))


@dataclass(eq=False)
class _Line:
    """A request's sentences that are not in a batch yet."""

    maker: RowMaker
    options: tuple[object, ...]
    waiting: deque[_Sentence]
    streamed: bool
    started: int = 0

    @property
    def kind(self) -> tuple[object, int]:
        """The next sentence shares a batch only with others of its kind."""
        return self.options, max(len(self.waiting[0].row.source), _SHORT).bit_length()


_Batch = list[tuple[_Line, _Sentence]]


class Batcher:
    """One sentence can take as long as a hundred others, and its search cannot pause. So small
    requests have a lane with threads of its own, in which they pass the large ones.
    """

    def __init__(
        self, generator: Generator, batch_size: int, workers: int, metrics: Metrics
    ) -> None:
        self._small = _Lane(generator, batch_size, workers, metrics)
        self._large = _Lane(generator, batch_size, workers, metrics)
        metrics.waiting_sentences.set_function(lambda: self._small.waiting + self._large.waiting)

    @contextmanager
    def queued(
        self, maker: RowMaker, rows: Sequence[Row], streamed: bool
    ) -> Iterator[list[Outcome]]:
        """Gives each row's outcome. At the end, the work for those that have none is given up."""
        sentences = [_Sentence.of(maker, row) for row in rows]
        outcomes = [each.outcome for each in sentences]
        if not streamed:
            sentences.sort(key=lambda each: (len(each.row.constraints), len(each.row.source)))
        options = tuple(x for name, x in vars(maker.options).items() if name not in _ONLY_IN_ROWS)
        line = _Line(maker, options, deque(sentences), streamed)
        is_long = any(each.length > _SHORT for each in sentences)
        is_large = is_long or sum(each.work for each in sentences) > _SMALL_WORK
        lane = self._large if is_large else self._small
        lane.join(line)
        try:
            yield outcomes
        finally:
            lane.leave(line)
            for outcome in outcomes:
                outcome.cancel()


class _Lane:
    """Requests take turns, a sentence each, so a long one does not hold up those behind it."""

    def __init__(
        self, generator: Generator, batch_size: int, workers: int, metrics: Metrics
    ) -> None:
        self._generator, self._batch_size, self._workers = generator, batch_size, workers
        self._lines: deque[_Line] = deque()
        self._searching = 0  # sentences
        self._tasks: set[asyncio.Task[None]] = set()
        self._arrival = asyncio.Event()
        self._threads = ThreadPoolExecutor(workers, "search")
        self._metrics = metrics

    @property
    def waiting(self) -> int:
        return sum(len(line.waiting) for line in self._lines)

    def join(self, line: _Line) -> None:
        if not line.waiting:
            return
        self._lines.append(line)
        self._arrival.set()
        self._tasks = {task for task in self._tasks if not task.done()}
        while len(self._tasks) < self._workers:
            self._tasks.add(asyncio.create_task(self._work()))

    def leave(self, line: _Line) -> None:
        if line.waiting:
            self._lines.remove(line)

    async def _work(self) -> None:
        while self._lines:
            batch, start = self._next_batch(), time.monotonic()
            self._metrics.batch_sentences.observe(len(batch))
            self._searching += len(batch)
            await self._answer(batch)
            self._searching -= len(batch)
            answered = len({line for line, _ in batch if not line.waiting})
            await self._pause(answered, _PAUSE_SHARE * (time.monotonic() - start))

    def _next_batch(self) -> _Batch:
        """The first in line decides its kind. Whoever gets a place then goes to the back."""
        kind = self._lines[0].kind
        even_share = math.ceil((self.waiting + self._searching) / self._workers)
        size, work_left = min(self._batch_size, even_share), self._batch_size * _USUAL_WORK
        # A stream's batches start at one sentence and double, so that its first line comes soon.
        turns = deque((line, line.started + 1 if line.streamed else size) for line in self._lines)
        batch: _Batch = []
        while turns and len(batch) < size and work_left > 0:
            line, places = turns.popleft()
            if line.kind != kind:
                continue
            batch.append((line, sentence := line.waiting.popleft()))
            line.started += 1
            work_left -= sentence.work
            self._lines.remove(line)
            if line.waiting:
                self._lines.append(line)
                if places > 1:
                    turns.append((line, places - 1))
        return batch

    async def _answer(self, batch: _Batch) -> None:
        outcomes, stopper = [sentence.outcome for _, sentence in batch], Stopper()
        # Before the search ends, they are all done only if nobody waits for any of them.
        asyncio.gather(*outcomes, return_exceptions=True).add_done_callback(
            lambda _: stopper.stop()
        )
        results: list[Result | Exception] = []
        try:
            results += await asyncio.get_running_loop().run_in_executor(
                self._threads, stopper.call, self._search, batch
            )
        except Exception as error:
            if len(lines := dict.fromkeys(line for line, _ in batch)) > 1 and not stopper.stopped:
                for line in lines:  # only the request that caused it may fail
                    await self._answer([entry for entry in batch if entry[0] is line])
                return
            results = [error] * len(batch)
        for outcome, result in zip(outcomes, results, strict=True):
            if not outcome.cancelled():
                outcome.set_result(result)

    def _search(self, batch: _Batch) -> list[Result]:
        rows = [sentence.row for _, sentence in batch]
        return self._generator.search_rows(batch[0][0].maker, rows, self._batch_size)

    async def _pause(self, answered: int, seconds: float) -> None:
        """Clients that were just answered often ask again at once, and would just miss a batch."""
        expected = min(self.waiting + answered, self._batch_size)
        with suppress(TimeoutError):
            async with asyncio.timeout(min(seconds, _LONGEST_PAUSE)):
                while self.waiting < expected:
                    self._arrival.clear()
                    await self._arrival.wait()
