"""The ONNX export."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.errors import ExportError, InputError, check_choice
from keras_seq2seq.exporting.onnx.conversion import convert
from keras_seq2seq.exporting.onnx.passes import tune
from keras_seq2seq.exporting.onnx.passes.graphs import Weights, way_to_weights
from keras_seq2seq.exporting.verification import (
    check_file_name,
    exact_products,
    prepared,
    verify,
    verify_scores,
    verify_text,
)
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.metadata import data_files
from keras_seq2seq.version import __version__

_LARGEST_FILE = 2**31 - 2**20  # protobuf's limit
_ALIGNMENT = 2**16  # lets a runtime map the weights into memory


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


def write_onnx(proto: onnx.ModelProto, weights: Weights, path: Path) -> None:
    """In one file, or past ONNX's size limit in two."""
    size = proto.ByteSize() + sum(np.asarray(each).nbytes for each in weights.values())
    arrays = ((name, np.asarray(each, order="C")) for name, each in weights.items())
    home = way_to_weights(proto.graph, weights)[-1]
    if size > _LARGEST_FILE:
        home.initializer.extend(_write_beside(path, arrays))
    else:
        home.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays)
    path.write_bytes(proto.SerializeToString())


def _write_beside(path: Path, arrays: Iterable[tuple[str, np.ndarray]]) -> list[onnx.TensorProto]:
    """The file is named by its content, so an old graph can never meet new weights."""
    tensors, digest, draft = [], hashlib.sha256(), path.with_name(f"{path.name}.data")
    with draft.open("wb") as file:
        for name, array in arrays:
            file.write(bytes(-file.tell() % _ALIGNMENT))
            tensor = onnx.TensorProto(name=name, dims=array.shape)
            tensor.data_type = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
            tensor.data_location = onnx.TensorProto.EXTERNAL
            tensor.external_data.add(key="offset", value=str(file.tell()))
            tensor.external_data.add(key="length", value=str(array.nbytes))
            tensors.append(tensor)
            file.write(array.data)
            digest.update(array.data)
    final = draft.replace(path.with_name(f"{path.name}.{digest.hexdigest()[:12]}.data"))
    for tensor in tensors:
        tensor.external_data.add(key="location", value=final.name)
    return tensors
