"""From a model's search to an ONNX graph, through tf2onnx."""

from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
import tf2onnx

from keras_seq2seq.errors import ExportError
from keras_seq2seq.exporting.onnx_passes import (
    hoist_loop_constants,
    set_initial_values,
    trim_identities,
)
from keras_seq2seq.models.keras_generator import generation_weights, trace_search
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generator import option_array
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.search.graph import input_specs
from keras_seq2seq.tensors import Tensor

OPSET = 18
_BOOL = onnx.TensorProto.BOOL

_AXES = {
    "source_ids": ("batch", "source_length"),
    "source_features": ("batch", "source_length"),
    "source_lengths": ("batch",),
    "output_ids": ("batch", "n_best", "length"),
    "token_scores": ("batch", "n_best", "length"),
    "output_lengths": ("batch", "n_best"),
    "scores": ("batch", "n_best"),
    "status": ("batch",),
}


def convert(model: Seq2Seq, manifest: Manifest) -> onnx.ModelProto:
    """The weights are inputs while tf2onnx works, and become stored values afterwards.

    As constants they would be copied again and again: about 90 times their size in memory, and a
    tied embedding twice in the file.
    """
    variables = {f"weight_{i}": variable for i, variable in enumerate(generation_weights(model))}
    specs = input_specs(manifest)
    specs |= {name: tf.TensorSpec(v.shape, v.dtype, name) for name, v in variables.items()}

    @tf.function(autograph=False)
    def generate(*tensors: Tensor) -> dict[str, Tensor]:
        inputs = dict(zip(specs, tensors, strict=True))
        with keras.StatelessScope([(v, inputs.pop(name)) for name, v in variables.items()]):
            return trace_search(model, manifest, inputs, manifest.length_rule)

    proto = _run_tf2onnx(generate.get_concrete_function(*specs.values()), list(specs))
    trim_identities(proto.graph)
    hoist_loop_constants(proto.graph)
    _name_axes(proto.graph)
    defaults = manifest.option_inputs(manifest.defaults)
    set_initial_values(
        proto.graph, {k: option_array(v) for k, v in defaults.items()}, keep_inputs=True
    )
    try:
        onnx.checker.check_model(proto)  # tf2onnx only logs an operator that it cannot convert
    except onnx.checker.ValidationError as error:
        raise ExportError(f"The model uses something that ONNX cannot express: {error}") from error
    weights = {name: np.asarray(variable.numpy()) for name, variable in variables.items()}
    set_initial_values(proto.graph, weights, keep_inputs=False)
    return proto


def _name_axes(graph: onnx.GraphProto) -> None:
    for value in (*graph.input, *graph.output):
        dims = value.type.tensor_type.shape.dim
        for axis, name in enumerate(_AXES.get(value.name, ())):
            (dims[axis] if axis < len(dims) else dims.add()).dim_param = name


def _run_tf2onnx(function: Any, input_names: list[str]) -> onnx.ModelProto:
    """The steps of `tf2onnx.convert.from_function`, less its optimizers.

    They would take four fifths of the time, for what a runtime does anyway when it loads a graph.
    """
    inputs = dict(zip((tensor.name for tensor in function.inputs), input_names, strict=True))
    outputs = {tensor.name: name for name, tensor in function.structured_outputs.items()}
    with tf.device("/cpu:0"):
        graph_def = tf2onnx.tf_loader.from_function(function, list(inputs), list(outputs))
        with tf.Graph().as_default() as tf_graph:
            tf.import_graph_def(graph_def, name="")
            graph = tf2onnx.tfonnx.process_tf_graph(
                tf_graph,
                continue_on_error=True,
                opset=OPSET,
                custom_rewriter=[_rewrite],
                input_names=list(inputs),
                output_names=list(outputs),
                tensors_to_rename=inputs | outputs,
            )
    return graph.make_model("An encoder-decoder with its search loop.")


def _rewrite(graph: Any, nodes: list[Any]) -> list[Any]:
    for node in nodes:
        if node.type == "Erfc":  # in Keras's exact GELU; tf2onnx knows only erf = 1 - erfc
            one = graph.make_const(tf2onnx.utils.make_name("one"), np.array(1, np.float32))
            erf = graph.make_node("Erf", [node.input[0]], skip_conversion=False)
            node.type = "Sub"
            graph.replace_inputs(node, [one.output[0], erf.output[0]])
        elif node.type in ("Select", "SelectV2") and graph.get_dtype(node.output[0]) != _BOOL:
            # Otherwise it multiplies by the condition, and a NaN that is not chosen gets through.
            node.set_attr("handles_nan", True)
    return graph.get_nodes()
