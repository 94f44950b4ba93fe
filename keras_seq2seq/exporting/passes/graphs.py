"""Reading and editing ONNX graphs, which nest through their loops and branches."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, numpy_helper

Weights = dict[str, Any]  # arrays or variables, by their names in the graph; not yet stored in it


class Editor:
    """Replaces nodes anywhere in a graph whose values all have different names."""

    def __init__(self, graph: GraphProto) -> None:
        self._graph = graph
        self._makers = {name: node for node in all_nodes(graph) for name in node.output}
        self._stored = {x.name: x for each in all_graphs(graph) for x in each.initializer}
        for given in graph.input:  # a caller can override its stored value
            self._stored.pop(given.name, None)
        self._shapes = {
            value.name: [dim.dim_value or None for dim in value.type.tensor_type.shape.dim]
            for each in all_graphs(graph)
            for value in (*each.input, *each.value_info, *each.output)
        }
        self.readers = Counter(names_read(graph))
        taken = {*self._makers, *self._stored, *self._shapes}
        self._names = (name for name in map("v{}".format, count()) if name not in taken)
        self._new: list[NodeProto] = []

    def maker(self, name: str, *op_types: str) -> NodeProto | None:
        """The node that gives a value, if it is of one of these types."""
        node = self._makers.get(name)
        return node if node is not None and node.op_type in op_types else None

    def value(self, name: str) -> Any:
        """A constant as a number or a list, or None for anything else."""
        if cast := self.maker(name, "Cast"):
            whole = attribute(cast, "to") == onnx.TensorProto.INT64
            return self.value(cast.input[0]) if whole else None
        return numpy_helper.to_array(self._stored[name]).tolist() if name in self._stored else None

    def shape(self, name: str) -> list[int | None]:
        """Empty if it is not known."""
        return self._shapes.get(name, [])

    def name(self) -> str:
        return next(self._names)

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        tensor = numpy_helper.from_array(np.array(value, dtype), self.name())
        self._graph.initializer.append(tensor)
        self._stored[tensor.name] = tensor
        return tensor.name

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node with one output before the node that is being replaced."""
        return self.add_many(1, op_type, *inputs, **attributes)[0]

    def add_many(self, outputs: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        names = [self.name() for _ in range(outputs)]
        self._new.append(onnx.helper.make_node(op_type, inputs, names, **attributes))
        self._makers |= dict.fromkeys(names, self._new[-1])
        return names

    def replace(self, rule: Callable[["Editor", NodeProto], Sequence[str] | None]) -> None:
        """`rule` returns the values that take the place of a node's outputs, or None to keep it."""
        for graph in all_graphs(self._graph):
            added = []
            for place, node in enumerate(graph.node):
                self._new = []
                if (values := rule(self, node)) is not None:
                    copies = [
                        onnx.helper.make_node("Identity", [value], [name])
                        for value, name in zip(values, node.output, strict=True)
                    ]
                    added.append((place, [*self._new, *copies]))
            for place, nodes in reversed(added):
                del graph.node[place]
                for node in reversed(nodes):
                    graph.node.insert(place, node)


def attribute(node: NodeProto, name: str, default: Any = None) -> Any:
    found = (onnx.helper.get_attribute_value(each) for each in node.attribute if each.name == name)
    return next(found, default)


def subgraphs(node: NodeProto) -> list[GraphProto]:
    return [each.g for each in node.attribute if each.type == onnx.AttributeProto.GRAPH]


def all_graphs(graph: GraphProto) -> Iterator[GraphProto]:
    """Inner graphs come before the graph around them."""
    for node in graph.node:
        for subgraph in subgraphs(node):
            yield from all_graphs(subgraph)
    yield graph


def all_nodes(graph: GraphProto) -> Iterator[NodeProto]:
    for each in all_graphs(graph):
        yield from each.node


def names_read(graph: GraphProto) -> Iterator[str]:
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from node_reads(node)


def node_reads(node: NodeProto) -> Iterator[str]:
    yield from node.input
    for subgraph in subgraphs(node):
        yield from names_read(subgraph)


def rename_reads(graph: GraphProto, names: Mapping[str, str]) -> None:
    for node in all_nodes(graph):
        node.input[:] = [names.get(name, name) for name in node.input]


def delete(items: Any, indices: Iterable[int]) -> None:
    for index in sorted(indices, reverse=True):
        del items[index]


def keep_only(items: Any, wanted: Callable[[Any], bool]) -> None:
    delete(items, [i for i, item in enumerate(items) if not wanted(item)])
