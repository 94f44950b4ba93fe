"""Putting a graph and its weights on disk: in one file, or past ONNX's size limit in two."""

import hashlib
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper

from keras_seq2seq.exporting.onnx.passes.graphs import Weights, way_to_weights

_LARGEST_FILE = 2**31 - 2**20  # protobuf's limit
_ALIGNMENT = 2**16  # lets a runtime map the weights into memory


def write_onnx(proto: onnx.ModelProto, weights: Weights, path: Path) -> None:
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
