"""Normalisation as one operator, where TensorFlow spells it out in about ten.

Which ten depends on the version of Keras, so they are not searched for. While the model is traced,
each norm's output instead passes through a landmark that also names its inputs.
"""

from contextlib import AbstractContextManager
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto

from keras_seq2seq.backend.tf2onnx_graphs import LANDMARK, landmark
from keras_seq2seq.exporting.onnx.passes.graphs import Editor, attribute
from keras_seq2seq.layers.base import on_norm
from keras_seq2seq.tensors import Tensor

RMS_NORM = "SimplifiedLayerNormalization"  # ONNX Runtime's own, though in the standard domain


def norms_marked() -> AbstractContextManager[None]:
    def marked(outputs: Tensor, inputs: Tensor, norm: Any) -> Tensor:
        return landmark(norm.epsilon, outputs, inputs, *norm.weights)  # the gain and any shift

    return on_norm.calling(marked)


def fuse_norms(graph: GraphProto, for_onnxruntime: bool) -> None:
    """Standard ONNX gets an RMS norm only in a later version than the export's. There it takes the
    form that runtimes recognise, and fuse as they load the file.
    """

    def fuse(editor: Editor, node: NodeProto) -> list[str] | None:
        if node.op_type != LANDMARK:
            return None
        (_, x, *weights), epsilon, add = node.input, attribute(node, "epsilon"), editor.add
        centres = len(weights) == 2
        if centres or for_onnxruntime:
            operator = "LayerNormalization" if centres else RMS_NORM
            return [add(operator, x, *weights, axis=-1, epsilon=epsilon)]
        squares = add("Pow", x, editor.constant(2, np.float32))
        mean = add("ReduceMean", squares, editor.constant([-1]))
        root = add("Sqrt", add("Add", mean, editor.constant(epsilon, np.float32)))
        return [add("Mul", add("Div", x, root), *weights)]

    Editor(graph).replace(fuse)
