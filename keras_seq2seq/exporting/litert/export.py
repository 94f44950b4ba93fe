"""The LiteRT export."""

import math
from typing import Any

from keras_seq2seq.atomic import PathLike, atomic_path
from keras_seq2seq.errors import ExportError, InputError, check_choice
from keras_seq2seq.exporting.litert.conversion import convert
from keras_seq2seq.exporting.litert.graphs import Editor
from keras_seq2seq.exporting.litert.int8 import quantize_products
from keras_seq2seq.exporting.litert.writing import write_litert
from keras_seq2seq.exporting.preparation import check_file_name, prepared
from keras_seq2seq.exporting.verification import exact_products, verify_fixed
from keras_seq2seq.models.generators import traced_generator
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generators.litert import LiteRtGenerator
from keras_seq2seq.runtime.manifest import Manifest

_MOST_WEIGHTS = 500_000_000  # the converter writes them as floats, into one buffer of under 2 GiB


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
            quantize_products(Editor(graph))
        write_litert(graph, manifest.to_metadata(), draft)
        del graph  # a copy of every weight
        original = traced_generator(model, tokenizer=manifest.tokenizer)
        try:
            exported = LiteRtGenerator(draft)
            with exact_products():
                verify_fixed(original, exported, probes, text, rounds=bool(quantize))
        except InputError as error:
            raise ExportError(str(error)) from error
        del exported  # it holds the file open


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
