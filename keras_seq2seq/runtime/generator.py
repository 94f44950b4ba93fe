"""The public methods that generate, and the one pass behind them in every runtime.

A call becomes a job. Its rows are batched, searched, checked, repaired and joined.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any, TypeVar, Unpack

import numpy as np

from keras_seq2seq.audio import is_one_recording
from keras_seq2seq.docstrings import filled
from keras_seq2seq.errors import InputError, check_positive, notify
from keras_seq2seq.runtime.jobs import BATCH_SIZE, Job, Progress, as_list, score_job, search_job
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.notices import notices_by_index
from keras_seq2seq.runtime.options import Options, Status, takes_options
from keras_seq2seq.runtime.repairing import Attempts, for_repairs
from keras_seq2seq.runtime.results import Result, better, read_result
from keras_seq2seq.runtime.rows import Row, RowMaker, TooManyTerms
from keras_seq2seq.runtime.threads import before_run, current_stopper, workers_for
from keras_seq2seq.runtime.transcribing import transcribe
from keras_seq2seq.text.tokenizer import Tokenizer

_ARGUMENTS = """
    sources: Texts, lists of ids, or [length, features] arrays of vectors. For a speech model,
        paths of audio files, arrays of mono samples at 16 kHz, or (samples, rate) pairs.
    prefixes: For each source, how its output starts: a text, ids or None.
    constraints: For each source, a list of texts or lists of ids that its output needs.
    truncate: Cut a source that is too long, and flag its result, instead of refusing it.
    batch_size: How many sources are searched at once. It does not change the outputs.
    first_index: Where the sources start in a longer stream, since a sample depends on it.
    progress: Called after each batch with the number of sources done in it.
"""

_ROWS_FOR_A_WORKER = 4  # with fewer, reading the weights takes most of its time
_NOT_FINITE = (
    "No output gets a finite score. Either the options rule every token out, or training diverged."
)

B = TypeVar("B")
T = TypeVar("T")


class SourceError(InputError):
    """Says which source is at fault, so that a caller can name its file and line instead."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(f"sources[{index}]: {cause}")
        self.index = index
        self.cause = cause


class SearchArguments(Options, total=False):
    prefixes: Iterable[Any] | None
    constraints: Iterable[Any] | None
    truncate: bool
    batch_size: int
    first_index: int
    progress: Progress | None


class Generating:
    """What a `Seq2Seq` and an opened export have in common."""

    def _generator(self, workers: int | None = 1) -> "Generator":
        """An export keeps the workers with which it was opened."""
        raise NotImplementedError

    @takes_options(like=search_job)
    @filled(arguments=_ARGUMENTS)
    def generate(self, sources: Iterable[Any], **options: Unpack[SearchArguments]) -> list[Any]:
        """Translates each source: a text into a text, and ids into ids.

        >>> import keras_seq2seq as ks
        >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
        >>> model.generate(["dog", "cat"], beam_size=2)
        ['Hund', 'Katze']

        Args:
            {arguments}

        {options}

        Returns:
            An output for each source, or with `n_best` above 1 a list of them, best first.
            Outputs are ids if the sources are, or if there is no tokenizer.
        """
        generator = self._generator()
        sources = _listed(generator.manifest, sources)
        results, n_best = _search_or_raise(generator, sources, options)
        for notice in notices_by_index(results):
            notify(notice)
        outputs = []
        for source, result in zip(sources, results, strict=True):
            gave_ids = generator.manifest.sources.tokenized and not isinstance(source, str)
            found = [x.ids if gave_ids or x.text is None else x.text for x in result.hypotheses]
            outputs.append(found if n_best > 1 else found[0])
        return outputs

    @takes_options(like=search_job)
    @filled(arguments=_ARGUMENTS)
    def search(self, sources: Iterable[Any], **options: Unpack[SearchArguments]) -> list[Result]:
        """Like `generate`, but returns ids, scores and status too.

        >>> import keras_seq2seq as ks
        >>> model = ks.OnnxGenerator("model.onnx")  # from the example in help(ks.export_onnx)
        >>> (result,) = model.search(["dog"], n_best=2)
        >>> best, second = result.hypotheses
        >>> best.text, len(best.ids), best.score > second.score, result.status.name
        ('Hund', 4, True, 'FINISHED')

        Args:
            {arguments}

        {options}

        Returns:
            A result for each source, with `hypotheses` (best first), `status`, `truncated`,
            `lost_text`, `shortened` and `error`. A hypothesis has `text`, `ids`, `token_scores`
            and `score`. A recording's result also has `language`, and `segments`, each with
            `start` and `end` in seconds and `text`.
        """
        generator = self._generator()
        return _search_or_raise(generator, _listed(generator.manifest, sources), options)[0]

    def score(
        self,
        pairs: Iterable[Any],
        *,
        length_penalty: float = 1.0,
        batch_size: int = BATCH_SIZE,
        max_memory: float | None = None,
        progress: Progress | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
        prefix: str | None = None,
    ) -> list[float]:
        """Says how likely the model finds each pair's target, given its source.

        >>> import keras_seq2seq as ks
        >>> model = ks.OnnxGenerator("model.onnx")  # from the example in help(ks.export_onnx)
        >>> right, wrong = model.score([("dog", "Hund"), ("dog", "Katze")])
        >>> wrong < right < 0
        True

        Args:
            pairs: (source, target) pairs. A side is a text or a list of ids.
            length_penalty: A score is the summed log-probability over length ** this. So 1 gives
                the mean over the target's tokens and its end, and 0 their sum.
            batch_size: How many pairs are scored at once.
            max_memory: GiB that a batch may take beside the weights.
            progress: Called after each batch with the number of pairs done in it.
            source_language, target_language, prefix: As for `generate`.

        Returns:
            For each pair, the score of its target, with no splitting and no stand-ins.
        """
        generator = self._generator()
        given: dict[str, Any] = {
            "source_language": source_language,
            "target_language": target_language,
        }
        given |= {"prefix": prefix, "max_memory": max_memory}
        job = score_job(generator.manifest, pairs, length_penalty, batch_size, progress, **given)
        return [result.hypotheses[0].score for result in _finish_or_raise(generator, job)]


