"""The ONNX export, through tf2onnx."""

import hashlib
import threading
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import onnx
import tensorflow as tf
from onnx import numpy_helper

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.backend.tf2onnx_graphs import to_onnx
from keras_seq2seq.errors import ExportError, InputError, check_choice
from keras_seq2seq.exporting import text_io
from keras_seq2seq.exporting.onnx.passes import tune
from keras_seq2seq.exporting.onnx.passes.fusing import norms_marked
from keras_seq2seq.exporting.onnx.passes.graphs import Weights
from keras_seq2seq.exporting.onnx.previewing import preview_for
from keras_seq2seq.exporting.verification import (
    check_file_name,
    exact_products,
    prepared,
    verify,
    verify_scores,
    verify_speech,
    verify_text,
)
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime import bare_search
from keras_seq2seq.runtime.engines.onnx import OnnxFileGenerator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import data_files
from keras_seq2seq.runtime.options import OPTIONS
from keras_seq2seq.runtime.prompts import TEXT_INPUTS
from keras_seq2seq.search.graph import input_specs, specs_of
from keras_seq2seq.search.ops import not_empty
from keras_seq2seq.search.preview import Preview
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.arrays import indices
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.pipeline import Pipeline
from keras_seq2seq.version import __version__

_LARGEST_FILE = 2**31 - 2**20  # protobuf's limit
_ALIGNMENT = 2**16  # lets a runtime map the weights into memory
_MOST_WEIGHTS_FOR_BARE = 100_000_000  # beside a larger model, the steps for text take no time
_WORTH_SHARING = 256  # bytes

OPSET = 18
_ONE_AT_A_TIME = threading.Lock()  # `_calls_inlined` and tf2onnx both have global state

_AXES: dict[str, tuple[str, ...]] = {
    "output_ids": ("batch", "n_best", "length"),
    "token_scores": ("batch", "n_best", "length"),
    "output_lengths": ("batch", "n_best"),
    "scores": ("batch", "n_best"),
}
_BY_SOURCE = {
    "output_text": ("batch", "output_bytes"),
    "lost_text": ("batch", "lost_bytes"),
    "score": ("batch",),
    "status": ("batch",),
    "language": ("batch", "language_bytes"),
    "language_probability": ("batch",),
    "no_speech_probability": ("batch",),
    "segment_times": ("batch", "segments"),
    "segment_ends": ("batch", "segments"),
}
# Sizes of one name must be equal, and a text has a row of ids for each of its sentences.
_TEXT_AXES = {name: ("rows", *axes[1:]) for name, axes in _AXES.items()} | {
    "text": ("texts", "bytes"),
    "source_ids": ("sources", "source_length"),
}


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
        preview = preview_for(network_of(model), manifest) if quantize else None
        proto, weights = convert(model, manifest, text, inputs, preview)
        speech = manifest.audio if manifest.transcribes else None
        tuned = partial(tune, for_onnxruntime=bool(target), int8=bool(quantize), speech=speech)
        store_weights(proto, tuned(proto, weights), draft)
        metadata = manifest.to_metadata()
        if text and manifest.sources.tokenized and model.count_params() <= _MOST_WEIGHTS_FOR_BARE:
            bare, weights = convert(model, manifest, text=False, preview=preview)
            metadata[bare_search.ENTRY] = _bare_search(bare, tuned(bare, weights), proto.graph)
        write_onnx(proto, metadata, draft)
        del proto  # a copy of every weight
        try:
            exported = OnnxFileGenerator(draft, whole=True)
            in_python = OnnxFileGenerator(draft) if bare_search.ENTRY in metadata else exported
        except InputError as error:
            raise ExportError(str(error)) from error
        with exact_products():
            if manifest.transcribes:
                original = traced_generator(model, tokenizer=manifest.tokenizer)
                verify_speech(original, exported, rounds=bool(quantize))
            elif quantize:
                verify_scores(model, exported)
            else:
                verify(traced_generator(model, tokenizer=manifest.tokenizer), exported)
        if text and not manifest.transcribes:
            # Against its own search, which in 8 bits is not quite the model's.
            verify_text(in_python, probes, probes.serve(exported, **probes.option_inputs))
        del exported, in_python  # they hold the files open
        current = {each.replace(path.with_name(each.name)) for each in data_files(draft)}
    for stale in set(data_files(path)) - current:
        stale.unlink()


def write_onnx(proto: onnx.ModelProto, metadata: dict[str, str], path: Path) -> None:
    proto.producer_name, proto.producer_version = "keras-seq2seq", __version__
    onnx.helper.set_model_props(proto, metadata)
    path.write_bytes(proto.SerializeToString())


def store_weights(proto: onnx.ModelProto, weights: Weights, path: Path) -> None:
    """In the graph, or past ONNX's size limit in a file beside `path`."""
    size = proto.ByteSize() + sum(np.asarray(each).nbytes for each in weights.values())
    arrays = ((name, np.asarray(each, order="C")) for name, each in weights.items())
    if size > _LARGEST_FILE:
        proto.graph.initializer.extend(_write_beside(path, arrays))
    else:
        proto.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in arrays)


