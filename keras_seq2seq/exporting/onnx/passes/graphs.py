"""Reading and editing ONNX graphs, which nest through their loops and branches."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import count
from typing import Any

import numpy as np
import onnx
from onnx import GraphProto, NodeProto, numpy_helper

Weights = dict[str, Any]  # arrays or variables, by their names in the graph; not yet stored in it
Rule = Callable[["Editor", NodeProto], Sequence[str] | None]


class Editor:
    """Replaces nodes anywhere in a graph whose values all have different names."""

    def __init__(self, graph: GraphProto) -> None:
        self._graph = self.graph_now = graph  # the second holds the node that a rule sees
        self._makers = {name: node for node in all_nodes(graph) for name in node.output}
        self._stored = {x.name: x for each in all_graphs(graph) for x in each.initializer}
        for given in graph.input:  # a caller can override its stored value
            self._stored.pop(given.name, None)
        self._shapes = {
            value.name: value.type.tensor_type.shape
            for each in all_graphs(graph)
            for value in (*each.input, *each.value_info, *each.output)
        }
        taken = {*self._makers, *self._stored, *self._shapes, *names_read(graph)}
        self._names = (name for name in map("v{}".format, count()) if name not in taken)
        self._new: list[NodeProto] = []

    def maker(self, name: str, op_type: str, *earlier: str) -> NodeProto | None:
        """The node that gives a value, if it is of that type.

        With more types, it follows each node's first input, and returns the last node.
        """
        node = self._makers.get(name)
        if node is None or node.op_type != op_type:
            return None
        return self.maker(node.input[0], *earlier) if earlier else node

    def value(self, name: str) -> Any:
        """A constant as a number or a list, or None for anything else."""
        if cast := self.maker(name, "Cast"):
            whole = attribute(cast, "to") == onnx.TensorProto.INT64
            return self.value(cast.input[0]) if whole else None
        if (wrap := self.maker(name, "Unsqueeze")) and self.value(wrap.input[1]) == [0]:
            inner = self.value(wrap.input[0])
            return None if inner is None else [inner]
        return numpy_helper.to_array(self._stored[name]).tolist() if name in self._stored else None

    def shape(self, name: str) -> list[int | None]:
        """Empty if it is not known."""
        return (
            [dim.dim_value or None for dim in self._shapes[name].dim]
            if name in self._shapes
            else []
        )

    def name(self) -> str:
        return next(self._names)

    def constant(self, value: Any, dtype: Any = np.int64) -> str:
        tensor = numpy_helper.from_array(np.array(value, dtype), self.name())
        self._graph.initializer.append(tensor)
        self._stored[tensor.name] = tensor
        return tensor.name

    def add(self, op_type: str, *inputs: str, **attributes: Any) -> str:
        """Adds a node with one output before the node that is being replaced."""
        return self.add_with_outputs(1, op_type, *inputs, **attributes)[0]

    def add_with_outputs(self, n: int, op_type: str, *inputs: str, **attributes: Any) -> list[str]:
        names = [self.name() for _ in range(n)]
        self._new.append(onnx.helper.make_node(op_type, inputs, names, **attributes))
        self._makers |= dict.fromkeys(names, self._new[-1])
        return names

    def replace(self, rule: Rule) -> None:
        """`rule` returns the values that take the place of a node's outputs, or None to keep it.

        It sees the nodes in the order in which they run, and after all earlier replacements.
        """
        self._replace_in(self._graph, rule, {})

    def _replace_in(self, graph: GraphProto, rule: Rule, replaced: dict[str, str]) -> None:
        added = []
        for place, node in enumerate(graph.node):
            if not replaced.keys().isdisjoint(node.input):
                node.input[:] = [replaced.get(name, name) for name in node.input]
            for subgraph in subgraphs(node):
                self._replace_in(subgraph, rule, replaced)
            self._new, self.graph_now = [], graph
            if (values := rule(self, node)) is None:
                continue
            for value, name in zip(values, node.output, strict=True):
                replaced[name] = value
                self._new.append(onnx.helper.make_node("Identity", [value], [name]))
                if name in self._shapes:
                    self._shapes.setdefault(value, self._shapes[name])
            added.append((place, self._new))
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
