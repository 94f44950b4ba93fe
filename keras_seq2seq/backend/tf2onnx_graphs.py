"""Driving tf2onnx below its documented functions, and rewriting its own graphs.

It takes the steps of `tf2onnx.convert.from_function`, less the optimizers. They would take most of
the time, for what a runtime does anyway when it loads a graph. And TensorFlow's own, which run
first, make a loop with a branch in it forget its shapes. Branches are converted apart and put in
afterwards, since tf2onnx would go over each again for every graph round it.
"""

import graphlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import onnx
import tensorflow as tf
from tf2onnx import tf_loader, tf_utils, tfonnx, utils
from tf2onnx.graph import Graph

from keras_seq2seq.tensors import Tensor

LANDMARK = "NormLandmark"
_BRANCHING = "Branching"  # an `If` that only names its branches
_DOMAIN = "keras_seq2seq"
_BOOL = onnx.TensorProto.BOOL
_INTEGERS = (onnx.TensorProto.INT32, onnx.TensorProto.INT64)


class _Graph(Graph):
    def extract_sub_graph_nodes(
        self, outputs_name: Any, input_checker: Any = None, remove_unused_inputs: bool = True
    ) -> list[Any]:
        """tf2onnx walks the graph anew for each output, and a loop's body has hundreds."""
        seen = set()

        def is_new(node: Any) -> bool:
            new = node not in seen
            seen.add(node)
            return new

        checker = input_checker or is_new
        return super().extract_sub_graph_nodes(outputs_name, checker, remove_unused_inputs)


def to_onnx(function: Any, input_names: list[str], opset: int) -> onnx.ModelProto:
    """Converts a concrete function. tf2onnx has global state, so one thread may do so at a time.

    A name in a branch may hide one of the graphs round it.
    """
    inputs = dict(zip((tensor.name for tensor in function.inputs), input_names, strict=True))
    outputs = {tensor.name: name for name, tensor in function.structured_outputs.items()}
    graph_def = function.graph.as_graph_def(add_shapes=True)
    with tf.device("/cpu:0"), tf.Graph().as_default() as outermost:
        tf.import_graph_def(graph_def, name="")
        tf_loader.clear_functions()
        inner = [
            _read(each, outputs, _names(each.inputs), _names(each.outputs), each.name)
            for each in _bodies_and_branches(graph_def)
        ]
        main = _read(outermost, outputs, list(inputs), list(outputs))
        for graph in (main, *inner):
            graph.set_config(None, opset, None)
        converted = tfonnx.process_graphs(
            main,
            inner,
            custom_op_handlers=None,
            inputs_as_nchw=[],
            outputs_as_nchw=[],
            continue_on_error=True,
            custom_rewriter=[_rewrite],
            initialized_tables=None,
            tensors_to_rename=inputs | outputs,
        )
    model = converted.make_model("An encoder-decoder with its search loop.")
    _put_in_branches(model.graph)
    return model


def landmark(epsilon: float, output: Tensor, *inputs: Tensor) -> Tensor:
    """Returns `output`, through what becomes a `LANDMARK` node that reads it and `inputs`."""
    parts = [tf.convert_to_tensor(each) for each in (epsilon, output, *inputs)]
    return tf.identity_n(parts, name=LANDMARK)[1]


def _bodies_and_branches(graph_def: Any) -> Iterator[tf.Graph]:
    """Inner ones first, each with its own shapes.

    tf2onnx would give a branch the input shapes of its `If`, which are off by the condition.
    """
    functions = {each.signature.name: each for each in graph_def.library.function}
    called = {
        name: sorted(
            value.func.name
            for node in function.node_def
            for value in node.attr.values()
            if value.HasField("func")
        )
        for name, function in functions.items()
    }
    for name in graphlib.TopologicalSorter(called).static_order():
        yield tf_loader.function_def_to_graph(functions[name])