def _bare_search(bare: onnx.ModelProto, weights: Weights, whole: onnx.GraphProto) -> str:
    """It shares the weights of the `whole` graph."""
    graph, places = whole.SerializeToString(), {}
    for name, weight in weights.items():
        array = np.asarray(weight, order="C")
        tensor = numpy_helper.from_array(array, name)
        if array.nbytes >= _WORTH_SHARING and (offset := graph.find(tensor.raw_data)) >= 0:
            places[name] = bare_search.Place(offset, array.dtype.str, array.shape)
            onnx.external_data_helper.set_external_data(tensor, name)
            tensor.ClearField("raw_data")
        bare.graph.initializer.append(tensor)
    return bare_search.describe(bare.SerializeToString(), places, graph)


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


def convert(
    model: Seq2Seq,
    manifest: Manifest,
    text: bool,
    required: Iterable[str] = (),
    preview: Preview | None = None,
) -> tuple[onnx.ModelProto, Weights]:
    """Returns the graph as it is before any pass, and the weights, which are among its inputs.

    As constants they would be copied again and again: about 90 times their size in memory, and a
    tied embedding twice in the file.
    """
    network = network_of(model)
    variables = {f"weight_{i}": variable for i, variable in enumerate(network.weights)}
    specs, optional = input_specs(manifest), manifest.option_inputs(manifest.defaults)
    if takes_text := text and manifest.sources.tokenized:
        optional |= manifest.switch_inputs() | TEXT_INPUTS
        optional["source_ids"] = np.zeros([0, 0], np.int64)
        specs = text_io.TEXT_SPEC | specs_of(optional)
    required = _inputs_for(required, optional)
    specs |= {name: tf.TensorSpec(v.shape, v.dtype, name) for name, v in variables.items()}

    @tf.function(autograph=False)
    def whole(*tensors: Tensor) -> dict[str, Tensor]:
        inputs = dict(zip(specs, tensors, strict=True))
        state = [(variable, inputs.pop(name)) for name, variable in variables.items()]
        with keras.StatelessScope(state), _calls_inlined(), norms_marked():
            search = partial(network.graph, manifest, rule=manifest.length_rule, preview=preview)
            if takes_text:
                return _from_text(search, manifest, inputs)
            return text_io.with_best_text(manifest, search(inputs)) if text else search(inputs)

    with _ONE_AT_A_TIME:
        function = whole.get_concrete_function(*specs.values())
    constants = {f"constant_{i}": tensor for i, tensor in enumerate(function.captured_inputs)}
    if any(tensor.dtype == tf.resource for tensor in constants.values()):
        raise ExportError("The model reads a variable or a table that is not among its weights.")
    variables |= constants
    with _ONE_AT_A_TIME:
        proto = to_onnx(function, [*specs, *constants], OPSET)
    first, *others = manifest.sources.graph_inputs
    length = "samples" if manifest.transcribes else "source_length"
    axes = _AXES | dict.fromkeys(others, ("batch",)) | {first: ("batch", length)}
    _name_axes(proto.graph, _BY_SOURCE | (_TEXT_AXES if takes_text else axes))
    for name, value in optional.items():
        if name not in required:  # an input that also has a stored value is optional
            proto.graph.initializer.append(onnx.numpy_helper.from_array(value, name))
    return proto, variables


def _from_text(search: text_io.Search, manifest: Manifest, inputs: Tensors) -> Tensors:
    """Given `source_ids`, the one search takes those in place of the texts. So a client can
    do with this file all that it does with any other.
    """
    given_ids = tf.shape(inputs["source_ids"])[0] > 0
    batch = tf.shape(inputs["text"])[0]
    batch = tf.where(given_ids, tf.shape(inputs["source_ids"])[0], batch)
    texts = text_io.unpadded(inputs["text"]).only(~given_ids)

    def search_rows(made: Tensors, options: Tensors, rows: Tensor) -> Tensors:
        made |= {"prefix_ids": tf.zeros([0, 0], tf.int64)} if manifest.autoregressive else {}
        own = tf.cond(given_ids, lambda: _given(inputs, made, rows, manifest), lambda: made)
        for name, each in own.items():
            each.set_shape([None] * inputs[name].shape.rank)
        return text_io.fitting(search, manifest)(own, options, rows)

    texts, padding = texts.take(_first(texts.lengths, batch)), tf.shape(inputs["source_ids"])[1]
    pipeline = Pipeline(manifest, search_rows, texts, inputs, padding=padding)
    found, by_text = pipeline.found, text_io.best_texts(pipeline)
    rows = tf.minimum(batch, 1) * tf.size(found["status"])  # no text at all still makes a row
    found = {name: each[:rows] for name, each in found.items()}
    return found | {name: each[:batch] for name, each in by_text.items()}


def _first(values: Tensor, count: Tensor) -> Tensor:
    """At least one index, and `count` of them, of which any spare ones repeat the last."""
    return tf.minimum(tf.range(tf.maximum(count, 1)), indices(values)[-1])


def _given(inputs: Tensors, made: Tensors, rows: Tensor, manifest: Manifest) -> Tensors:
    """The caller's inputs for those rows. One that has a single row serves all."""
    chosen = {}
    for name in sorted(made.keys() - {"row_seeds"}):
        fill = 0 if name == "constraint_kinds" else manifest.pad_id
        given = not_empty(inputs[name], fill, axes=inputs[name].shape.rank)
        chosen[name] = tf.gather(given, tf.minimum(rows, tf.shape(given)[0] - 1))
    if manifest.autoregressive:
        numbers = tf.cast(indices(inputs["source_ids"]), tf.int64)
        chosen["row_seeds"] = tf.gather(tf.concat([inputs["row_seeds"], numbers], 0), rows)
    return chosen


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
