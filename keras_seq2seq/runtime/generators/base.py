"""The steps around a search that are the same in every runtime: encode, batch, decode."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.errors import InputError, check_positive, notify
from keras_seq2seq.runtime.cores import workers_for
from keras_seq2seq.runtime.framing import FRAMING
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.notices import framing_notices, notify_by_index
from keras_seq2seq.runtime.options import GREEDY, SearchOptions, Status
from keras_seq2seq.runtime.repairing import Attempts, for_repairs
from keras_seq2seq.runtime.results import Result, better, join_results, read_result
from keras_seq2seq.runtime.rows import Row, RowMaker, TooManyTerms
from keras_seq2seq.runtime.stopping import before_run
from keras_seq2seq.text.tokenizer import Tokenizer, sides_of

BATCH_SIZE = 32


class SourceError(InputError):
    """Says which source is at fault, so that a caller can name its file and line instead."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(f"sources[{index}]: {cause}")
        self.index = index
        self.cause = cause


class Generator(ABC):
    """A runtime supplies the manifest and `run`. Threads can share it, if it is given `workers`.

    `runtime/generating.py` describes the arguments of `generate`, `search` and `score`.
    """

    def __init__(self, manifest: Manifest, workers: int | None = 1) -> None:
        """`workers` is how many batches are searched at once. With None, the work decides."""
        check_positive(workers=workers)
        self.manifest, self._workers = manifest, workers or 1
        self._chosen = None if workers else 0  # the most workers that any call has wanted
        self.keeps_going = False  # a source that cannot be served gets a failed result, no error

    @property
    def tokenizer(self) -> Tokenizer | None:
        return self.manifest.tokenizer

    @abstractmethod
    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Runs the search graph on one batch."""

    def generate(self, sources: Iterable[Any], **options: Any) -> list[Any]:
        sources = _as_list("sources", sources)
        results = self.search(sources, **options)
        notify_by_index(results)
        several = (options.get("n_best") or self.manifest.defaults.n_best) > 1
        outputs = []
        for source, result in zip(sources, results, strict=True):
            as_ids = self.tokenizer is None or np.ndim(source) == 1
            found = [each.ids if as_ids else each.text for each in result.hypotheses]
            outputs.append(found if several else found[0])
        return outputs

    def search(
        self,
        sources: Iterable[Any],
        *,
        prefixes: Iterable[Any] | None = None,
        constraints: Iterable[Any] | None = None,
        truncate: bool = False,
        batch_size: int = BATCH_SIZE,
        first_index: int = 0,
        progress: Callable[[float], object] | None = None,
        **options: Any,
    ) -> list[Result]:
        maker = RowMaker(self.manifest, self.manifest.options(options), truncate, self._workers)
        sources = _as_list("sources", sources)
        for name in ("glossary", "protect"):
            if options.get(name) and not all(isinstance(source, str) for source in sources):
                raise InputError(f"{name} needs sources that are texts. Give constraints instead.")
        for notice in framing_notices(self.manifest, maker.options):
            notify(notice)
        rows = self._rows(maker, sources, prefixes, constraints, first_index)
        return self.search_rows(maker, rows, batch_size, progress)

    def score(
        self,
        pairs: Iterable[Any],
        *,
        length_penalty: float = 1.0,
        batch_size: int = BATCH_SIZE,
        max_memory: float | None = None,
        progress: Callable[[float], object] | None = None,
        source_language: str | None = None,
        target_language: str | None = None,
        prefix: str | None = None,
    ) -> list[float]:
        if not self.manifest.autoregressive:
            raise InputError("This model's decoder cannot score a given target.")
        sources, targets = [], []
        for index, (source, target) in enumerate(checked_pairs(pairs)):
            try:  # as ids, since a pair is scored as it stands
                sources.append(self.manifest.sources.prepare(source, self.tokenizer))
                targets.append(self._whole_target(target))
            except ValueError as error:
                raise SourceError(index, str(error)) from None
        given: dict[str, Any] = dict(
            zip(FRAMING, (source_language, target_language, prefix), strict=True)
        )
        given["max_memory"] = max_memory
        own = vars(self.manifest.options(given))
        kept = {name: own[name] for name in given}
        options = SearchOptions(**GREEDY, length_penalty=length_penalty, **kept)
        maker = RowMaker(self.manifest, options, workers=self._workers)
        results = self.search_rows(maker, self._rows(maker, sources, targets), batch_size, progress)
        return [result.hypotheses[0].score for result in results]

    def _whole_target(self, target: Any) -> list[int]:
        if isinstance(target, str):
            target = sides_of(self.manifest.text_tokenizer()).target.encode_bare(target)
        ends = (self.manifest.pad_id, self.manifest.eos_id)
        return [*(i for i in self.manifest.target_ids(target) if i not in ends), ends[1]]

    def _rows(
        self,
        maker: RowMaker,
        sources: Sequence[Any],
        prefixes: Iterable[Any] | None = None,
        constraints: Iterable[Any] | None = None,
        first_index: int = 0,
    ) -> list[list[Row] | str]:
        """Each source's rows, or why it has none. Its index tells its samples from a twin's."""
        given = zip(
            sources,
            _one_each("prefixes", prefixes, len(sources)),
            _one_each("constraints", constraints, len(sources)),
            strict=True,
        )
        rows: list[list[Row] | str] = []
        for index, (source, prefix, terms) in enumerate(given):
            try:
                terms = () if terms is None else terms
                rows.append(maker.rows(source, prefix, terms, first_index + index))
            except (ValueError, TypeError) as error:
                if not (self.keeps_going or isinstance(error, TooManyTerms)):
                    raise SourceError(index, str(error)) from None
                rows.append(str(error))
        return rows

    def search_rows(
        self,
        maker: RowMaker,
        by_source: Sequence[Sequence[Row] | str],
        batch_size: int,
        progress: Callable[[float], object] | None,
    ) -> list[Result]:
        """A result for each source, from its rows or from the reason why it has none."""
        check_positive(batch_size=batch_size or 0)
        served = {index: own for index, own in enumerate(by_source) if not isinstance(own, str)}
        owners = [index for index, own in served.items() for _ in own]
        rows = [row for own in served.values() for row in own]

        def done(indices: Iterable[int]) -> None:
            if progress:
                progress(sum(1 / len(by_source[owners[i]]) for i in indices))

        found = self._results(maker, rows, batch_size, done)
        in_order = (self._concluded(maker, row, found[i], owners[i]) for i, row in enumerate(rows))
        return [
            Result.failed(own)
            if isinstance(own, str)
            else next(in_order)
            if own[0].gap is None
            else join_results(list(islice(in_order, len(own))), [row.gap or "" for row in own])
            for own in by_source
        ]

    def _results(
        self, maker: RowMaker, rows: Sequence[Row], batch_size: int, done: Callable[..., None]
    ) -> list[Result]:
        """One for each row, checked and repaired. `done` is told the indices of each batch."""
        repairer = for_repairs(maker)
        waiting = attempts = [Attempts(repairer, row) for row in rows]
        while waiting:
            parts = [part for each in waiting for part in each.next_rows]
            found = iter(self._searched(maker, parts, batch_size, done))
            for each in waiting:
                each.add(list(islice(found, len(each.next_rows))))
            waiting = [each for each in waiting if each.next_rows]
            maker, done = repairer, lambda _: None
        return [each.best for each in attempts]

    def _searched(
        self, maker: RowMaker, rows: Sequence[Row], batch_size: int, done: Callable[..., None]
    ) -> list[Result]:
        shown = {i: other for i, row in enumerate(rows) if (other := maker.showing_terms(row))}
        searched = [*rows, *shown.values()]
        found: dict[int, Result] = {}
        for indices, results in self._run_all(maker, searched, batch_size, self._by_ids):
            found.update(zip(indices, results, strict=True))
            done(i for i in indices if i < len(rows))
        for place, i in enumerate(shown, start=len(rows)):
            found[i] = better(found[i], found[place], rows[i].rewritten.allowance)
        return [found[i] for i in range(len(rows))]

    def _by_ids(self, maker: RowMaker, rows: Sequence[Row]) -> list[Result]:
        before_run()
        outputs = self.run(maker.graph_inputs(rows))
        return [read_result(outputs, i, partial(maker.text_of, row)) for i, row in enumerate(rows)]

    def _concluded(self, maker: RowMaker, row: Row, result: Result, index: int) -> Result:
        if result.status == Status.INVALID_INPUT:
            cause = (
                "No output gets a finite score. Either the options rule every token out, or "
                "training diverged."
            )
            if not (self.keeps_going or row.forced):
                raise SourceError(index, cause)
            return Result.failed(cause)
        hypotheses = result.hypotheses[: maker.options.n_best]
        return replace(result, hypotheses=hypotheses, truncated=row.truncated)

    def _run_all(
        self,
        maker: RowMaker,
        rows: Sequence[Row],
        batch_size: int,
        search: Callable[[RowMaker, Sequence[Row]], list[Result]],
    ) -> Iterator[tuple[list[int], list[Result]]]:
        """Yields each batch's indices with its results."""

        def searched(batch: list[int]) -> tuple[list[int], list[Result]]:
            return batch, search(maker, [rows[i] for i in batch])

        if self._chosen is not None and rows:
            wanted = min(workers_for(len(rows)), maker.most_workers(rows))
            if wanted > self._chosen:  # a change may take time, so a short call makes none
                self._chosen = wanted
                self._take_workers(wanted)
            maker = replace(maker, workers=self._workers)
        batch_size = min(batch_size, math.ceil(len(rows) / maker.workers))
        # The longest go first, so that the workers finish together.
        batches, at_once = list(maker.batches(rows, batch_size))[::-1], []
        for batch in batches:
            if min(maker.workers, len(batches)) <= 1 or maker.needs_all_memory(rows[batch[0]]):
                yield searched(batch)
            else:
                at_once.append(batch)
        with ThreadPoolExecutor(maker.workers) as pool:
            yield from pool.map(searched, at_once)  # once closed, it starts no more of them

    def _take_workers(self, workers: int) -> None:
        self._workers = workers


def _as_list(name: str, values: Iterable[Any]) -> list[Any]:
    if isinstance(values, str | bytes):
        raise InputError(f"Expected a list of {name}. For one text, pass [text].")
    return list(values)


def _one_each(name: str, values: Iterable[Any] | None, count: int) -> list[Any]:
    values = [None] * count if values is None else _as_list(name, values)
    if len(values) != count:
        raise InputError(f"There are {count:,} sources, but {name} has {len(values):,} entries.")
    return values
