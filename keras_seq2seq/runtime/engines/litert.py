"""Generating with an exported LiteRT file, in the stock interpreter."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend.choice import native_logs_hidden
from keras_seq2seq.errors import InputError, first_line
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.jobs import Source
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import litert_metadata
from keras_seq2seq.runtime.options import Status
from keras_seq2seq.runtime.results import Hypothesis, Result, with_texts
from keras_seq2seq.runtime.rows import OR_TRUNCATE, Row, RowMaker
from keras_seq2seq.runtime.sources import to_byte_rows
from keras_seq2seq.runtime.threads import core_count
from keras_seq2seq.text.tokenizer import sides_of


class LiteRtGenerator(Generator):
    def __init__(self, path: PathLike, workers: int | None = 1, threads: int | None = None) -> None:
        manifest = Manifest.from_metadata(litert_metadata(Path(path)), str(path))
        super().__init__(manifest, workers)
        self._path, self._threads = path, threads
        with native_logs_hidden():  # the first one announces XNNPACK
            self._idle = [self._open()]
        self._input_names = list(self._idle[0].get_input_details())
        self.manifest = replace(manifest, frozen=True, graph_tokenizes="text" in self._input_names)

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
            outputs = runner(**{name: inputs[name] for name in self._input_names})
        except RuntimeError as error:
            raise InputError(f"LiteRT cannot run {self._path}: {first_line(error)}") from error
        self._idle.append(runner)
        return outputs

    def serve(self, texts: Sequence[bytes], **inputs: Any) -> dict[str, Any]:
        """Leaves every step to a file with text, as an app does."""
        return with_texts(self.run({"text": to_byte_rows(texts), **inputs}))

    def _search_batch(self, maker: RowMaker, rows: Sequence[Row]) -> list[Result]:
        if any(row.target_prefix or row.given for row in rows):
            raise InputError(
                "A LiteRT file takes only sources: no prefixes, constraints or targets to score. "
                "Use the model, or another export."
            )
        if not self.manifest.graph_tokenizes:
            return super()._search_batch(maker, rows)
        if any(row.source.dtype != np.uint8 for row in rows):
            raise InputError(f"{self._path} takes text. For ids, export it with text=False.")
        sources = [row.source.tobytes() for row in rows]
        served = self.serve(sources)
        lost = served.get("lost_text", [b""] * len(rows))
        found = zip(sources, served["text"], served["score"], served["status"], lost, strict=True)
        return [self._result(*each) for each in found]

    def _result(self, source: bytes, text: bytes, score: float, status: int, lost: bytes) -> Result:
        """The file tells no tokens, so `ids` are the text's usual ones, and have no scores."""
        if status == Status.INVALID_INPUT:  # nor does it tell why
            maker = RowMaker(replace(self.manifest, graph_tokenizes=False), self.manifest.defaults)
            if error := Source.of(maker.rows, source.decode()).error:
                return Result.failed(str(error).replace(OR_TRUNCATE, ""))
        ids = sides_of(self.manifest.text_tokenizer()).target.encode_bare(text.decode())
        best = Hypothesis(text.decode(), ids, [], float(score))
        return Result([best], Status(status), lost_text=lost.decode())
