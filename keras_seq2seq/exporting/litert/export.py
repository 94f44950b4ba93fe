"""The LiteRT export, through TensorFlow's converter."""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import keras
import tensorflow as tf
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.backend.litert_converter import to_litert
from keras_seq2seq.errors import ExportError, InputError, check_choice, first_line
from keras_seq2seq.exporting import text_io
from keras_seq2seq.exporting.litert.editing import Editor, quantize_products, write_litert
from keras_seq2seq.exporting.verification import (
    check_file_name,
    exact_products,
    prepared,
    verify_fixed,
    verify_speech,
)
from keras_seq2seq.layers.audio import LogMel, spectrogram_matrices
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.network import Network
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.engines.litert import LiteRtGenerator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.search.contract import Hypotheses, Request
from keras_seq2seq.search.graph import generate, input_specs
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.batching import Tensors
from keras_seq2seq.text_graph.pipeline import Pipeline

_MOST_WEIGHTS = 500_000_000  # the converter writes them as floats, into one buffer of under 2 GiB

_SLICE_MASKS = ("begin", "end", "ellipsis", "new_axis", "shrink_axis")


def export_litert(
    model: Seq2Seq, path: PathLike, quantize: str | None = None, **options: Any
) -> None:
    """`ks.export_litert` describes it. It needs Keras on TensorFlow."""
    check_choice("quantize", quantize, (None, "int8"))
    check_file_name(path, ".tflite")
    model, probes, text = prepared(model, **options)
    manifest = probes.manifest
    _check_options(manifest, text and manifest.sources.tokenized)
    if (count := sum(math.prod(x.shape) for x in network_of(model).weights)) > _MOST_WEIGHTS:
        raise InputError(
            f"The model has {count:,} weights, and a LiteRT file takes {_MOST_WEIGHTS:,} at most. "
            "Trim it, or export it to ONNX."
        )
    with atomic_path(path) as draft:
        graph = convert(model, manifest, text)
        if quantize:
            round_weights(graph, model)
        write_litert(graph, manifest.to_metadata(), draft)
        del graph  # a copy of every weight
        original = traced_generator(model, tokenizer=manifest.tokenizer)
        try:
            exported = LiteRtGenerator(draft)
            with exact_products():
                if manifest.transcribes:
                    verify_speech(original, exported, rounds=bool(quantize))
                else:
                    verify_fixed(original, exported, probes, text, rounds=bool(quantize))
        except InputError as error:
            raise ExportError(str(error)) from error
        del exported  # it holds the file open


def round_weights(graph: schema.ModelT, model: keras.layers.Layer) -> None:
    """To 8 bits. The converter makes a spectrogram's constants look like weights too."""
    mels = {each.mels for each in all_layers(model) if isinstance(each, LogMel)}
    quantize_products(Editor(graph), [x for each in mels for x in spectrogram_matrices(each)])


def _check_options(manifest: Manifest, text: bool) -> None:
    options = manifest.defaults
    if manifest.needs_language:
        raise InputError(
            "A LiteRT file translates into one language, and this model has several. Export it "
            "with a target_language (--target-language)."
        )
    if options.sampling:
        raise InputError(
            "A LiteRT file cannot sample. Export it with temperature 0, top_k 0 and top_p 1."
        )
    if text and options.n_best > 1:
        raise InputError("A LiteRT file that takes text gives one output. Export it with n_best 1.")
    if options.glossary and not text:
        raise InputError(
            "A LiteRT file can follow a glossary only if it takes text. Leave out --no-text "
            "(text=False), or the glossary."
        )


def convert(model: Seq2Seq, manifest: Manifest, text: bool) -> schema.ModelT:
    network, owner = network_of(model), tf.Module()
    owner.weights = [each.value for each in network.weights]
    specs = {name: input_specs(manifest)[name] for name in manifest.sources.graph_inputs}
    specs = text_io.TEXT_SPEC if text and manifest.sources.tokenized else specs

    def whole(*tensors: Tensor) -> Tensors:
        inputs = dict(zip(specs, tensors, strict=True))
        # A number that is no input has its default, and the search leaves out what that rules out.
        given = manifest.option_inputs(manifest.defaults)
        arrays = {name: tf.constant(value) for name, value in given.items() if value.ndim}
        if manifest.transcribes:
            return network.graph(manifest, arrays | inputs, manifest.length_rule)
        search = partial(generate, partial(_search, network), manifest, rule=manifest.length_rule)
        if "text" not in inputs:
            found = search(arrays | inputs)
            return text_io.with_best_text(manifest, found) if text else found
        texts, batch = text_io.unpadded(inputs["text"]), tf.shape(inputs["text"])[0]
        pipeline = Pipeline(manifest, text_io.fitting(search, manifest), texts, arrays)
        return {name: each[:batch] for name, each in text_io.best_texts(pipeline).items()}

    function = tf.function(whole, input_signature=list(specs.values()), autograph=False)
    return builtin_graph(function.get_concrete_function(), owner)


def builtin_graph(function: Any, owner: tf.Module) -> schema.ModelT:
    """Converts a concrete function, whose variables `owner` holds."""
    try:
        converted = to_litert(function, owner)
    except Exception as error:  # the converter's own class is private
        cause = first_line(str(error).split("error: ", 1)[-1])
        raise InputError(f"LiteRT cannot express this model: {cause}") from error
    graph = schema.ModelT.InitFromPackedBuf(converted)
    _use_only_builtins(Editor(graph))
    return graph


def _search(network: Network, source: Sequence[Tensor], request: Request) -> Hypotheses:
    """The converter takes a Keras RNN only for a batch of known size, so rows go in one by one."""
    if not any(isinstance(each, keras.layers.RNN) for each in all_layers(network.encoder)):
        return network.search(source, request)
    return network.search_by_row(lambda row: [tf.gather(x, [row]) for x in source], request)


def _use_only_builtins(editor: Editor) -> None:
    """The converter cannot make a slice that adds an axis, though the interpreter runs one."""
    lacking = set()
    for _, operator in editor.operators("CUSTOM"):
        if (name := editor.custom_name(operator)) != "StridedSlice":
            lacking.add(name)
            continue
        attributes = flexbuffers.Loads(operator.customOptions.tobytes())
        options = schema.StridedSliceOptionsT(*(attributes[f"{x}_mask"] for x in _SLICE_MASKS))
        editor.rewrite(operator, "STRIDED_SLICE", options)
    if lacking:
        raise InputError(
            f"LiteRT has no built-in operator for this model's {', '.join(sorted(lacking))}. "
            "Export it as a SavedModel."
        )
    editor.drop_unused()
