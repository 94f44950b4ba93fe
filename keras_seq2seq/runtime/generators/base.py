"""From a job to its results, the same in every runtime: batch, search, check, repair, join."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from keras_seq2seq.errors import check_positive
from keras_seq2seq.runtime.cores import workers_for
from keras_seq2seq.runtime.generating import Generating
from keras_seq2seq.runtime.generating import SourceError as SourceError
from keras_seq2seq.runtime.jobs import BATCH_SIZE as BATCH_SIZE
from keras_seq2seq.runtime.jobs import Job, search_job
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.repairing import Attempts, for_repairs
from keras_seq2seq.runtime.results import Result, better, read_result
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.stopping import before_run
from keras_seq2seq.text.tokenizer import Tokenizer

_NOT_FINITE = (
    "No output gets a finite score. Either the options rule every token out, or training diverged."
)


class Generator(Generating, ABC):
    """A runtime supplies the manifest and `run`. Threads can share it, if it is given `workers`.

    Here a source that cannot be served is a failed result. Only the public methods raise for one.
    """

    def __init__(self, manifest: Manifest, workers: int | None = 1) -> None:
        """`workers` is how many batches are searched at once. With None, the work decides."""
        check_positive(workers=workers)
        self.manifest, self._workers = manifest, workers or 1
        self._chosen = None if workers else 0  # the most workers that any call has wanted

    @property
    def tokenizer(self) -> Tokenizer | None:
        return self.manifest.tokenizer

    @abstractmethod
    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Runs the search graph on one batch."""

    def results(self, sources: Iterable[Any], **arguments: Any) -> list[Result]:
        """As `search`, but it goes on past a bad source."""
        return self.finish(search_job(self.manifest, sources, **arguments))

    def finish(self, job: Job) -> list[Result]:
        """A result for each source."""
        rows = [row for source in job.sources for row in source.rows]
        shares = [1 / len(source.rows) for source in job.sources for _ in source.rows]

        def done(indices: Iterable[int]) -> None:
            if job.progress:
                job.progress(sum(shares[i] for i in indices))

        found = iter(self.search_rows(job.maker, rows, job.batch_size, done))
        return [source.result(list(islice(found, len(source.rows)))) for source in job.sources]

    def search_rows(
        self,
        maker: RowMaker,
        rows: Sequence[Row],
        batch_size: int,
        done: Callable[[Iterable[int]], None] = lambda _: None,
    ) -> list[Result]:
        """One for each row, checked and repaired. `done` is told the indices of each batch."""
        repairer = for_repairs(maker)
        waiting = attempts = [Attempts(repairer, row) for row in rows]
        while waiting:
            parts = [part for each in waiting for part in each.next_rows]
            found = iter(self._search_once(maker, parts, batch_size, done))
            for each in waiting:
                each.add(list(islice(found, len(each.next_rows))))
            waiting = [each for each in waiting if each.next_rows]
            maker, done = repairer, lambda _: None
        return [_concluded(maker, row, each.best) for row, each in zip(rows, attempts, strict=True)]

    def _search_once(
        self, maker: RowMaker, rows: Sequence[Row], batch_size: int, done: Callable[..., None]
    ) -> list[Result]:
        """A row with forced terms is searched as it stands, and also showing them."""
        shown = {i: other for i, row in enumerate(rows) if (other := maker.showing_terms(row))}
        found: dict[int, Result] = {}
        for indices, results in self._in_batches(maker, [*rows, *shown.values()], batch_size):
            found.update(zip(indices, results, strict=True))
            done(i for i in indices if i < len(rows))
        for place, i in enumerate(shown, start=len(rows)):
            found[i] = better(found[i], found[place], rows[i].rewritten.term_margin)
        return [found[i] for i in range(len(rows))]

    def _in_batches(
        self, maker: RowMaker, rows: Sequence[Row], batch_size: int
    ) -> Iterator[tuple[list[int], list[Result]]]:
        """Yields each batch's indices with its results."""

        def searched(batch: list[int]) -> tuple[list[int], list[Result]]:
            before_run()
            return batch, self._search_batch(maker, [rows[i] for i in batch])

        def room_for(row: Row) -> float:
            """How many like it fit in `max_memory`."""
            return maker.options.max_memory / max(maker.memory(maker.shape(row)), 1e-9)

        if self._chosen is not None:
            longest = max(rows, key=lambda row: len(row.source))
            wanted = min(workers_for(len(rows)), max(int(room_for(longest)), 1))
            if wanted > self._chosen:  # a change may take time, so a short call makes none
                self._chosen = wanted
                self._take_workers(wanted)
        workers = self._workers
        batch_size = min(batch_size, math.ceil(len(rows) / workers))
        # The longest go first, so that the workers finish together.
        batches, at_once = list(maker.batches(rows, batch_size, workers))[::-1], []
        for batch in batches:
            if min(workers, len(batches)) <= 1 or room_for(rows[batch[0]]) < workers:
                yield searched(batch)
            else:
                at_once.append(batch)
        with ThreadPoolExecutor(workers) as pool:
            yield from pool.map(searched, at_once)  # once closed, it starts no more of them

    def _search_batch(self, maker: RowMaker, rows: Sequence[Row]) -> list[Result]:
        outputs = self.run(self._inputs(maker, rows))
        return [read_result(outputs, i, partial(maker.text_of, row)) for i, row in enumerate(rows)]

    def _inputs(self, maker: RowMaker, rows: Sequence[Row]) -> dict[str, np.ndarray]:
        return maker.graph_inputs(rows)

    def _take_workers(self, workers: int) -> None:
        self._workers = workers

    def _generator(self, workers: int | None = 1) -> "Generator":
        return self


def _concluded(maker: RowMaker, row: Row, result: Result) -> Result:
    if result.status == Status.INVALID_INPUT:
        return Result.failed(result.error or _NOT_FINITE)
    hypotheses = result.hypotheses[: maker.options.n_best]
    return replace(result, hypotheses=hypotheses, truncated=row.truncated)
