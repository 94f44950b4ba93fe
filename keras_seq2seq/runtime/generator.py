"""The steps around a search that are the same in every runtime: encode, batch, decode."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from keras_seq2seq.errors import InputError, check_positive, first_few, notify
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import NO_SCORE, SearchOptions, Status

_MAX_BATCH_TOKENS = 8192  # attention's memory grows with the square of the length


@dataclass(frozen=True)
class Hypothesis:
    """One output. `ids` and `token_scores` leave out the end token; `score` counts it."""

    text: str | None
    ids: list[int]
    token_scores: list[float]
    score: float


@dataclass(frozen=True)
class Result:
    """A source's outputs, best first, and whether the best one ended or hit the length limit."""

    hypotheses: list[Hypothesis]
    status: Status


class SourceError(InputError):
    """Says which source is at fault, so that a caller can name its file and line instead."""

    def __init__(self, index: int, cause: str) -> None:
        super().__init__(f"sources[{index}]: {cause}")
        self.index = index
        self.cause = cause


class Generator(ABC):
    """A runtime supplies `manifest` and `run`."""

    manifest: Manifest

    @abstractmethod
    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """Runs the search graph on one batch."""

    def generate(
        self, sources: Iterable[Any], *, batch_size: int = 32, **options: Any
    ) -> list[Any]:
        """Returns an output for each source, or a list of outputs for each if `n_best` is over 1.

        Outputs are ids if the sources are, or if the model has no tokenizer. Otherwise they are
        texts.

        Args:
            sources: Texts, lists of ids, or arrays of vectors.
            batch_size: How many sources are searched at once. It does not change the outputs.
            **options: `beam_size`, `n_best`, `max_length` and `length_penalty`.
        """
        sources = _as_list(sources)
        results = self.search(sources, batch_size=batch_size, **options)
        cut = [i for i, result in enumerate(results) if result.status == Status.HIT_LENGTH_LIMIT]
        if cut:
            notify(f"Outputs {first_few(cut)} hit the length limit. max_length raises it.")
        several = self.manifest.options(options).n_best > 1
        outputs = []
        for source, result in zip(sources, results, strict=True):
            as_ids = self.manifest.tokenizer is None or np.ndim(source) == 1
            found = [each.ids if as_ids else each.text for each in result.hypotheses]
            outputs.append(found if several else found[0])
        return outputs

    def search(
        self,
        sources: Iterable[Any],
        *,
        batch_size: int = 32,
        progress: Callable[[int], object] | None = None,
        **options: Any,
    ) -> list[Result]:
        """Like `generate`, but returns ids, scores and status too.

        `progress` is called after each batch with the number of sources in it.
        """
        check_positive(batch_size=batch_size or 0)
        chosen = self.manifest.options(options)
        prepared = [self._prepare(i, source) for i, source in enumerate(_as_list(sources))]
        results: dict[int, Result] = {}
        for indices in _batches_by_length([len(source) for source in prepared], batch_size):
            outputs = self.run(self.graph_inputs([prepared[i] for i in indices], chosen))
            for row, index in enumerate(indices):
                results[index] = self._result(outputs, row)
                if results[index].status == Status.INVALID_INPUT:
                    raise SourceError(
                        index, "The model gives it no finite score. Did training diverge?"
                    )
            if progress:
                progress(len(indices))
        return [results[index] for index in range(len(prepared))]

    def graph_inputs(
        self, prepared: Sequence[np.ndarray], options: SearchOptions
    ) -> dict[str, np.ndarray]:
        kind = self.manifest.sources
        arrays = kind.batch(prepared, len(prepared), max(map(len, prepared)))
        inputs = dict(zip(kind.inputs, arrays, strict=True))
        for name, value in self.manifest.option_inputs(options).items():
            inputs[name] = option_array(value)
        return inputs

    def _prepare(self, index: int, source: Any) -> np.ndarray:
        try:
            prepared = self.manifest.sources.prepare(source, self.manifest.tokenizer)
        except ValueError as error:
            raise SourceError(index, str(error)) from None
        if len(prepared) > self.manifest.max_source_length:
            raise SourceError(
                index,
                f"Its length is {len(prepared):,}, and the model takes at most "
                f"{self.manifest.max_source_length:,} tokens. Split it.",
            )
        return prepared

    def _result(self, outputs: Mapping[str, np.ndarray], row: int) -> Result:
        tokenizer = self.manifest.tokenizer
        hypotheses = []
        for rank, length in enumerate(outputs["output_lengths"][row]):
            score = float(outputs["scores"][row, rank])
            if rank == 0 or score > NO_SCORE:
                ids = outputs["output_ids"][row, rank, :length].tolist()
                token_scores = outputs["token_scores"][row, rank, :length].tolist()
                text = tokenizer.decode(ids) if tokenizer else None
                hypotheses.append(Hypothesis(text, ids, token_scores, score))
        return Result(hypotheses, Status(outputs["status"][row]))


def option_array(value: float) -> np.ndarray:
    return np.array(value, np.int64 if isinstance(value, int) else np.float32)


def _as_list(sources: Iterable[Any]) -> list[Any]:
    if isinstance(sources, str | bytes):
        raise InputError("Expected a list of sources. For one text, pass [text].")
    return list(sources)


def _batches_by_length(lengths: Sequence[int], batch_size: int) -> Iterator[list[int]]:
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        full = len(batch) >= batch_size or len(batch) * lengths[index] >= _MAX_BATCH_TOKENS
        if full:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch
