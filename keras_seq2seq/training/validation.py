"""Scoring a model on validation pairs by what it generates."""

import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from keras_seq2seq.backend.current import backend
from keras_seq2seq.data.batches import Batches, BatchOptions
from keras_seq2seq.data.dataset import from_step
from keras_seq2seq.data.encoded import EncodedPairs, LengthLimits
from keras_seq2seq.errors import notify
from keras_seq2seq.evaluation.metrics import score
from keras_seq2seq.evaluation.scores import SCORES
from keras_seq2seq.models.greedy import BATCH_SIZE, greedy_outputs, memory_for
from keras_seq2seq.models.interface import manifest_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generator import SourceError
from keras_seq2seq.runtime.options import MAX_MEMORY
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.training.divergence import NOT_FINITE, Diverged
from keras_seq2seq.training.survey import Placed


class Validation:
    def __init__(
        self,
        model: Seq2Seq,
        pairs: Sequence[Placed],
        limits: LengthLimits,
        batch_tokens: int,
        monitor: str,
    ) -> None:
        assert model.tokenizer is not None
        self._model, self._tokenizer = model, model.tokenizer
        self._logged = [x for x in SCORES if x in ("bleu", "chrf") or f"val_{x}" == monitor]
        encoded = EncodedPairs.encode(pairs, self._tokenizer, limits, manifest_of(model).sources)
        self._batches = batches = Batches(encoded, BatchOptions(batch_tokens, 2, shuffle=False))
        self._dataset = from_step(batches, lambda: 0)
        self._first_batches = from_step(batches, lambda: 0, min(2, batches.steps_per_epoch))

        # A source that occurs several times is one example with several references.
        examples: dict[bytes, tuple[Any, np.ndarray, list[str]]] = {}
        for source, target, _ in pairs:
            ids = encoded.sources.prepare(source, self._tokenizer)
            if len(ids) <= limits.max_source_length or limits.too_long == "truncate":
                ids = sides_of(self._tokenizer).source.shorten(ids, limits.max_source_length)
                examples.setdefault(ids.tobytes(), (source, ids, []))[2].append(target)
        self.sources, self._ids, self._references = zip(*examples.values(), strict=True)
        self._outputs: list[str] = []
        self._mean = backend.mean_over_workers(model)
        self.seconds = 0.0  # that `logs` took last, or is expected to take
        if unfit := sum(gib > MAX_MEMORY for gib in memory_for(model, self._ids)):
            notify(
                f"{unfit:,} validation sources are too long to search in {MAX_MEMORY} GiB. The "
                "scores count their outputs as empty."
            )

    def logs(self) -> dict[str, float]:
        """The mean of all workers' results. It searches greedily, to save time."""
        began = time.monotonic()
        logs = self._evaluate(self._dataset)
        try:
            self._outputs = greedy_outputs(self._model, self._ids)
        except SourceError as error:  # the weights are finite, but so large that the scores are not
            raise Diverged(NOT_FINITE) from error
        lowercase = sides_of(self._tokenizer).target.lowercase
        metrics = [SCORES[name].metric for name in self._logged]
        scores = score(metrics, self._outputs, self._references, lowercase)
        logs |= {name: scores[name] for name in self._logged}
        self.seconds = time.monotonic() - began
        means = self._mean([float(value) for value in logs.values()])
        return {f"val_{name}": mean for name, mean in zip(logs, means, strict=True)}

    def estimate_seconds(self) -> None:
        """Sets `seconds` from a part of the work. It resets the model's metrics."""
        mean_length = np.mean([len(ids) for ids in self._ids])
        typical = sorted(self._ids, key=lambda ids: abs(len(ids) - mean_length))
        typical, batches = typical[: min(BATCH_SIZE, len(typical) // 4 + 1)], self._first_batches

        tracing = _seconds(self._evaluate, batches)  # another shape may repeat it
        loss = _seconds(self._evaluate, batches)
        with suppress(SourceError):  # the training will say what is wrong with the weights
            greedy_outputs(self._model, typical[:1])  # traces
            search = _seconds(greedy_outputs, self._model, typical)
            self.seconds = (
                tracing
                + loss * len(self._dataset) / len(batches)
                + search * len(self._ids) / len(typical)
            )

    def samples(self, count: int) -> list[str]:
        """Lines that show the first sources, with their latest outputs."""
        rows = zip(self.sources[:count], self._outputs, self._references, strict=False)
        return [
            f"  {label:10}{_excerpt(text)}"
            for source, output, references in rows
            for label, text in (("source", source), ("output", output), ("target", references[0]))
            if isinstance(text, str)
        ]

    def _evaluate(self, dataset: Any) -> dict[str, float]:
        """Only a compiler needs few shapes, and in those a third of the positions are padding."""
        self._batches.few_shapes = bool(self._model.jit_compile)
        return self._model.evaluate(dataset, verbose=0, return_dict=True)


def _seconds(work: Callable[..., object], *arguments: Any) -> float:
    began = time.monotonic()
    work(*arguments)
    return time.monotonic() - began


def _excerpt(text: str, most: int = 200) -> str:
    line = "".join(c if c.isprintable() else " " for c in text[:most])
    return line + "…" * (len(text) > most)
