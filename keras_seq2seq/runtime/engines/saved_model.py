"""Generating with an exported SavedModel, in TensorFlow."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.generator import Generator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import saved_model_metadata
from keras_seq2seq.runtime.prompts import LANGUAGES
from keras_seq2seq.runtime.upgrade import import_older_ops


class SavedModelGenerator(Generator):
    def __init__(self, path: PathLike, workers: int | None = 1) -> None:
        metadata = saved_model_metadata(path)
        super().__init__(Manifest.from_metadata(metadata, str(path)), on_a_cpu(workers))
        import_older_ops(metadata)
        try:
            self.loaded = tf.saved_model.load(str(path))
        except Exception as error:  # TensorFlow, protobuf and the file system each have their own
            raise InputError(f"TensorFlow cannot load {path}: {error}") from error
        self._name = "generate_text" if self.manifest.transcribes else "generate_ids"
        self._input_names = self.loaded.signatures[self._name].structured_input_signature[1]

    def run(self, inputs: dict[str, np.ndarray]) -> Mapping[str, np.ndarray]:
        # In Python a signature ignores its stored defaults; the function of the same name has them.
        given = {x: inputs[x] for x in inputs.keys() & self._input_names}  # older ones have fewer
        return _as_arrays(getattr(self.loaded, self._name)(**_as_tensors(given)))

    def serve(self, inputs: Mapping[str, object], **options: object) -> dict[str, np.ndarray]:
        """Calls the default signature, or with options the function behind it."""
        if options:
            outputs = _as_arrays(self.loaded.generate_text(**_as_tensors({**inputs, **options})))
            return outputs | {"text": outputs["text"][:, 0], "score": outputs["scores"][:, 0]}
        return _as_arrays(self.loaded.signatures["serving_default"](**_as_tensors(inputs)))


def on_a_cpu(workers: int | None) -> int | None:
    """Only there are workers chosen by the cores. A GPU takes one batch at a time."""
    return workers or (1 if tf.config.get_visible_devices("GPU") else None)


def _as_tensors(values: Mapping[str, object]) -> dict[str, tf.Tensor]:
    """It takes a language as a string, where the other formats take its bytes."""
    strings = {name: np.asarray(values[name]).tobytes() for name in LANGUAGES if name in values}
    return {name: tf.constant(value) for name, value in {**values, **strings}.items()}


def _as_arrays(tensors: Mapping[str, tf.Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.numpy() for name, tensor in tensors.items()}
