"""Attention over a window of speech, whose 1,500 positions make it wait for memory."""

from typing import NamedTuple

import numpy as np
from onnx import GraphProto, NodeProto

from keras_seq2seq.exporting.onnx.passes.graphs import Editor, attribute
from keras_seq2seq.exporting.onnx.passes.int8 import product_by_rows

LONG = 512  # positions
_BLOCK_SCORES = 400_000  # they stay in a core's cache


class Attention(NamedTuple):
    """softmax(queries @ keysᵀ + bias) @ values, by their names. Each is [batch, heads, ...]."""

    queries: str
    keys: str
    values: str
    bias: str | None


def attend_in_blocks(graph: GraphProto, length: int) -> None:
    """A few queries of one head at a time. It is as fast as ONNX Runtime's fused attention."""

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        found, add = _attention(editor, node), editor.add
        folded = found and not found.bias and editor.maker(found.queries, "Transpose", "Reshape")
        sizes = folded and editor.value(folded.input[1])
        if not (found and sizes and sizes[:2] == [1, -1]):  # as only in the encoder, row by row
            return None
        heads, shape = sizes[2], [1, sizes[2], length, sizes[3]]

        def split(x: str, parts: int, axis: int) -> list[str]:
            return editor.add_with_outputs(parts, "Split", x, axis=axis, num_outputs=parts)

        mixed, columns = [], add("Transpose", found.keys, perm=[0, 1, 3, 2])
        by_head = (split(each, heads, 1) for each in (found.queries, columns, found.values))
        for queries, keys, values in zip(*by_head, strict=True):
            for block in split(queries, -(-length * length // _BLOCK_SCORES), 2):
                mixed.append(add("MatMul", add("Softmax", add("MatMul", block, keys)), values))
        return [add("Reshape", add("Concat", *mixed, axis=2), editor.constant(shape))]

    Editor(graph).replace(rule)


def quantize_memory(graph: GraphProto) -> None:
    """Keeps the keys and values of cross attention in 8 bits, since every step reads them all.

    Each channel loses its mean over the positions. The softmax is blind to that of the keys. That
    of the values is added again, and so stands in for the many weights that are rounded to 0.
    """
    editor = Editor(graph)
    add, constant = editor.add, editor.constant
    middle, tiny = constant(128, np.uint8), constant(1e-30, np.float32)

    def stored(x: str) -> tuple[str, str, str]:
        """As unsigned integers, whose products are exact on every CPU, with scales and means."""
        mean = add("ReduceMean", x, constant([2]))
        x = add("Sub", x, mean)
        largest = add("Max", add("ReduceMax", add("Abs", x), constant([2])), tiny)
        step = constant(1 / 127, np.float32)
        integers = add("QuantizeLinear", add("Div", x, largest), step, middle)
        return integers, add("Mul", largest, step), mean

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        if not (found := _attention(editor, node)):
            return None
        picks = [editor.maker(each, "Gather") for each in (found.keys, found.values)]
        if not (picks[0] and picks[1] and editor.maker(picks[0].input[0], "Transpose")):
            return None
        # What comes before the sources are picked moves out of the loops later.
        keys, key_scales, _ = stored(picks[0].input[0])
        parts = add("Transpose", keys, perm=[0, 1, 3, 2]), key_scales, *stored(picks[1].input[0])
        rows = picks[0].input[1]
        keys, key_scales, values, value_scales, mean = (add("Gather", x, rows) for x in parts)

        scores = product_by_rows(editor, add("Mul", found.queries, key_scales), keys, middle)
        weights = add("Softmax", add("Add", scores, found.bias) if found.bias else scores)
        mixed = product_by_rows(editor, weights, values, middle, signed=False)
        return [add("Add", add("Mul", mixed, value_scales), mean)]

    editor.replace(rule)


def _attention(editor: Editor, node: NodeProto) -> Attention | None:
    """The one whose last product the node is."""
    softmax = node.op_type == "MatMul" and editor.maker(node.input[0], "Softmax")
    if not softmax:
        return None
    scores, bias = softmax.input[0], None
    if added := editor.maker(scores, "Add"):
        scores, bias = added.input[0], None if editor.value(added.input[1]) == 0 else added.input[1]
    product = editor.maker(scores, "MatMul")
    flip = product and editor.maker(product.input[1], "Transpose")
    if not (product and flip and attribute(flip, "perm") == [0, 1, 3, 2]):
        return None
    return Attention(product.input[0], flip.input[0], node.input[1], bias)
