"""Removing what a graph does not need, and moving out of each loop what never changes in it."""

from collections.abc import Collection, Iterator, Mapping
from itertools import count

from onnx import GraphProto, NodeProto

from keras_seq2seq.exporting.onnx.passes.graphs import (
    Editor,
    Weights,
    all_graphs,
    delete,
    keep_only,
    names_read,
    node_reads,
    rename_reads,
    subgraphs,
)


def number_values(graph: GraphProto) -> None:
    """Gives each value a short name that no other has, so that it can move between graphs."""
    public = {each.name: each.name for each in (*graph.input, *graph.output)}
    _number(graph, public, {"": ""}, map("v{}".format, count()))


def _number(
    graph: GraphProto, fixed: Mapping[str, str], outer: Mapping[str, str], fresh: Iterator[str]
) -> None:
    defined = [each.name for each in (*graph.input, *graph.initializer)]
    defined += [name for node in graph.node for name in node.output if name]
    own = {name: next(fresh) for name in defined} | dict(fixed)
    names = {**outer, **own}
    keep_only(graph.value_info, lambda value: value.name in own)
    for value in (*graph.input, *graph.initializer, *graph.value_info, *graph.output):
        value.name = names[value.name]
    for node in graph.node:
        node.input[:] = [names[name] for name in node.input]
        node.output[:] = [names[name] for name in node.output]
        node.ClearField("name")
        for subgraph in subgraphs(node):
            _number(subgraph, {}, names, fresh)


def clean(graph: GraphProto) -> None:
    for each in all_graphs(graph):
        _drop_copies(each)
        _drop_repeats(each)
        _drop_unused(each)


def _drop_copies(graph: GraphProto) -> None:
    """A graph's output keeps its copy, unless the node that makes the value can give it itself."""
    outputs = {output.name for output in graph.output}
    originals: dict[str, str] = {}
    for node in graph.node:
        if node.op_type == "Identity":
            del node.input[1:]  # tf2onnx leaves those of a recurrent layer's TensorList ops
            if node.output[0] not in outputs:
                originals[node.output[0]] = originals.get(node.input[0], node.input[0])
    rename_reads(graph, originals)

    made = {name for node in graph.node for name in node.output} - outputs
    direct, spare = {}, []
    for i, node in enumerate(graph.node):
        if node.op_type == "Identity" and node.output[0] in outputs and node.input[0] in made:
            made.remove(node.input[0])
            direct[node.input[0]] = node.output[0]
            spare.append(i)
    delete(graph.node, spare)
    rename_reads(graph, direct)
    for node in graph.node:
        node.output[:] = [direct.get(name, name) for name in node.output]


def _drop_repeats(graph: GraphProto) -> None:
    """Equal constants become one, and then equal nodes with equal inputs."""
    public = {each.name for each in (*graph.input, *graph.output)}
    first: dict[object, list[str]] = {}
    same: dict[str, str] = {}
    for tensor in graph.initializer:
        if tensor.name not in public and tensor.raw_data:
            content = tensor.data_type, *tensor.dims, tensor.raw_data
            same[tensor.name] = first.setdefault(content, [tensor.name])[0]
    for node in graph.node:
        if not subgraphs(node) and "Random" not in node.op_type:
            inputs = tuple(same.get(name, name) for name in node.input)
            attributes = tuple(each.SerializeToString() for each in node.attribute)
            work = node.op_type, inputs, attributes, len(node.output)
            same |= zip(node.output, first.setdefault(work, list(node.output)), strict=True)
    rename_reads(graph, same)


def _drop_unused(graph: GraphProto) -> None:
    needed = {output.name for output in graph.output}
    unused = []
    for i, node in reversed(list(enumerate(graph.node))):
        if needed.isdisjoint(node.output):
            unused.append(i)
        else:
            needed.update(node_reads(node))
    delete(graph.node, unused)
    read = {*names_read(graph), *(each.name for each in graph.input)}
    keep_only(graph.initializer, lambda tensor: tensor.name in read)
    made = {name for node in graph.node for name in node.output}
    made -= {output.name for output in graph.output}
    keep_only(graph.value_info, lambda value: value.name in made)


