"""Text to text with an exported ONNX file, without TensorFlow."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnxruntime

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError, check_positive
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import Manifest


class OnnxGenerator(Generator):
    """Has `generate`, `search` and `score`, like the model that was exported.

    Args:
        path: A file written by `export_onnx`.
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
        providers: Sequence[str] = ("CPUExecutionProvider",),
    ) -> None:
        if not Path(path).is_file():
            raise FileNotFoundError(f"There is no ONNX file at {path}.")
        super().__init__(workers)
        check_positive(threads=threads)
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads = threads or (0 if workers == 1 else 1)
        settings.log_severity_level = 3  # it warns about every optional input
        try:
            self._session = onnxruntime.InferenceSession(str(path), settings, list(providers))
        except Exception as error:  # ONNX Runtime's errors share no narrower base
            raise InputError(f"ONNX Runtime cannot load {path}: {error}") from error
        metadata = self._session.get_modelmeta().custom_metadata_map
        self._manifest = Manifest.from_metadata(metadata, str(path))
        self._output_names = [output.name for output in self._session.get_outputs()]

    def _run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        return dict(zip(self._output_names, self._session.run(None, inputs), strict=True))
