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
from keras_seq2seq.exporting import saved_model_text
from keras_seq2seq.exporting.saved_model_generator import METADATA_FILE, SavedModelGenerator
from keras_seq2seq.exporting.verification import probe_inputs, probe_texts, verify, verify_text
from keras_seq2seq.exporting.warmup import write_warmup_requests
from keras_seq2seq.models.adapting import merged
from keras_seq2seq.models.keras_generator import generation_weights, trace_search
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.manifest import Manifest
from keras_seq2seq.runtime.sources import TokenSources
from keras_seq2seq.search.graph import input_specs, specs_of
from keras_seq2seq.tensors import Tensor
from keras_seq2seq.text_graph.batching import Tensors

_LATER_INPUTS = ("allow_unknown", "constraint_kinds")


def export_saved_model(
    model: Seq2Seq, path: PathLike, *, next_version: bool = False, **defaults: Any
) -> Path:
    """Writes a SavedModel with the tokenizer, the encoder and the search loop. Returns its path.

    The folder is loaded again and compared with the model before it takes its name.

    Args:
        model: The model.
        path: The folder to write. An earlier SavedModel there is replaced.
        next_version: Write to the next numbered folder inside `path`, as TF Serving wants.
        **defaults: Search options that apply when a call leaves them out.
    """
    path = _next_version(local_path(path)) if next_version else local_path(path)
    _check_replaceable(path)
    manifest = model._manifest().with_defaults(defaults)
    model = merged(model)
    with atomic_path(path) as draft:
        module, signatures = _build(model, manifest)
        for name, function in signatures.items():
            setattr(module, name, function)
        tf.saved_model.save(module, str(draft), signatures)
        (draft / METADATA_FILE).parent.mkdir(exist_ok=True)
        (draft / METADATA_FILE).write_text(json.dumps(manifest.to_metadata()), encoding="utf-8")

        takes_text = "generate_text" in signatures and isinstance(manifest.sources, TokenSources)
        request = {"text": probe_texts(manifest)} if takes_text else probe_inputs(manifest)
        write_warmup_requests(draft, [request])
        exported = SavedModelGenerator(draft)
        verify(model._generator(), exported)
        if "generate_text" in signatures:
            verify_text(model._generator(), manifest, exported.serve(request))
        if next_version and path.exists():
            raise InputError(f"{path} appeared during the export. Export again.")
    return path


def _build(model: Seq2Seq, manifest: Manifest) -> tuple[tf.Module, dict[str, Any]]:
    """The module holds raw variables and not the model, so nothing of Keras is saved."""
    module = tf.Module()
    module.weights = [weight.value for weight in generation_weights(model)]
    specs = input_specs(manifest)
    sources = {name: specs[name] for name in manifest.sources.inputs}
    options = {
        name: tf.constant(x) for name, x in manifest.option_inputs(manifest.defaults).items()
    }

    @tf.function(input_signature=[specs], autograph=False)
    def traced(inputs: Tensors) -> Tensors:
        return trace_search(model, manifest, inputs, manifest.length_rule)

    def search(inputs: Tensors) -> Tensors:
        return traced(options | inputs)

    signatures = {"generate_ids": _signature(search, sources, _newest_last(options))}
    if manifest.tokenizer is None:
        return module, signatures | {"serving_default": _signature(search, sources, {})}

    with_text, optional = saved_model_text.from_vectors, _newest_last(options)
    if isinstance(manifest.sources, TokenSources):
        with_text = saved_model_text.from_texts
        sources = {"text": tf.TensorSpec([None], tf.string, "text")}
        optional = _text_options(manifest, options)

    signatures["generate_text"] = _signature(
        partial(with_text, search, manifest), sources, optional
    )

    def best_text(inputs: Tensors) -> Tensors:
        outputs = signatures["generate_text"](**inputs)
        best = {"text": outputs["text"][:, 0], "score": outputs["scores"][:, 0]}
        return best | {name: outputs[name] for name in ("status", "lost_text") if name in outputs}

    signatures["serving_default"] = _signature(best_text, sources, {})
    return module, signatures


def _text_options(manifest: Manifest, options: Tensors) -> Tensors:
    """Inputs with a row for each source are left out, since a text may become several rows."""
    chosen = {k: v for k, v in options.items() if v.shape.rank == 0 or k == "suppress_ids"}
    chosen |= {name: tf.constant(value) for name, value in manifest.switch_inputs().items()}
    return _newest_last(
        chosen | ({"prefix": tf.constant([], tf.string)} if manifest.steerable else {})
    )


def _newest_last(optional: Tensors) -> Tensors:
    """A program may give the others by position."""
    return dict(sorted(optional.items(), key=lambda item: item[0] in _LATER_INPUTS))


def _signature(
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


def _next_version(base: Path) -> Path:
    if (base / "saved_model.pb").exists():
        raise InputError(f"{base} is a SavedModel. Name the folder that holds the versions.")
    versions = [int(each.name) for each in base.glob("*") if each.name.isdecimal()]
    return base / str(max(versions, default=0) + 1)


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
