"""Changes to a converted ONNX graph. None of them changes its outputs."""

from collections.abc import Container, Iterator, Mapping
from typing import Any

import onnx


def drop_inputs(graph: onnx.GraphProto, names: Container[str]) -> None:
    _delete(graph.input, [i for i, each in enumerate(graph.input) if each.name in names])


def trim_identities(graph: onnx.GraphProto) -> None:
    """tf2onnx turns a recurrent layer's TensorList ops into Identity but leaves their inputs."""
    for node in graph.node:
        if node.op_type == "Identity":
            del node.input[1:]
        for subgraph in _subgraphs(node):
            trim_identities(subgraph)


def hoist_loop_constants(graph: onnx.GraphProto) -> None:
    """Makes loop bodies read unchanging values, such as weights, from the graph around them.

    tf2onnx passes them in and out of each iteration, which hides from a runtime that they are
    constants that it can transpose and pack once.
    """
    for node in graph.node:
        if node.op_type == "Loop":
            _hoist(graph, node)
            hoist_loop_constants(_subgraphs(node)[0])


def _hoist(graph: onnx.GraphProto, loop: onnx.NodeProto) -> None:
    (body,) = _subgraphs(loop)
    copies = {node.output[0]: node.input[0] for node in body.node if node.op_type == "Identity"}
    used_outside = set(_names_read(graph))
    defined_inside = set(_names_defined(body))

    constant = []
    # A loop's inputs are (count, condition, values) and its body's outputs (condition, values).
    for i, outer in enumerate(loop.input[2:]):
        passed_on = body.output[1 + i].name
        while passed_on in copies:
            passed_on = copies[passed_on]
        unchanged = passed_on == body.input[2 + i].name
        if unchanged and loop.output[i] not in used_outside and outer not in defined_inside:
            constant.append(i)
    constant = constant[: len(loop.output) - 1]  # a node needs an output

    _rename_reads(body, {body.input[2 + i].name: loop.input[2 + i] for i in constant})
    _delete(loop.input, [2 + i for i in constant])
    _delete(body.input, [2 + i for i in constant])
    _delete(body.output, [1 + i for i in constant])
    _delete(loop.output, constant)
    _drop_unused_nodes(body)


def _drop_unused_nodes(graph: onnx.GraphProto) -> None:
    needed = {output.name for output in graph.output}
    unused = []
    for i, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            unused.append(i)
        else:
            needed.update(_node_reads(node))
    _delete(graph.node, unused)


def _rename_reads(graph: onnx.GraphProto, names: Mapping[str, str]) -> None:
    for node in graph.node:
        node.input[:] = [names.get(name, name) for name in node.input]
        for subgraph in _subgraphs(node):
            _rename_reads(subgraph, names)


def _names_read(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (output.name for output in graph.output)
    for node in graph.node:
        yield from _node_reads(node)


def _node_reads(node: onnx.NodeProto) -> Iterator[str]:
    yield from node.input
    for subgraph in _subgraphs(node):
        yield from _names_read(subgraph)


def _names_defined(graph: onnx.GraphProto) -> Iterator[str]:
    yield from (each.name for each in (*graph.input, *graph.initializer))
    for node in graph.node:
        yield from node.output
        for subgraph in _subgraphs(node):
            yield from _names_defined(subgraph)


def _subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [each.g for each in node.attribute if each.type == onnx.AttributeProto.GRAPH]


def _delete(items: Any, indices: list[int]) -> None:
    for index in sorted(indices, reverse=True):
        del items[index]
