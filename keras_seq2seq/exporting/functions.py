"""The public functions that export. Importing them needs no TensorFlow."""

from collections.abc import Iterable
from functools import partial
from pathlib import Path
from typing import Any, Unpack

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.backend.current import backend
from keras_seq2seq.exporting.formats import FORMATS
from keras_seq2seq.models.generators import Mirror
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.options import Options, takes_options


@takes_options()
def export_onnx(
    model: Seq2Seq,
    path: PathLike,
    *,
    text: bool | None = None,
    name_data_files: bool = False,
    quantize: str | None = None,
    target: str | None = None,
    inputs: Iterable[str] = (),
    **defaults: Unpack[Options],
) -> None:
    """Writes one ONNX file with the tokenizer, the encoder and the search loop.

    The file is loaded again and compared with the model before it takes its name. Weights of more
    than 2 GB go to a second file beside it.

    >>> import keras_seq2seq as ks
    >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
    >>> ks.export_onnx(model, "model.onnx", beam_size=2)
    >>> ks.OnnxGenerator("model.onnx").generate(["dog"])
    ['Hund']

    Args:
        model: The model.
        path: Where to write. An earlier file there is replaced.
        text: Whether it takes and returns text, with the tokenizer and the rules for text inside,
            or else ids. By default it takes text if the model can.
        name_data_files: Keep the names of the training files in its provenance.
        quantize: "int8" stores the large matrices, and multiplies by them, in 8 bits.
        target: "onnxruntime" also uses operators that only ONNX Runtime has, for speed.
        inputs: Options that every call must give, such as "target_language". ONNX Runtime's APIs
            for Java and JavaScript cannot set any other.

    The search options become the file's defaults, for calls that leave them out.

    {options}
    """
    own = dict(text=text, name_data_files=name_data_files, quantize=quantize, target=target)
    _export("onnx", model, path, **own, inputs=inputs, **defaults)


@takes_options()
def export_saved_model(
    model: Seq2Seq,
    path: PathLike,
    *,
    text: bool | None = None,
    name_data_files: bool = False,
    next_version: bool = False,
    **defaults: Unpack[Options],
) -> Path:
    """Writes a SavedModel with the tokenizer, the encoder and the search loop. Returns its path.

    The folder is loaded again and compared with the model before it takes its name.

    >>> import tensorflow as tf
    >>> import keras_seq2seq as ks
    >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
    >>> exported = tf.saved_model.load(ks.export_saved_model(model, "saved_model"))
    >>> exported.serving_default(["dog"])["text"].numpy().tolist()
    [b'Hund']

    Args:
        model: The model.
        path: The folder to write. An earlier SavedModel there is replaced, except for files of
            your own in its subfolders.
        text: Whether it takes and returns text, with the tokenizer and the rules for text inside,
            or else ids. By default it takes text if the model can.
        name_data_files: Keep the names of the training files in its provenance.
        next_version: Write to the next numbered folder inside `path`, as TF Serving wants.

    The search options become the file's defaults, for calls that leave them out.

    {options}
    """
    own = dict(text=text, name_data_files=name_data_files, next_version=next_version)
    return Path(_export("saved_model", model, path, **own, **defaults))


@takes_options()
def export_litert(
    model: Seq2Seq,
    path: PathLike,
    *,
    text: bool | None = None,
    name_data_files: bool = False,
    quantize: str | None = None,
    **defaults: Unpack[Options],
) -> None:
    """Writes one LiteRT (TensorFlow Lite) file with the encoder and the search loop.

    It needs the extra `litert`. The file is run and compared with the model before it takes its
    name.

    >>> from ai_edge_litert.interpreter import Interpreter
    >>> import numpy as np
    >>> import keras_seq2seq as ks
    >>> model = ks.load_model("model.keras")  # from the example in help(ks.Seq2Seq)
    >>> ks.export_litert(model, "model.tflite")
    >>> generate = Interpreter("model.tflite").get_signature_runner()
    >>> found = generate(text=np.frombuffer(b"dog", np.uint8)[None])
    >>> found["output_text"][0].tobytes()
    b'Hund'

    Args:
        model: The model.
        path: Where to write. An earlier file there is replaced.
        text: Whether it takes and returns text, with the tokenizer and the rules for text inside,
            or else ids. By default it takes text if the model can.
        name_data_files: Keep the names of the training files in its provenance.
        quantize: "int8" stores the matrices, and multiplies by them, in 8 bits.

    The search options are fixed in the file. It cannot sample. A `glossary` needs
    `text`, and `n_best` needs `text=False`.

    {options}
    """
    own = dict(text=text, name_data_files=name_data_files, quantize=quantize)
    _export("litert", model, path, **own, **defaults)


def _export(format: str, model: Seq2Seq, path: PathLike, **options: Any) -> PathLike:
    if backend.can_search:
        return FORMATS[format].export(model, path, **options)
    mirror = Mirror(model, "Exporting")
    try:
        mirror.update(model)
        mirror.process.clean_up_at_the_end()
        return mirror.call(partial(FORMATS[format].export, **options), path)
    finally:
        mirror.process.close()
