"""The passes that a converted graph goes through, in their order."""

import onnx

from keras_seq2seq.errors import ExportError
from keras_seq2seq.exporting.onnx.passes.attention import LONG, attend_in_blocks, quantize_memory
from keras_seq2seq.exporting.onnx.passes.cleaning import (
    bring_weights_near,
    clean,
    hoist_invariants,
    number_values,
    stop_carrying_constants,
)
from keras_seq2seq.exporting.onnx.passes.fusing import (
    RMS_NORM,
    fold_factors,
    fuse_norms,
    merge_projections,
    split_heads_first,
)
from keras_seq2seq.exporting.onnx.passes.graphs import (
    Weights,
    all_nodes,
    keep_only,
    names_read,
)
from keras_seq2seq.exporting.onnx.passes.int8 import quantize_products
from keras_seq2seq.exporting.onnx.passes.simplifying import simplify
from keras_seq2seq.runtime.sources import AudioSources


def tune(
    proto: onnx.ModelProto,
    weights: Weights,
    for_onnxruntime: bool,
    int8: bool,
    speech: AudioSources | None = None,
) -> Weights:
    """Changes the graph in place. Returns the weights that it reads, which are no longer inputs."""
    graph, weights = proto.graph, dict(weights)
    number_values(graph)
    fuse_norms(graph, for_onnxruntime)
    clean(graph)
    _check(proto)
    stop_carrying_constants(graph)
    simplify(graph)
    clean(graph)
    fold_factors(graph, weights)
    merge_projections(graph, weights)
    split_heads_first(graph)
    if speech and not speech.masked and speech.positions >= LONG:  # so every window is long
        attend_in_blocks(graph, speech.positions)
        if int8:
            quantize_memory(graph)
    clean(graph)
    if for_onnxruntime:
        proto.opset_import.add(domain="com.microsoft", version=1)
    if int8:
        quantize_products(graph, weights, for_onnxruntime, many_rows=bool(speech))
    clean(graph)
    keep_only(graph.input, lambda each: each.name not in weights)
    read = set(names_read(graph))
    weights = {name: weight for name, weight in weights.items() if name in read}
    bring_weights_near(graph, weights)
    hoist_invariants(graph, weights)
    clean(graph)
    return weights


def _check(proto: onnx.ModelProto) -> None:
    """tf2onnx only logs an operator that it cannot convert, and keeps it under its own name."""
    known = {schema.name for schema in onnx.defs.get_all_schemas()} | {RMS_NORM}
    if unknown := sorted({node.op_type for node in all_nodes(proto.graph)} - known):
        raise ExportError(f"The model uses something that ONNX cannot express: {unknown}.")
