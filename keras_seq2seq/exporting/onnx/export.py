"""The ONNX export."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import onnx

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.errors import ExportError, InputError, check_choice
from keras_seq2seq.exporting.onnx.conversion import convert
from keras_seq2seq.exporting.onnx.tuning import tune
from keras_seq2seq.exporting.onnx.writing import write_onnx
from keras_seq2seq.exporting.preparation import check_file_name, prepared
from keras_seq2seq.exporting.verification import exact_products, verify, verify_scores, verify_text
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generators.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.metadata import data_files
from keras_seq2seq.version import __version__


def export_onnx(
    model: Seq2Seq,
    path: PathLike,
    quantize: str | None = None,
    target: str | None = None,
    inputs: Iterable[str] = (),
    **options: Any,
) -> None:
    """`ks.export_onnx` describes it. It needs Keras on TensorFlow."""
    check_choice("quantize", quantize, (None, "int8"))
    check_choice("target", target, (None, "onnxruntime"))
    check_file_name(path, ".onnx")
    model, probes, text = prepared(model, **options)
    manifest, path = probes.manifest, Path(path).resolve()
    with atomic_path(path) as draft:
        proto, weights = convert(model, manifest, text, inputs)
        weights = tune(proto, weights, for_onnxruntime=bool(target), int8=bool(quantize))
        proto.producer_name, proto.producer_version = "keras-seq2seq", __version__
        onnx.helper.set_model_props(proto, manifest.to_metadata())
        write_onnx(proto, weights, draft)
        del proto, weights  # a copy of every weight
        try:
            exported = OnnxFileGenerator(draft)
        except InputError as error:
            raise ExportError(str(error)) from error
        with exact_products():
            if quantize:
                verify_scores(model, exported)
            else:
                verify(traced_generator(model, tokenizer=manifest.tokenizer), exported)
        if text:  # against its own search, which in 8 bits is not quite the model's
            verify_text(exported, probes, probes.serve(exported, **probes.option_inputs))
        del exported  # it holds the files open
        current = {each.replace(path.with_name(each.name)) for each in data_files(draft)}
    for stale in set(data_files(path)) - current:
        stale.unlink()
