"""Editing a LiteRT model, in which each loop and branch is a subgraph with tensors of its own."""

from collections.abc import Iterator
from typing import Any, TypeAlias

import numpy as np
from ai_edge_litert import schema_py_generated as schema

Operator: TypeAlias = schema.OperatorT
Subgraph: TypeAlias = schema.SubGraphT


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
