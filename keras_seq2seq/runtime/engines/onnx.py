"""Generating with an exported ONNX file, in ONNX Runtime."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.file_names import ONNX_FILE
from keras_seq2seq.runtime import bare_search
from keras_seq2seq.runtime.generator import Generating, Generator
from keras_seq2seq.runtime.hub import locate
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import onnx_metadata
from keras_seq2seq.runtime.prompts import TEXT_INPUTS
from keras_seq2seq.runtime.results import OUTPUTS, with_texts
from keras_seq2seq.runtime.sources import to_byte_rows
from keras_seq2seq.runtime.threads import before_run, threads_for
from keras_seq2seq.text.tokenizer import Tokenizer

ON_CPU = ("CPUExecutionProvider",)
_MANY_SCORES = 2**20  # in one head's attention
_SETTINGS = {
    # In its arena, the weights that it has packed would keep their room.
    "session.use_device_allocator_for_initializers": "1",
    # A thread that waits longer for its next job takes the core from a busy neighbour, and then
    # loses it in the middle of a job. One that never waits takes a fifth longer on an idle machine.
    "session.intra_op.spin_duration_us": "50",
}


class OnnxFileGenerator(Generator):
    _session: Any = None

    def __init__(
        self,
        path: PathLike,
        workers: int | None = 1,
        threads: int | None = None,
        providers: Sequence[str] = ON_CPU,
        whole: bool = False,
    ) -> None:
        """A session keeps its threads. So without `workers`, it opens once there is work.

        With `whole` it searches in the file's own graph, even if that has a `bare_search`.
        """
        if not Path(path).is_file():
            raise FileNotFoundError(f"There is no ONNX file at {path}.")
        check_positive(workers=workers, threads=threads)
        self._path, self._providers, self._identity = path, list(providers), _identity_of(path)
        metadata = onnx_metadata(Path(path))
        super().__init__(Manifest.from_metadata(metadata, str(path)), workers)
        self._bare_search = None if whole else metadata.get(bare_search.ENTRY)
        if workers:
            self._open(threads or (threads_for(1) if workers == 1 else 1))

    def _open(self, threads: int) -> None:
        self._session = None  # first, or the weights would be held twice
        self._session = self._new_session(threads, self._bare_search)
        self._input_names = _input_names(self._session)

    def _new_session(self, threads: int, bare: str | None) -> onnxruntime.InferenceSession:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads
        settings.log_severity_level = 3  # it warns about every optional input
        for key, value in _SETTINGS.items():
            settings.add_session_config_entry(key, value)
        try:
            found = bare_search.read(Path(self._path), bare) if bare else None
            model, weights = found or (str(self._path), {})
            if values := [*map(onnxruntime.OrtValue.ortvalue_from_numpy, weights.values())]:
                settings.add_external_initializers(list(weights), values)  # a session copies them
            return onnxruntime.InferenceSession(model, settings, self._providers)
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"ONNX Runtime cannot load {self._path}: {error}") from error

    def _take_workers(self, workers: int) -> None:
        if _identity_of(self._path) == self._identity:
            self._open(threads_for(workers))
            self._workers = workers
        elif self._session is None:
            raise InputError(f"{self._path} has changed since the command began. Run it again.")

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        options = self._run_options(inputs)
        before_run(lambda: setattr(options, "terminate", True))
        given = self._completed(inputs, *self._input_names)
        outputs = self._session.run(self.manifest.outputs, given, options)
        return dict(zip(self.manifest.outputs, outputs, strict=True))

    def _completed(
        self, inputs: Mapping[str, Any], required: list[str], optional: set[str]
    ) -> dict[str, Any]:
        """An older file has fewer inputs, and any file may require some that have a default."""
        given = {name: inputs[name] for name in inputs.keys() & optional}
        return given | {x: inputs[x] if x in inputs else self._defaults[x] for x in required}

    @cached_property
    def _defaults(self) -> dict[str, np.ndarray]:
        manifest = self.manifest
        options = manifest.option_inputs(manifest.defaults) | manifest.switch_inputs()
        return options | TEXT_INPUTS | {"text": to_byte_rows([])}

    def _run_options(self, inputs: Mapping[str, np.ndarray]) -> onnxruntime.RunOptions:
        """Gives memory back after long sources. When a shape comes again, ONNX Runtime plans one
        block for it, and would hold that beside all the pieces of the first time.
        """
        rows, length = inputs[next(iter(self.manifest.sources.graph_inputs))].shape[:2]
        options = onnxruntime.RunOptions()
        options.log_severity_level = 4  # an error is raised anyway, and a stop is none
        if rows * length**2 >= _MANY_SCORES and not self.manifest.transcribes:
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
        return options

    def serve(self, texts: Sequence[bytes], **inputs: Any) -> dict[str, Any]:
        """Leaves every step to a file with text, as a client in another language does."""
        session = self._whole_graph if self._bare_search else self._session
        names = [each.name for each in session.get_outputs() if each.name not in OUTPUTS]
        given = self._completed({"text": to_byte_rows(texts), **inputs}, *_input_names(session))
        outputs = session.run([*names, "status"], given)
        return with_texts(dict(zip([*names, "status"], outputs, strict=True)))

    @cached_property
    def _whole_graph(self) -> onnxruntime.InferenceSession:
        return self._new_session(threads_for(1), None)


def _input_names(session: onnxruntime.InferenceSession) -> tuple[list[str], set[str]]:
    """The required ones, and the optional ones."""
    optional = {each.name for each in session.get_overridable_initializers()}
    return [each.name for each in session.get_inputs()], optional


def _identity_of(path: PathLike) -> tuple[int, int] | None:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_size, status.st_mtime_ns
    return None


class OnnxGenerator(Generating):
    """Has `generate`, `search` and `score`, like the model that was exported.

    It needs no TensorFlow, and threads can share it.

    >>> import keras_seq2seq as ks
    >>> generator = ks.OnnxGenerator("model.onnx")  # from the example in help(ks.export_onnx)
    >>> generator.generate(["cat"])
    ['Katze']

    Args:
        path: A file written by `export_onnx`, or "hf://owner/name" for model.onnx on the Hub.
        workers: How many of a call's batches are searched at once. For many sources, one for each
            core is fastest.
        threads: Threads for one batch. By default one for each core, or 1 with several workers.
        providers: ONNX Runtime's execution providers.
    """

    def __init__(
        self,
        path: PathLike,
        *,
        workers: int = 1,
        threads: int | None = None,
        providers: Sequence[str] = ON_CPU,
    ) -> None:
        self._file = OnnxFileGenerator(locate(path, ONNX_FILE), workers, threads, providers)

    @property
    def tokenizer(self) -> Tokenizer | None:
        """The file's tokenizer, or None if its model had none."""
        return self._file.tokenizer

    def _generator(self, workers: int | None = 1) -> OnnxFileGenerator:
        return self._file
