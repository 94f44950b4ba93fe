"""The SavedModel export."""

import dataclasses
import inspect
import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import tensorflow as tf

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.exporting.graph_text import GraphTokenizer, can_run_in_graph
from keras_seq2seq.exporting.saved_model_generator import METADATA_FILE, SavedModelGenerator
from keras_seq2seq.exporting.verification import compare, probe_sources, verify
from keras_seq2seq.models.keras_generator import generation_weights, trace_search
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.sources import TokenSources
from keras_seq2seq.search.graph import input_specs
from keras_seq2seq.tensors import Tensor

Tensors = dict[str, Tensor]

_AWKWARD_TEXT = "Ä 1，猫！"


def export_saved_model(model: Seq2Seq, path: PathLike, **defaults: Any) -> None:
    """Writes a SavedModel with the tokenizer, the encoder and the search loop.

    The folder is loaded again and compared with the model before it takes its name.

    Args:
        model: The model.
        path: The folder to write. An earlier SavedModel there is replaced.
        **defaults: Search options that apply when a call leaves them out.
    """
    _check_replaceable(Path(path))
    manifest = model._manifest().with_defaults(defaults)
    with atomic_path(path) as draft:
        module, signatures = _build(model, manifest)
        for name, function in signatures.items():
            setattr(module, name, function)
        tf.saved_model.save(module, str(draft), signatures)
        (draft / METADATA_FILE).parent.mkdir(exist_ok=True)
        (draft / METADATA_FILE).write_text(json.dumps(manifest.to_metadata()), encoding="utf-8")
        exported = SavedModelGenerator(draft)
        verify(model._generator, exported)
        if "generate_text" in signatures:
            _verify_text(model, exported)


def _build(model: Seq2Seq, manifest: Manifest) -> tuple[tf.Module, dict[str, Any]]:
    """The module holds raw variables and not the model, so nothing of Keras is saved."""
    module = tf.Module()
    module.weights = [weight.value for weight in generation_weights(model)]
    specs = input_specs(manifest)
    sources = {name: specs[name] for name in manifest.sources.inputs}
    defaults = manifest.option_inputs(manifest.defaults)
    options = {name: tf.constant(value, specs[name].dtype) for name, value in defaults.items()}

    @tf.function(input_signature=[specs], autograph=False)
    def search(inputs: Tensors) -> Tensors:
        return trace_search(model, manifest, inputs, manifest.length_rule)

    signatures = {"generate_ids": _signature(search, sources, options)}
    if manifest.tokenizer is None or not can_run_in_graph(manifest.tokenizer):
        if manifest.tokenizer is not None:
            notify("tensorflow-text is not installed, so the SavedModel takes ids and not text.")
        signatures["serving_default"] = _signature(lambda x: search(x | options), sources, {})
        return module, signatures

    module.tokenizer = GraphTokenizer(manifest.tokenizer)

    def generate_text(inputs: Tensors) -> Tensors:
        if "text" in inputs:
            inputs["source_ids"] = module.tokenizer.encode(inputs.pop("text"))
        outputs = search(inputs)
        return {
            "text": module.tokenizer.decode(outputs["output_ids"], outputs["output_lengths"]),
            **outputs,
        }

    def best_text(inputs: Tensors) -> Tensors:
        outputs = generate_text(inputs | options)
        return {
            "text": outputs["text"][:, 0],
            "score": outputs["scores"][:, 0],
            "status": outputs["status"],
        }

    if isinstance(manifest.sources, TokenSources):
        sources = {"text": tf.TensorSpec([None], tf.string, "text")}
    signatures["generate_text"] = _signature(generate_text, sources, options)
    signatures["serving_default"] = _signature(best_text, sources, {})
    return module, signatures


def _signature(
    function: Callable[[Tensors], Tensors], required: Mapping[str, tf.TensorSpec], optional: Tensors
) -> Any:
    """TensorFlow reads a signature's names and defaults from Python parameters, so make those."""
    specs = {**required, **{name: tf.TensorSpec([], x.dtype, name) for name, x in optional.items()}}

    def call(*tensors: Tensor) -> Tensors:
        return function(dict(zip(specs, tensors, strict=True)))

    kind, empty = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    parameters = [
        inspect.Parameter(name, kind, default=optional.get(name, empty)) for name in specs
    ]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    return tf.function(call, input_signature=list(specs.values()), autograph=False)


def _verify_text(model: Seq2Seq, exported: SavedModelGenerator) -> None:
    """Checks the tokenizer inside the graph against the one in Python."""
    manifest, tokenizer = exported.manifest, model.tokenizer
    assert tokenizer is not None
    sources: list[Any] = probe_sources(manifest)
    if isinstance(manifest.sources, TokenSources):
        texts = ["", _AWKWARD_TEXT, *(tokenizer.decode(ids, "source") for ids in sources)]
        sources = [t for t in texts if len(tokenizer.encode(t)) <= manifest.max_source_length]
        inputs: dict[str, Any] = {"text": sources}
    else:
        batch = exported.graph_inputs(sources, manifest.defaults)
        inputs = {name: batch[name] for name in manifest.sources.inputs}
    results = model.search(sources, **dataclasses.asdict(manifest.defaults))
    expected = [result.hypotheses[0] for result in results]
    got = exported.serve(inputs)
    compare(
        [each.text for each in expected],
        [each.score for each in expected],
        [text.decode("utf-8") for text in got["text"]],
        got["score"].tolist(),
    )


def _check_replaceable(path: Path) -> None:
    if path.is_file():
        raise InputError(f"{path} is a file, and a SavedModel is a folder. Choose another path.")
    ours = {"saved_model.pb", "fingerprint.pb", "variables", "assets", "assets.extra"}
    names = {entry.name for entry in path.iterdir()} if path.is_dir() else set()
    if names and ("saved_model.pb" not in names or names - ours):
        raise InputError(
            f"{path} holds {min(names - ours or names)}, which the export would delete. "
            "Choose a new folder."
        )
