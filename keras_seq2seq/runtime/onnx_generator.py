"""Text to text with an exported ONNX file, without TensorFlow."""

from collections.abc import Sequence

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.file_names import ONNX_FILE
from keras_seq2seq.runtime.generating import Generating
from keras_seq2seq.runtime.generators.onnx import ON_CPU, OnnxFileGenerator
from keras_seq2seq.runtime.hub import locate
from keras_seq2seq.text.tokenizer import Tokenizer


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
