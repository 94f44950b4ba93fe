"""The SavedModel export."""

import inspect
import json
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_seq2seq.atomic import PathLike, atomic_path, local_path
from keras_seq2seq.errors import InputError
from keras_seq2seq.exporting.saved_model import folder, text_io
from keras_seq2seq.exporting.saved_model.folder import write_warmup_request
from keras_seq2seq.exporting.verification import (
    exact_products,
    prepared,
    verify,
    verify_speech,
    verify_text,
)
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.engines.saved_model import SavedModelGenerator
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.metadata import METADATA_FILE
from keras_seq2seq.runtime.prompts import LANGUAGES, TEXT_INPUTS
from keras_seq2seq.search.graph import input_specs, specs_of
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text.languages import Languages
from keras_seq2seq.text.tokenizer import sides_of
from keras_seq2seq.text_graph.batching import Tensors

_STRINGS = (*LANGUAGES, "source_prefix")  # the graph takes their bytes


def export_saved_model(
    model: Seq2Seq, path: PathLike, next_version: bool = False, **options: Any
) -> Path:
    """`ks.export_saved_model` describes it. It needs Keras on TensorFlow."""
    path = folder.next_version(local_path(path)) if next_version else local_path(path)
    folder.check_replaceable(path)
    model, probes, text = prepared(model, **options)
    manifest = probes.manifest
    request = {"text": probes.texts} if text and probes.texts else probes.inputs
    with atomic_path(path) as draft:
        module, signatures = _build(model, manifest, text)
        tf.saved_model.save(module, str(draft), signatures)
        (draft / METADATA_FILE).parent.mkdir(exist_ok=True)
        (draft / METADATA_FILE).write_text(json.dumps(manifest.to_metadata()), encoding="utf-8")
        write_warmup_request(draft, request)

        exported = SavedModelGenerator(draft)
        original = traced_generator(model, tokenizer=manifest.tokenizer)
        with exact_products():
            (verify_speech if manifest.transcribes else verify)(original, exported)
            if text and not manifest.transcribes:
                verify_text(original, probes, exported.serve(request, **probes.option_inputs))
        if next_version and path.exists():
            raise InputError(f"{path} appeared during the export. Export again.")
        folder.check_replaceable(path)  # minutes may have passed
        folder.keep_users_files(path, draft)
    return path


def _build(model: Seq2Seq, manifest: Manifest, text: bool) -> tuple[tf.Module, dict[str, Any]]:
    """Returns a module with a function for each signature, and the signatures."""
    module = tf.Module()
    search = _traced_search(model, manifest, module)
    specs = input_specs(manifest)
    sources = {name: specs[name] for name in manifest.sources.graph_inputs}
    options = _constants(_as_strings(manifest.option_inputs(manifest.defaults)))
    signatures = {}

    def offer(name: str, function: Callable[[Tensors], Tensors], optional: Tensors) -> None:
        whole = _with_parameters(lambda inputs: function(_as_bytes(inputs)), sources, optional)
        setattr(module, name, whole)
        signatures[name] = whole

    def best_text(inputs: Tensors) -> Tensors:
        outputs = module.generate_text(**inputs)
        best = {"text": outputs["text"][:, 0], "score": outputs["scores"][:, 0]}
        return best | {name: outputs[name] for name in ("status", "lost_text") if name in outputs}

    if manifest.transcribes:
        offer("generate_text", lambda inputs: text_io.with_strings(search(inputs)), options)
        offer("serving_default", lambda inputs: module.generate_text(**inputs), {})
        # A REST client must send every input of a signature, and this one has few.
        if languages := {x: tf.TensorSpec([], tf.string, x) for x in LANGUAGES if x in options}:
            signatures["translate"] = module.translate = _with_parameters(
                lambda inputs: module.generate_text(**inputs), sources | languages, {}
            )
        return module, signatures
    offer("generate_ids", search, options)
    if not text:
        offer("serving_default", search, {})
        return module, signatures
    with_text = text_io.from_sources
    if manifest.source_tokenizer:
        with_text, options = text_io.from_texts, _text_options(manifest, options)
        sources = {"text": tf.TensorSpec([None], tf.string, "text")}
    offer("generate_text", partial(with_text, search, manifest), options)
    offer("serving_default", best_text, {})
    if (framing := [name for name in _STRINGS if name in options]) and _has_tasks(manifest):
        # A REST client must send every input of a signature, and this one has few.
        specs = sources | {name: tf.TensorSpec([], tf.string, name) for name in framing}
        if manifest.source_tokenizer:
            specs["split_sentences"] = tf.TensorSpec([], tf.bool, "split_sentences")
        signatures["translate"] = module.translate = _with_parameters(best_text, specs, {})
    return module, signatures


def _traced_search(
    model: Seq2Seq, manifest: Manifest, module: tf.Module
) -> Callable[[Tensors], Tensors]:
    """The module gets raw variables and not the model, so nothing of Keras is saved."""
    network = network_of(model)
    tied = {id(each.table): each.table.value for each in network.tied_embeddings}
    module.weights = [each.value for each in network.weights if id(each) not in tied]
    module.columns = [tf.Variable(tf.transpose(table), trainable=False) for table in tied.values()]
    defaults = _constants(manifest.option_inputs(manifest.defaults))

    @tf.function(input_signature=[input_specs(manifest)], autograph=False)
    def traced(inputs: Tensors) -> Tensors:
        columns = [*map(tf.convert_to_tensor, module.columns)]
        return network.graph(manifest, inputs, manifest.length_rule, columns)

    return lambda inputs: traced(defaults | inputs)


def _constants(values: Mapping[str, Any]) -> Tensors:
    return {name: tf.constant(value) for name, value in values.items()}


def _has_tasks(manifest: Manifest) -> bool:
    """Whether it has languages or a prefix, of which a client may want another."""
    tokenizer = manifest.text_tokenizer()
    return bool(Languages.of(tokenizer) or sides_of(tokenizer).source.prefix_ids)


def _as_strings(values: Mapping[str, Any]) -> dict[str, Any]:
    return {name: x.tobytes() if name in _STRINGS else x for name, x in values.items()}


def _as_bytes(inputs: Tensors) -> Tensors:
    """An empty string would give no shape, so each gets the padding that the graph allows."""
    strings = {name: inputs[name] + "\0" for name in _STRINGS if name in inputs}
    return inputs | {name: tf.io.decode_raw(x, tf.uint8) for name, x in strings.items()}


def _text_options(manifest: Manifest, options: Tensors) -> Tensors:
    """Inputs with a row for each source are left out, since a text may become several rows."""
    chosen = {k: v for k, v in options.items() if v.shape.rank == 0 or k == "suppress_ids"}
    chosen |= _constants(manifest.switch_inputs() | _as_strings(TEXT_INPUTS))
    return chosen | ({"prefix": tf.constant([], tf.string)} if manifest.autoregressive else {})


def _with_parameters(
    function: Callable[[Tensors], Tensors], required: Mapping[str, tf.TensorSpec], optional: Tensors
) -> Any:
    """TensorFlow reads a signature's names and defaults from Python parameters, so make those."""
    specs = {**required, **specs_of(optional)}

    def call(*tensors: Tensor) -> Tensors:
        return function(dict(zip(specs, tensors, strict=True)))

    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [
        inspect.Parameter(name, kind, default=optional.get(name, empty)) for name in specs
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return tf.function(call, input_signature=list(specs.values()), autograph=False)