def _listed(manifest: Manifest, sources: Iterable[Any]) -> list[Any]:
    if manifest.transcribes and (isinstance(sources, str) or is_one_recording(sources)):
        raise InputError("Expected a list of sources. For one recording, pass [recording].")
    return as_list("sources", sources)


def _search_or_raise(
    generator: "Generator", sources: list[Any], options: Mapping[str, Any]
) -> tuple[list[Result], int]:
    """Also returns `n_best`."""
    if not generator.manifest.transcribes:
        job = search_job(generator.manifest, sources, **options)
        return _finish_or_raise(generator, job), job.maker.options.n_best
    results: list[Result] = []
    for result in transcribe(generator, sources, **options):
        if result.error:
            raise SourceError(len(results), result.error)
        results.append(result)
    return results, 1


def _finish_or_raise(generator: "Generator", job: Job) -> list[Result]:
    """Spans that cannot be forced are not the caller's mistake, and cost only their own output."""
    for index, source in enumerate(job.sources):
        if source.error and not isinstance(source.error, TooManyTerms):
            raise SourceError(index, str(source.error))
    results = generator.finish(job)
    for index, (source, result) in enumerate(zip(job.sources, results, strict=True)):
        if result.error and not (source.error or any(row.forced for row in source.rows)):
            raise SourceError(index, result.error)
    return results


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
        if self.manifest.transcribes:
            return list(transcribe(self, sources, **arguments))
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
            return batch, self._search_batch(maker, [rows[i] for i in batch])

        def room_for(row: Row) -> float:
            """How many like it fit in `max_memory`."""
            return maker.options.max_memory / max(maker.memory(maker.shape(row)), 1e-9)

        longest = max(rows, key=lambda row: len(row.source))
        workers = self.workers_for(min(len(rows) // _ROWS_FOR_A_WORKER, int(room_for(longest))))
        batch_size = min(batch_size, math.ceil(len(rows) / workers))
        # The longest go first, so that the workers finish together.
        batches, at_once = list(maker.batches(rows, batch_size, workers))[::-1], []
        for batch in batches:
            if room_for(rows[batch[0]]) < workers:
                yield from self.in_parallel(searched, [batch])
            else:
                at_once.append(batch)
        yield from self.in_parallel(searched, at_once)

    def workers_for(self, batches: int) -> int:
        """Those that it was given, or else as many as the work can use."""
        if self._chosen is not None and (wanted := workers_for(batches)) > self._chosen:
            self._chosen = wanted  # a change may take time, so a short call makes none
            self._take_workers(wanted)
        return self._workers

    def in_parallel(self, search: Callable[[B], T], batches: Sequence[B]) -> Iterator[T]:
        """Yields in the batches' order."""

        def unless_stopped(batch: B) -> T:
            before_run()
            return search(batch)

        if min(self._workers, len(batches)) <= 1:
            yield from map(unless_stopped, batches)
            return
        context, stopper = copy_context(), current_stopper()
        with ThreadPoolExecutor(self._workers) as pool:  # once closed, it starts no more of them
            work = partial(stopper.call, unless_stopped)
            try:
                yield from pool.map(lambda x: context.copy().run(work, x), batches)
            except (KeyboardInterrupt, SystemExit):
                stopper.stop()  # the pool waits for its batches, and those of speech take long
                raise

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
