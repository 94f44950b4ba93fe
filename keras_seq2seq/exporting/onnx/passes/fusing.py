"""Fewer operators: one for each norm, and one product for a step's queries, keys and values."""

import math
from collections import Counter, defaultdict
from contextlib import AbstractContextManager
from typing import Any, NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto

from keras_seq2seq.backend.tf2onnx_graphs import LANDMARK, landmark
from keras_seq2seq.exporting.onnx.passes.graphs import (
    Editor,
    Weights,
    all_graphs,
    all_nodes,
    attribute,
    subgraphs,
)
from keras_seq2seq.layers.base import on_norm
from keras_seq2seq.tensors import Tensor

RMS_NORM = "SimplifiedLayerNormalization"  # ONNX Runtime's own, though in the standard domain


def norms_marked() -> AbstractContextManager[None]:
    """Each norm that is traced inside passes through a landmark that names its inputs.

    TensorFlow spells a norm out in about ten operators, which depend on the version of Keras.
    """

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


class Projection(NamedTuple):
    """x @ matrix + bias, by their names."""

    x: str
    matrix: str
    bias: str | None
    product: str  # x @ matrix


def fold_factors(graph: GraphProto, weights: Weights) -> None:
    """A factor that stayed would end up inside the product of queries and keys. ONNX Runtime then
    passes over its kernel for a single row, and takes twice as long.
    """
    reads = _reads(graph)

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        if node.op_type != "Mul" or not isinstance(factor := editor.value(node.input[1]), float):
            return None
        if not (found := _projection(editor, node.input[0], weights)):
            return None
        parts = [name for name in (found.matrix, found.bias) if name]
        if any(reads[name] > 1 for name in (node.input[0], found.product, *parts)):
            return None
        weights.update({name: np.asarray(weights[name]) * np.float32(factor) for name in parts})
        reads[node.input[0]] = reads[node.output[0]]
        return [node.input[0]]

    Editor(graph).replace(rule)


def merge_projections(graph: GraphProto, weights: Weights) -> None:
    """Only in a loop's body, where rows are few, so that splitting the result costs little."""
    editor, reads = Editor(graph), _reads(graph)
    groups: dict[tuple[str, bool], dict[str, Projection]] = defaultdict(dict)
    for body in _innermost_bodies(graph):
        made = [node.output[0] for node in body.node if node.op_type in ("MatMul", "Add")]
        found = {name: each for name in made if (each := _projection(editor, name, weights))}
        last = {each.matrix: name for name, each in found.items()}  # the sum, if there is a bias
        for name in last.values():
            if reads[found[name].matrix] == 1:
                groups[found[name].x, found[name].bias is None][name] = found[name]
    siblings = {name: group for group in groups.values() if len(group) > 1 for name in group}
    parts: dict[str, str] = {}

    def joined(names: list[str]) -> str:
        weights[name := editor.name()] = np.concatenate([weights[each] for each in names], axis=-1)
        return name

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        if (name := node.output[0]) not in siblings:
            return None
        if name not in parts:
            xs, matrices, biases, _ = map(list, zip(*siblings[name].values(), strict=True))
            y = editor.add("MatMul", xs[0], joined(matrices))
            y = editor.add("Add", y, joined(biases)) if biases[0] else y
            sizes = editor.constant([weights[each].shape[1] for each in matrices])
            split = editor.add_with_outputs(len(xs), "Split", y, sizes, axis=-1)
            parts.update(zip(siblings[name], split, strict=True))
        return [parts[name]]

    editor.replace(rule)


def split_heads_first(graph: GraphProto) -> None:
    """A step's merged queries, keys and values get their heads in one `Reshape`, and not three."""
    parts: dict[tuple[str, ...], list[str]] = {}

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        split = node.op_type == "Reshape" and editor.maker(node.input[0], "Split")
        if not (split and attribute(split, "axis") == -1 and len(split.input) == 2):
            return None
        shape, sizes = editor.value(node.input[1]), editor.value(split.input[1])
        if not (shape and sizes and shape[0] == -1 and set(sizes) == {math.prod(shape[1:])}):
            return None
        if (key := (split.input[0], str(shape))) not in parts:
            wider = editor.constant([-1, len(sizes) * shape[1], *shape[2:]])
            heads, n = editor.add("Reshape", split.input[0], wider), len(sizes)
            parts[key] = editor.add_with_outputs(n, "Split", heads, axis=1, num_outputs=n)
        return [parts[key][list(split.output).index(node.input[0])]]

    Editor(graph).replace(rule)


def _projection(editor: Editor, name: str, weights: Weights) -> Projection | None:
    def has_rank(name: str, rank: int) -> bool:
        return name in weights and len(weights[name].shape) == rank

    bias = None
    if (add := editor.maker(name, "Add")) and has_rank(add.input[1], 1):
        name, bias = add.input
    product = editor.maker(name, "MatMul")
    if not (product and has_rank(product.input[1], 2)):
        return None
    x, matrix = product.input
    fits = bias is None or weights[bias].shape[0] == weights[matrix].shape[1]
    return Projection(x, matrix, bias, name) if fits else None


def _reads(graph: GraphProto) -> Counter[str]:
    outputs = (output.name for each in all_graphs(graph) for output in each.output)
    return Counter(name for node in all_nodes(graph) for name in node.input) + Counter(outputs)


def _innermost_bodies(graph: GraphProto) -> list[GraphProto]:
    """But for the one with convolutions, which encodes a whole window of speech."""
    bodies = (subgraphs(node)[0] for node in all_nodes(graph) if node.op_type == "Loop")
    return [x for x in bodies if all(node.op_type not in ("Loop", "Conv") for node in x.node)]