def stop_carrying_constants(graph: GraphProto) -> None:
    """Makes loop bodies read unchanging values, such as weights, from the graph around them.

    tf2onnx passes them in and out of each iteration, which hides from a runtime that they are
    constants that it can transpose and pack once.
    """
    for each in all_graphs(graph):
        for node in each.node:
            if node.op_type == "Loop":
                _stop_carrying(node, set(names_read(each)))


def _stop_carrying(loop: NodeProto, used_outside: set[str]) -> None:
    (body,) = subgraphs(loop)
    copies = {node.output[0]: node.input[0] for node in body.node if node.op_type == "Identity"}
    # A loop's inputs are (count, condition, values) and its body's outputs (condition, values).
    constant = [
        i
        for i, (given, passed_on) in enumerate(zip(body.input[2:], body.output[1:], strict=False))
        if copies.get(passed_on.name, passed_on.name) == given.name
        and loop.output[i] not in used_outside
    ]
    constant = constant[: len(loop.output) - 1]  # a node needs an output

    rename_reads(body, {body.input[2 + i].name: loop.input[2 + i] for i in constant})
    delete(loop.input, [2 + i for i in constant])
    delete(body.input, [2 + i for i in constant])
    delete(body.output, [1 + i for i in constant])
    delete(loop.output, constant)


def bring_weights_near(graph: GraphProto, weights: Weights) -> None:
    """A product that lies two loops deep or more reads its matrix through a `Reshape`.

    ONNX Runtime packs a matrix only if it lies in the product's graph or the next one out. It
    computes the `Reshape` as it loads the file, and so puts the matrix there. A matrix that was
    stored there would be held once more for each graph round it.
    """
    near = [graph, *(each for node in graph.node for each in subgraphs(node))]
    shallow = {node.output[0] for each in near for node in each.node}

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        if "MatMul" not in node.op_type or node.output[0] in shallow:
            return None
        x, matrix, *others = node.input
        if matrix not in weights:
            return None
        matrix = editor.add("Reshape", matrix, editor.constant(tuple(weights[matrix].shape)))
        return [editor.add(node.op_type, x, matrix, *others, domain=node.domain)]

    Editor(graph).replace(rule)


def hoist_invariants(graph: GraphProto, weights: Weights | None = None) -> None:
    """A node that reads nothing of its loop's own runs once, before the loop.

    What is made of weights leaves only one loop, and so stays near enough to be packed.
    """
    constant = set(weights or ())
    held: set[str] = set()
    for each in all_graphs(graph):
        for place in reversed(range(len(each.node))):
            if each.node[place].op_type == "Loop":
                for node in _hoist(each, place, held):
                    if not constant.isdisjoint(node.input):
                        constant.update(node.output)
                        held.update(node.output)


def _hoist(graph: GraphProto, place: int, held: Collection[str]) -> list[NodeProto]:
    (body,) = subgraphs(graph.node[place])
    outputs = {output.name for output in body.output}
    own = outputs | {each.name for each in body.input} | set(held)
    moved = []
    for i, node in enumerate(body.node):
        varies = subgraphs(node) or "Random" in node.op_type
        if varies or not own.isdisjoint([*node.input, *node.output]):
            own.update(node.output)
        else:
            moved.append(i)
    graph.initializer.extend(each for each in body.initializer if each.name not in own)
    graph.value_info.extend(each for each in body.value_info if each.name not in own)
    for i in reversed(moved):
        graph.node.insert(place, body.node[i])
    delete(body.node, moved)
    for values in (body.initializer, body.value_info):
        keep_only(values, lambda value: value.name in own)
    return graph.node[place : place + len(moved)]
