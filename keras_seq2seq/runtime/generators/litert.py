"""Generating with an exported LiteRT file, in the stock interpreter."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend.quiet import native_logs_hidden
from keras_seq2seq.errors import InputError, first_line
from keras_seq2seq.runtime.cores import core_count
from keras_seq2seq.runtime.generators.base import Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import litert_metadata
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.results import Hypothesis, Result
from keras_seq2seq.runtime.rows import Row, RowMaker
from keras_seq2seq.runtime.sources import from_byte_rows, to_byte_rows
from keras_seq2seq.text.tokenizer import sides_of


class LiteRtGenerator(Generator):
    def __init__(self, path: PathLike, workers: int | None = 1, threads: int | None = None) -> None:
        manifest = Manifest.from_metadata(litert_metadata(Path(path)), str(path))
        super().__init__(replace(manifest, frozen=True), workers)
        self._path, self._threads = path, threads
        with native_logs_hidden():  # the first one announces XNNPACK
            self._idle = [self._open()]
        self._inputs = list(self._idle[0].get_input_details())

    def _open(self) -> Any:
        threads = self._threads or max(core_count() // self._workers, 1)
        try:
            interpreter = Interpreter(str(self._path), num_threads=threads)
            interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise InputError(f"LiteRT cannot load {self._path}: {first_line(error)}") from error
        return interpreter.get_signature_runner()

    def _take_workers(self, workers: int) -> None:
        if workers != self._workers:
            self._workers, self._idle = workers, []

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        """An interpreter serves one thread at a time."""
        try:
            runner = self._idle.pop()
        except IndexError:
            runner = self._open()
        try:
            outputs = runner(**{name: inputs[name] for name in self._inputs})
        except RuntimeError as error:
            raise InputError(f"LiteRT cannot run {self._path}: {first_line(error)}") from error
        self._idle.append(runner)
        return outputs

    def serve(self, texts: Sequence[bytes]) -> dict[str, Any]:
        """Leaves every step to a file that takes text, as an app does."""
        outputs = dict(self.run({"text": to_byte_rows(texts)}))
        lost = {"lost_text": from_byte_rows(outputs["lost_text"])} if "lost_text" in outputs else {}
        return {"text": from_byte_rows(outputs.pop("output_text")), **outputs, **lost}

    def _results(
        self, maker: RowMaker, rows: Sequence[Row], batch_size: int, done: Callable[..., None]
    ) -> list[Result]:
        if any(row.prefix or row.given for row in rows):
            raise InputError(
                "A LiteRT file takes only sources: no prefixes, constraints or targets to score. "
                "Use the model, or another export."
            )
        if "text" not in self._inputs:
            return super()._results(maker, rows, batch_size, done)
        if any(row.truncated for row in rows):
            raise InputError("A LiteRT file that takes text cannot truncate a source. Split it.")
        found: dict[int, Result] = {}
        for indices, results in self._run_all(maker, rows, batch_size, self._by_text):
            found.update(zip(indices, results, strict=True))
            done(indices)
        return [found[i] for i in range(len(rows))]

    def _by_text(self, maker: RowMaker, rows: Sequence[Row]) -> list[Result]:
        """The file tells no tokens, so `ids` are the text's usual ones, and have no scores."""
        served = self.serve([row.text.encode() for row in rows])
        encode = sides_of(self.manifest.text_tokenizer()).target.encode_bare
        texts = [text.decode() for text in served["text"]]
        lost = [each.decode() for each in served.get("lost_text", [b""] * len(rows))]
        found = zip(texts, served["score"], served["status"], lost, strict=True)
        return [
            Result([Hypothesis(text, encode(text), [], float(score))], Status(status), lost_text=x)
            for text, score, status, x in found
        ]
