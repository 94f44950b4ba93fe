"""Shorter forms of what Keras, TensorFlow and tf2onnx spell out at length.

A node costs about a microsecond however little it does, and that adds up for a small model.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto

from keras_seq2seq.exporting.onnx.passes.graphs import Editor, attribute

_TO_THE_END = 10**9  # and above, as the end of a slice


def simplify(graph: GraphProto) -> None:
    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        shorter = _RULES[node.op_type](editor, node) if node.op_type in _RULES else None
        return None if shorter is None else [shorter]

    Editor(graph).replace(rule)


def _slice(editor: Editor, node: NodeProto) -> str | None:
    """`x[:, None]` slices nothing off, and `Shape` can give a part of a shape by itself."""
    x, *bounds = node.input
    starts, ends, *axes_and_steps = values = [editor.value(name) for name in bounds]
    if None in values or any(step != 1 for steps in axes_and_steps[1:] for step in steps):
        return None
    if not any(starts) and min(ends, default=_TO_THE_END) >= _TO_THE_END:
        return x
    shape = editor.maker(x, "Cast", "Shape")
    if shape and not shape.attribute and _widened(editor, x):
        part = editor.add("Shape", shape.input[0], start=starts[0], end=ends[0])
        return editor.add("Cast", part, to=TensorProto.INT32)
    return None


def _cast(editor: Editor, node: NodeProto) -> str | None:
    """TensorFlow's sizes have 32 bits and ONNX's 64, so each goes there and back."""
    return _widened(editor, node.input[0]) if attribute(node, "to") == TensorProto.INT64 else None


def _widened(editor: Editor, name: str) -> str | None:
    """Integers in 64 bits, if that takes no cast."""
    if concat := editor.maker(name, "Concat"):
        parts = [_widened(editor, part) or "" for part in concat.input]
        return editor.add("Concat", *parts, axis=attribute(concat, "axis")) if all(parts) else None
    if (cast := editor.maker(name, "Cast")) and (x := cast.input[0]):
        top = editor.maker(x, "TopK")
        is_wide = editor.maker(x, "Shape") or editor.maker(x, "Size") or top and top.output[1] == x
        return x if is_wide and attribute(cast, "to") == TensorProto.INT32 else None
    value = editor.value(name)
    return editor.constant(value) if np.array(value).dtype.kind == "i" else None


def _concat(editor: Editor, node: NodeProto) -> str | None:
    return node.input[0] if len(node.input) == 1 else None


def _gemm(editor: Editor, node: NodeProto) -> str | None:
    """tf2onnx makes it where all sizes are known. The later passes look for its two parts."""
    if any(attribute(node, x, 0) for x in ("transA", "transB")) or len(node.input) < 3:
        return None
    if any(attribute(node, x, 1) != 1 for x in ("alpha", "beta")):
        return None
    return editor.add("Add", editor.add("MatMul", *node.input[:2]), node.input[2])


def _transpose(editor: Editor, node: NodeProto) -> str | None:
    order = attribute(node, "perm")
    return node.input[0] if order and order == sorted(order) else None


def _unsqueeze(editor: Editor, node: NodeProto) -> str | None:
    squeeze, axes = editor.maker(node.input[0], "Squeeze"), editor.value(node.input[1])
    undoes = squeeze and axes and [editor.value(name) for name in squeeze.input[1:]] == [axes]
    return squeeze.input[0] if squeeze and undoes else None


def _gather(editor: Editor, node: NodeProto) -> str | None:
    """Keras's `take` adds the axis's size to negative indices, as `Gather` does anyway."""
    where = editor.maker(node.input[1], "Where")
    less = where and editor.maker(where.input[0], "Less")
    add = where and editor.maker(where.input[1], "Add")
    if not (where and less and add and less.input[0] == add.input[0] == where.input[2]):
        return None
    axis, shape = attribute(node, "axis", 0), editor.shape(node.input[0])
    size = editor.value(add.input[1])
    if editor.value(less.input[1]) != 0 or not (size and shape and shape[axis] == size):
        return None
    return editor.add("Gather", node.input[0], where.input[2], axis=axis)


def _reshape(editor: Editor, node: NodeProto) -> str | None:
    """A `Dense` layer flattens a batch of sequences and folds it again. `MatMul` needs neither."""
    product = editor.maker(node.input[0], "MatMul")
    flatten = editor.maker(node.input[0], "MatMul", "Reshape")
    folded = editor.maker(node.input[1], "Cast", "Concat")
    flat = flatten and editor.maker(flatten.input[1], "Cast", "Concat")
    if not (product and flatten and folded and flat and len(flat.input) == len(folded.input) == 2):
        return None
    x = flatten.input[0]

    def axes(name: str, *op_types: str) -> Any:
        """Which of the sizes of x a value is made from."""
        gather = editor.maker(name, *op_types, "Gather")
        shape = editor.maker(name, *op_types, "Gather", "Cast", "Shape")
        return gather and shape and shape.input == [x] and editor.value(gather.input[1])

    merged = [axes(name, "Unsqueeze", "ReduceProd") for name in flat.input]
    one_last_axis = len(editor.value(folded.input[1]) or []) == 1
    if merged == [[0, 1], [2]] and axes(folded.input[0]) == [0, 1] and one_last_axis:
        return editor.add("MatMul", x, product.input[1])
    return None


_RULES: dict[str, Callable[[Editor, NodeProto], str | None]] = {
    "Cast": _cast,
    "Concat": _concat,
    "Gather": _gather,
    "Gemm": _gemm,
    "Reshape": _reshape,
    "Slice": _slice,
    "Transpose": _transpose,
    "Unsqueeze": _unsqueeze,
}
