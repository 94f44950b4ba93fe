"""8-bit matrices in a LiteRT graph, with a scale for each row.

The interpreter then quantizes each row of a product's input as it runs. The converter's own
quantizer would store a tied embedding twice, with one scale for all its lookups.
"""

from functools import cache

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from keras_seq2seq.exporting.litert.graphs import Editor, Operator, Subgraph

_WORTH_STORING = 1000  # weights in a matrix
_PER_ROW_VERSION = 12  # of FULLY_CONNECTED


def quantize_products(editor: Editor) -> None:
    matrices: dict[int, np.ndarray] = {}

    def large_matrix(graph: Subgraph, tensor: int) -> int | None:
        """Its buffer, which equal constants share."""
        value = editor.value(graph, tensor)
        if value is None or value.ndim != 2 or value.size < _WORTH_STORING:
            return None
        matrices[graph.tensors[tensor].buffer] = value
        return graph.tensors[tensor].buffer

    @cache
    def quantized(buffer: int) -> tuple[int, np.ndarray]:
        scales = np.maximum(np.abs(matrices[buffer]).max(axis=1) / 127, 1e-30, dtype=np.float32)
        integers = np.round(matrices[buffer] / scales[:, None]).astype(np.int8)
        return editor.buffer(integers.tobytes()), scales

    @cache
    def stored_scales(buffer: int) -> int:
        return editor.buffer(quantized(buffer)[1].tobytes())

    def look_up(graph: Subgraph, gather: Operator, buffer: int) -> None:
        shape, (_, ids), (result,) = matrices[buffer].shape, gather.inputs, gather.outputs
        table = editor.tensor(graph, "int8", shape, buffer=quantized(buffer)[0])
        scales = editor.tensor(graph, "float32", (shape[0], 1), buffer=stored_scales(buffer))
        sizes = graph.tensors[result].shape
        rows, floats, factors = (editor.tensor(graph, x, sizes) for x in ("int8", *["float32"] * 2))
        gather.inputs, gather.outputs = [table, ids], [rows]
        cast = editor.insert(graph, gather, "CAST", [rows], floats)
        picked = editor.insert(graph, cast, "GATHER", [scales, ids], factors)
        editor.insert(graph, picked, "MUL", [floats, factors], result)

    for graph, product in editor.operators("FULLY_CONNECTED"):
        if buffer := large_matrix(graph, product.inputs[1]):
            integers, scales = quantized(buffer)
            by_row = schema.QuantizationParametersT(scale=scales, zeroPoint=[0] * len(scales))
            shape = matrices[buffer].shape
            matrix = editor.tensor(graph, "int8", shape, buffer=integers, quantization=by_row)
            product.inputs = [product.inputs[0], matrix, *product.inputs[2:]]
            product.builtinOptions.asymmetricQuantizeInputs = True
            editor.model.operatorCodes[product.opcodeIndex].version = _PER_ROW_VERSION
    for graph, gather in editor.operators("GATHER"):
        by_rows = not (gather.builtinOptions and gather.builtinOptions.axis)
        if by_rows and (buffer := large_matrix(graph, gather.inputs[0])):
            look_up(graph, gather, buffer)
    editor.drop_unused()