def _read(
    source: tf.Graph,
    results: Mapping[str, str],
    inputs: list[str],
    outputs: list[str],
    inner_name: str | None = None,
) -> Graph:
    """The same ops as a graph of tf2onnx's, with constant parts computed."""
    constants, _ = tf_utils.compute_const_folding_using_tf(source, None, list(results))
    nodes, _, _, shapes, dtypes, _ = tf_utils.tensorflow_to_onnx(source, {})
    graph = _Graph(
        nodes,
        shapes,
        dtypes,
        input_names=inputs,
        output_names=outputs,
        is_subgraph=inner_name is not None,
        graph_name=inner_name,
    )
    tfonnx.fold_constants_using_tf(graph, constants)
    if any(node.op_type in ("While", "StatelessWhile") for node in nodes):
        # tf2onnx copies a loop's condition, and with it would copy the whole graph round the loop.
        graph.__deepcopy__ = lambda memo: graph
    return graph


def _names(tensors: list[Tensor]) -> list[str]:
    return [each.name for each in tensors]


def _rewrite(graph: Graph, nodes: list[Any]) -> list[Any]:
    for node in list(nodes):
        if node.type == "IdentityN" and LANDMARK in node.name:  # which it would drop
            _keep_landmark(graph, node)
        elif node.type in ("If", "StatelessIf"):
            _leave_out_branches(graph, node)
        elif node.type == "Erfc":  # in Keras's exact GELU; tf2onnx knows only erf = 1 - erfc
            one = graph.make_const(utils.make_name("one"), np.array(1, np.float32))
            erf = graph.make_node("Erf", [node.input[0]], skip_conversion=False)
            node.type = "Sub"
            graph.replace_inputs(node, [one.output[0], erf.output[0]])
        elif node.type in ("Less", "Greater") and graph.get_dtype(node.input[0]) in _INTEGERS:
            # It would compare them as floats. A loop's counter needs that, since it gets retyped.
            node.skip_conversion = "loop_counter" not in node.input[0]
        elif node.type in ("Select", "SelectV2") and graph.get_dtype(node.output[0]) != _BOOL:
            # Otherwise it multiplies by the condition, and a NaN that is not chosen gets through.
            node.set_attr("handles_nan", True)
    return graph.get_nodes()


def _keep_landmark(graph: Graph, node: Any) -> None:
    output = node.output[1]
    kept = graph.make_node(
        LANDMARK,
        node.input[1:],
        attr={"epsilon": node.inputs[0].get_tensor_value()},
        shapes=[graph.get_shape(output)],
        dtypes=[graph.get_dtype(output)],
        domain=_DOMAIN,
    )
    graph.replace_all_inputs(output, kept.output[0])


def _leave_out_branches(graph: Graph, node: Any) -> None:
    shapes, dtypes = node.output_shapes, node.output_dtypes
    names = {key: node.get_attr_str(key) for key in ("then_branch", "else_branch")}
    graph.remove_node(node.name)
    graph.make_node(
        _BRANCHING,
        node.input,
        names,
        outputs=node.output,
        shapes=shapes,
        dtypes=dtypes,
        domain=_DOMAIN,
    )


def _put_in_branches(graph: onnx.GraphProto) -> None:
    """ONNX's branches have no inputs. They read the graph round them, here through copies."""

    def copy(source: str, name: str) -> onnx.NodeProto:
        return onnx.helper.make_node("Identity", [source], [name])

    for place, node in reversed(list(enumerate(graph.node))):
        for attribute in node.attribute:
            if attribute.type == onnx.AttributeProto.GRAPH:
                _put_in_branches(attribute.g)
        if node.op_type != _BRANCHING:
            continue
        passed = [utils.make_name("passed") for _ in node.input[1:]]
        branches = {}
        for attribute in node.attribute:
            function = tf_loader.find_function(attribute.s.decode())
            branch = branches[attribute.name] = function.make_graph("")
            _put_in_branches(branch)
            for each in map(copy, passed, function.input_names):
                branch.node.insert(0, each)
            del branch.input[:]
        copies = list(map(copy, node.input[1:], passed))
        node.CopyFrom(onnx.helper.make_node("If", node.input[:1], node.output, **branches))
        for each in copies:
            graph.node.insert(place, each)
