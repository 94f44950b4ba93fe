"""Editing a LiteRT model, in which each loop and branch is a subgraph with tensors of its own."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any, TypeAlias

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from keras_seq2seq.runtime.metadata import LITERT_ENTRY, LITERT_IDENTIFIER

Operator: TypeAlias = schema.OperatorT
Subgraph: TypeAlias = schema.SubGraphT

_WORTH_STORING = 1000  # weights in a matrix
_PER_ROW_VERSION = 12  # of FULLY_CONNECTED

_ALIGNMENT = 16  # with it, an interpreter reads weights where they lie in the file


class Editor:
    """A tensor is its number in a subgraph. An operator's kind is a name such as "GATHER"."""

    def __init__(self, model: schema.ModelT) -> None:
        self.model = model

    def operators(self, kind: str) -> Iterator[tuple[Subgraph, Operator]]:
        code = getattr(schema.BuiltinOperator, kind)
        for graph in self.model.subgraphs:
            for operator in list(graph.operators or ()):
                if self.model.operatorCodes[operator.opcodeIndex].builtinCode == code:
                    yield graph, operator

    def custom_name(self, operator: Operator) -> str:
        return self.model.operatorCodes[operator.opcodeIndex].customCode.decode()

    def rewrite(self, operator: Operator, kind: str, options: Any = None) -> Operator:
        """Gives it another kind. It keeps its inputs and outputs."""
        codes, code = self.model.operatorCodes, getattr(schema.BuiltinOperator, kind)
        if code not in (known := [each.builtinCode for each in codes]):
            codes.append(schema.OperatorCodeT(min(code, 127), builtinCode=code))
        operator.opcodeIndex = [*known, code].index(code)
        operator.builtinOptions, operator.customOptions = options, None
        name = type(options).__name__.removesuffix("T") if options else "NONE"
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, name)
        return operator

    def insert(
        self, graph: Subgraph, after: Operator, kind: str, inputs: list[int], output: int
    ) -> Operator:
        operator = self.rewrite(Operator(inputs=inputs, outputs=[output]), kind)
        graph.operators.insert(graph.operators.index(after) + 1, operator)
        return operator

    def value(self, graph: Subgraph, tensor: int) -> np.ndarray | None:
        """That of a constant of floats."""
        own = graph.tensors[tensor]
        data = self.model.buffers[own.buffer].data
        if data is None or own.type != schema.TensorType.FLOAT32:
            return None
        return data.view(np.float32).reshape(own.shape)

    def buffer(self, data: bytes) -> int:
        self.model.buffers.append(schema.BufferT(np.frombuffer(data, np.uint8)))
        return len(self.model.buffers) - 1

    def tensor(self, graph: Subgraph, dtype: str, shape: Any, **fields: Any) -> int:
        kind = getattr(schema.TensorType, dtype.upper())
        graph.tensors.append(schema.TensorT(list(shape), kind, name=b"", **fields))
        return len(graph.tensors) - 1

    def drop_unused(self) -> None:
        """The data and kinds of operator that nothing refers to. An interpreter would load them."""
        model, buffers = self.model, {0}
        kinds: dict[int, int] = {}
        for graph in model.subgraphs:
            used = {*graph.inputs, *graph.outputs}
            for operator in graph.operators or ():
                used.update(operator.inputs)
                operator.opcodeIndex = kinds.setdefault(operator.opcodeIndex, len(kinds))
            for number, tensor in enumerate(graph.tensors):
                tensor.buffer = tensor.buffer if number in used else 0
                buffers.add(tensor.buffer)
        model.operatorCodes = [model.operatorCodes[each] for each in kinds]
        buffers.update(each.buffer for each in model.metadata)
        for number in set(range(len(model.buffers))) - buffers:
            model.buffers[number].data = None


def quantize_products(editor: Editor, exact: Sequence[np.ndarray]) -> None:
    """8-bit matrices with a scale for each row. The interpreter then quantizes inputs as it runs.

    The converter's own quantizer would store a tied embedding twice, with one scale for all rows.
    The products with the [inputs, outputs] matrices in `exact` stay in floats.
    """
    matrices: dict[int, np.ndarray] = {}

    def large_matrix(graph: Subgraph, tensor: int) -> int | None:
        """Its buffer, which equal constants share."""
        value = editor.value(graph, tensor)
        if value is None or value.ndim != 2 or value.size < _WORTH_STORING:
            return None
        if any(np.array_equal(value, each.T) for each in exact):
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


class _AligningBuilder(flatbuffers.Builder):
    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == np.uint8:
            self.Prep(_ALIGNMENT, x.nbytes)
        return super().CreateNumpyVector(x)


def write_litert(model: schema.ModelT, metadata: Mapping[str, str], path: Path) -> None:
    buffer = Editor(model).buffer(json.dumps(metadata).encode())
    model.metadata.append(schema.MetadataT(LITERT_ENTRY, buffer))
    for graph in model.subgraphs:  # those names tell of the tracing, at great length
        graph.name = None
        for number in set(range(len(graph.tensors))) - {*graph.inputs, *graph.outputs}:
            graph.tensors[number].name = b""
    builder = _AligningBuilder()
    builder.Finish(model.Pack(builder), LITERT_IDENTIFIER)
    path.write_bytes(builder.Output())
