"""Moving out of each loop what is the same in every iteration."""

from collections.abc import Collection

from onnx import GraphProto, NodeProto

from keras_seq2seq.exporting.onnx.passes.graphs import (
    Weights,
    all_graphs,
    delete,
    keep_only,
    names_read,
    rename_reads,
    subgraphs,
    way_to_weights,
)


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


def hoist_invariants(graph: GraphProto, weights: Weights | None = None) -> None:
    """A node that reads nothing of its loop's own runs once, before the loop.

    The loops round the place where the weights are stored count those as their own.
    """
    outside = way_to_weights(graph, weights)[:-1] if weights else []
    for each in all_graphs(graph):
        held = weights if any(each is other for other in outside) else None
        for place in reversed(range(len(each.node))):
            if each.node[place].op_type == "Loop":
                _hoist(each, place, held or ())


def _hoist(graph: GraphProto, place: int, held: Collection[str]) -> None:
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
