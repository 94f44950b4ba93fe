"""From a model's search to an ONNX graph, through tf2onnx."""

import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial

import keras
import onnx
import tensorflow as tf

from keras_seq2seq.backend.tf2onnx_graphs import to_onnx
from keras_seq2seq.errors import ExportError, InputError
from keras_seq2seq.exporting import byte_rows
from keras_seq2seq.exporting.onnx import text_io
from keras_seq2seq.exporting.onnx.passes.graphs import Weights
from keras_seq2seq.exporting.onnx.passes.norms import norms_marked
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.options import OPTIONS
from keras_seq2seq.search.graph import generate, input_specs, specs_of
from keras_seq2seq.tensors import Tensor

OPSET = 18
_ONE_AT_A_TIME = threading.Lock()  # `_calls_inlined` and tf2onnx both have global state

_AXES: dict[str, tuple[str, ...]] = {
    "source_ids": ("batch", "source_length"),
    "source_features": ("batch", "source_length"),
    "source_lengths": ("batch",),
    "output_ids": ("batch", "n_best", "length"),
    "token_scores": ("batch", "n_best", "length"),
    "output_lengths": ("batch", "n_best"),
    "scores": ("batch", "n_best"),
    "status": ("batch",),
}
# Sizes of one name must be equal, and a text has a row of ids for each of its sentences.
_TEXT_AXES = {name: ("rows", *axes[1:]) for name, axes in _AXES.items()} | {
    "text": ("texts", "bytes"),
    "source_ids": ("sources", "source_length"),
    "output_text": ("batch", "output_bytes"),
    "lost_text": ("batch", "lost_bytes"),
    "score": ("batch",),
    "status": ("batch",),
}


def convert(
    model: Seq2Seq, manifest: Manifest, text: bool, required: Iterable[str] = ()
) -> tuple[onnx.ModelProto, Weights]:
    """Returns the graph as it is before any pass, and the weights, which are among its inputs.

    As constants they would be copied again and again: about 90 times their size in memory, and a
    tied embedding twice in the file.
    """
    network = network_of(model)
    variables = {f"weight_{i}": variable for i, variable in enumerate(network.weights)}
    specs, optional = input_specs(manifest), manifest.option_inputs(manifest.defaults)
    if text:
        optional = text_io.optional_inputs(manifest)
        specs = byte_rows.REQUIRED | specs_of(optional)
    required = _inputs_for(required, optional)
    specs |= {name: tf.TensorSpec(v.shape, v.dtype, name) for name, v in variables.items()}

    @tf.function(autograph=False)
    def whole(*tensors: Tensor) -> dict[str, Tensor]:
        inputs = dict(zip(specs, tensors, strict=True))
        state = [(variable, inputs.pop(name)) for name, variable in variables.items()]
        with keras.StatelessScope(state), _calls_inlined(), norms_marked():
            search = partial(generate, network.search, manifest, rule=manifest.length_rule)
            return text_io.generate(search, manifest, inputs) if text else search(inputs)

    with _ONE_AT_A_TIME:
        function = whole.get_concrete_function(*specs.values())
    constants = {f"constant_{i}": tensor for i, tensor in enumerate(function.captured_inputs)}
    if any(tensor.dtype == tf.resource for tensor in constants.values()):
        raise ExportError("The model reads a variable or a table that is not among its weights.")
    variables |= constants
    with _ONE_AT_A_TIME:
        proto = to_onnx(function, [*specs, *constants], OPSET)
    _name_axes(proto.graph, _TEXT_AXES if text else _AXES)
    for name, value in optional.items():
        if name not in required:  # an input that also has a stored value is optional
            proto.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return proto, variables


def _inputs_for(options: Iterable[str], inputs: Collection[str]) -> set[str]:
    """An option may be spelt as its flag is, or named by its input."""
    prefix = "source_prefix" if "source_prefix" in inputs else "source_prefix_ids"
    renamed = {"prefix": prefix, "suppress_tokens": "suppress_ids"}
    known = {name: x for name in OPTIONS if (x := renamed.get(name, name)) in inputs}
    chosen = set()
    for option in [options] if isinstance(options, str) else options:
        name = str(option).lstrip("-").replace("-", "_")
        if name not in (*known, *known.values()):
            raise InputError(
                f"{option!r} cannot be an input of this file. These can: {', '.join(known)}."
            )
        chosen.add(known.get(name, name))
    return chosen


def _name_axes(graph: onnx.GraphProto, axes: dict[str, tuple[str, ...]]) -> None:
    for value in (*graph.input, *graph.output):
        dims = value.type.tensor_type.shape.dim
        for axis, name in enumerate(axes.get(value.name, ())):
            (dims[axis] if axis < len(dims) else dims.add()).dim_param = name


@contextmanager
def _calls_inlined() -> Iterator[None]:
    """A `tf.function` in a user's layer would become a call, which tf2onnx cannot convert."""
    before = tf.config.functions_run_eagerly()
    tf.config.run_functions_eagerly(True)
    try:
        yield
    finally:
        tf.config.run_functions_eagerly(before)
