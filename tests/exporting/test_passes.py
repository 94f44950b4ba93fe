"""Each pass on a small graph, as tf2onnx converts it, against what TensorFlow or NumPy computes."""

from collections import Counter

import keras
import numpy as np
import onnx
import onnxruntime
import pytest
import tensorflow as tf
from keras import ops

from keras_seq2seq.backend.tf2onnx_graphs import to_onnx
from keras_seq2seq.errors import ExportError
from keras_seq2seq.exporting.onnx.export import OPSET
from keras_seq2seq.exporting.onnx.passes import tune
from keras_seq2seq.exporting.onnx.passes.attention import attend_in_blocks, quantize_memory
from keras_seq2seq.exporting.onnx.passes.cleaning import (
    clean,
    hoist_invariants,
    number_values,
    stop_carrying_constants,
)
from keras_seq2seq.exporting.onnx.passes.fusing import fuse_norms, norms_marked
from keras_seq2seq.exporting.onnx.passes.graphs import all_nodes, subgraphs
from keras_seq2seq.exporting.onnx.passes.int8 import quantize_rows
from keras_seq2seq.exporting.onnx.passes.simplifying import simplify
from keras_seq2seq.layers.normalization import NORMS


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape).astype("float32")


def converted(function, **inputs):
    """Of an input whose name starts with x, only the last size is known."""
    specs = [
        tf.TensorSpec([None] * (a.ndim - 1) + [a.shape[-1]] if name[0] == "x" else a.shape, a.dtype)
        for name, a in inputs.items()
    ]
    traced = tf.function(lambda *tensors: {"y": function(*tensors)}, autograph=False)
    proto = to_onnx(traced.get_concrete_function(*specs), list(inputs), OPSET)
    number_values(proto.graph)
    return proto


def run(proto, **inputs):
    settings = onnxruntime.SessionOptions()
    settings.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(proto.SerializeToString(), settings).run(None, inputs)[0]


def operators(graph):
    return Counter(node.op_type for node in all_nodes(graph))


def after(passes, function, **inputs):
    """Returns the graph, once it has given the function's own result."""
    proto = converted(function, **inputs)
    for change in (clean, *passes):
        change(proto.graph)
        clean(proto.graph)
    expected = function(*map(tf.constant, inputs.values()))
    np.testing.assert_allclose(run(proto, **inputs), expected, rtol=1e-5, atol=1e-5)
    return proto.graph


def test_cleaning_drops_copies_and_repeats_but_keeps_what_differs():
    def function(x):
        return tf.identity(tf.sin(x + 1)) * tf.sin(x + 1) + tf.sin(x + 2)

    assert operators(after([], function, x=normal(2, 3))) == {"Add": 3, "Sin": 2, "Mul": 1}


def loop(x, w):
    def body(i, x, total):
        return i + 1, tf.tanh(x @ tf.transpose(w)), total + tf.reduce_sum(x)

    _, x, total = tf.while_loop(lambda i, *_: i < 3, body, (0, x, 0.0))
    return x + total


def test_a_loop_reads_its_weights_from_outside_and_transposes_them_once():
    graph = after([stop_carrying_constants, hoist_invariants], loop, x=normal(2, 3), w=normal(3, 3))
    (node,) = [each for each in graph.node if each.op_type == "Loop"]
    assert "w" not in node.input
    assert operators(graph)["Transpose"] == 1
    assert "Transpose" not in operators(subgraphs(node)[0])


@pytest.mark.parametrize(
    ("function", "left"),
    [
        (lambda x, w, i: ops.matmul(x, w), {"MatMul"}),
        (lambda x, w, i: tf.sin(x[:, None]), {"Unsqueeze", "Sin"}),
        (lambda x, w, i: ops.take(w, i, axis=0), {"Gather"}),
        (
            lambda x, w, i: tf.reshape(x, [tf.shape(x)[1], -1, 2]),
            {"Shape", "Concat", "Reshape", "Unsqueeze"},
        ),
    ],
)
def test_long_forms_become_short_ones(function, left):
    inputs = dict(x=normal(2, 3, 4), w=normal(4, 5), i=np.array([-1, 2], "int32"))
    assert operators(after([simplify], function, **inputs)).keys() <= left


@pytest.mark.parametrize(
    "function",
    [
        lambda x, w, i: x[::2],
        lambda x, w, i: x[1:, None],
        lambda x, w, i: tf.shape(x)[::-1],
        lambda x, w, i: tf.shape(x)[-2:][:1],
        lambda x, w, i: tf.transpose(x, [1, 0, 2]),
        lambda x, w, i: tf.expand_dims(tf.squeeze(x[:1], 0), 1),
        lambda x, w, i: tf.cast(tf.cast(3 * x, tf.int32), tf.int64),
        lambda x, w, i: tf.cast(tf.concat([[2.5], w[0]], 0), tf.int64),
        lambda x, w, i: tf.concat([[-np.inf], w[0]], 0)[1:],
        lambda x, w, i: tf.gather(w, tf.where(i < 0, i + 2, i)),
        lambda x, w, i: tf.tensordot(x, tf.tile(w, [3, 1])[:2], [[0], [0]]),
    ],
)
def test_forms_that_only_look_like_those_keep_their_results(function):
    after([simplify], function, x=normal(2, 3, 4), w=normal(4, 5), i=np.array([-1, 2], "int32"))


@pytest.mark.parametrize(
    ("kind", "for_onnxruntime", "fused"),
    [
        ("layer", False, {"LayerNormalization"}),
        ("rms", False, set()),
        ("rms", True, {"SimplifiedLayerNormalization"}),
    ],
)
def test_a_norm_becomes_one_operator_where_there_is_one(kind, for_onnxruntime, fused):
    layer, x = NORMS[kind](epsilon=0.3), normal(2, 3, 4) + 1
    layer.build(x.shape)
    weights = {f"w{i}": normal(5, 4)[i] for i in range(len(layer.weights))}

    def function(x, *values):
        with keras.StatelessScope(list(zip(layer.weights, values, strict=True))), norms_marked():
            return layer(x)

    proto = converted(function, x=x, **weights)
    fuse_norms(proto.graph, for_onnxruntime)
    clean(proto.graph)
    assert {name for name in operators(proto.graph) if "Norm" in name} == fused
    centred = x - x.mean(-1, keepdims=True) * (kind == "layer")
    expected = centred / np.sqrt((centred**2).mean(-1, keepdims=True) + 0.3) * weights["w0"]
    np.testing.assert_allclose(run(proto, x=x, **weights), expected + weights.get("w1", 0), 1e-4)


def test_a_loop_with_a_counter_converts():
    def function(x):
        return tf.while_loop(lambda x: True, lambda x: [2 * x], [x], maximum_iterations=3)[0]

    after([stop_carrying_constants, simplify, hoist_invariants], function, x=normal(2, 3))


def tuned(function, x, for_onnxruntime=False, int8=False, **weights):
    proto = converted(function, x=x, **weights)
    stored = tune(proto, weights, for_onnxruntime, int8)
    proto.graph.initializer.extend(
        onnx.numpy_helper.from_array(np.asarray(a, order="C"), n) for n, a in stored.items()
    )
    return proto, stored


@pytest.mark.parametrize(
    ("step", "products", "multiplications"),
    [
        (lambda x, a, b, c, d: tf.sin((x @ a + c) * 0.5) - (x @ b + d), 1, 0),
        (lambda x, a, b, c, d: tf.sin((x @ a) * 0.5) - x @ b, 1, 0),
        (lambda x, a, b, c, d: tf.sin(x @ a + c) - x @ b, 2, 0),
        (lambda x, a, b, c, d: tf.sin((x @ a) * 0.5) @ a, 2, 1),
        (lambda x, a, b, c, d: (h := (x @ a) * 0.5) + tf.sin(h * 3.0), 1, 1),
        (lambda x, a, b, c, d: tf.sin((x @ a + c) * 0.5) + c, 1, 1),
        (lambda x, a, b, c, d: tf.sin((x @ a + c) * 0.5) - x @ a, 1, 1),
    ],
)
def test_projections_merge_and_take_in_factors_unless_they_are_shared(
    step, products, multiplications
):
    def function(x, a, b, c, d):
        def body(i, x):
            return i + 1, step(x, a, b, c, d)

        return tf.while_loop(lambda i, _: i < 2, body, (0, x))[1]

    x, weights = normal(2, 3), dict(zip("abcd", [*normal(2, 3, 3), *normal(2, 3)], strict=True))
    proto, _ = tuned(function, x, **weights)
    found = operators(proto.graph)
    assert (found["MatMul"], found["Mul"]) == (products, multiplications)
    np.testing.assert_allclose(run(proto, x=x), function(tf.constant(x), **weights), atol=1e-5)


@pytest.mark.parametrize("shift", [0, -100])
def test_quantizing_stands_in_for_relu_even_where_nothing_is_positive(shift):
    def function(x, first, bias, second):
        return tf.nn.relu(x @ first + bias) @ second

    x, bias = normal(4, 100), np.full(1000, shift, "float32")
    weights = dict(first=normal(100, 1000) / 10, bias=bias, second=normal(1000, 100) / 30)
    proto, _ = tuned(function, x, int8=True, **weights)
    assert "Relu" not in operators(proto.graph)
    np.testing.assert_allclose(
        run(proto, x=x), function(x, **weights), atol=0.1 * (shift == 0) + 1e-9
    )


def test_an_operator_that_onnx_lacks_is_named():
    with pytest.raises(ExportError, match="Digamma"):
        tune(converted(tf.math.digamma, x=normal(2, 3)), {}, for_onnxruntime=False, int8=False)


@pytest.mark.parametrize("for_onnxruntime", [False, True])
def test_int8_is_close_to_float32_and_keeps_rows_apart(for_onnxruntime):
    def function(x, table, large, small):
        hidden = tf.nn.relu(x @ large) @ tf.transpose(large) + tf.gather(table, [5])
        return tf.nn.log_softmax(hidden @ small @ tf.transpose(table))

    x = normal(4, 100) * np.array([[0], [0.1], [1], [30]], "float32")
    weights = dict(
        table=normal(2000, 100), large=normal(100, 1000) / 20, small=normal(100, 100) / 9
    )
    proto, stored = tuned(function, x, for_onnxruntime, int8=True, **weights)
    product = "MatMulIntegerToFloat" if for_onnxruntime else "MatMulInteger"
    assert (operators(proto.graph)[product], operators(proto.graph)["MatMul"]) == (3, 1)
    sizes = sorted(each.size for each in stored.values() if each.dtype == np.int8)
    assert sizes == [10_000, 100_000, 100_000, 200_000]  # the table once
    assert all(each.ndim == 1 for each in stored.values() if each.dtype != np.int8)

    together, expected = run(proto, x=x), function(x, **weights).numpy()
    assert (np.abs(together - expected).std(axis=1) < 0.03 * expected.std(axis=1)).all()
    alone = np.concatenate([run(proto, x=row[None]) for row in x])
    np.testing.assert_allclose(alone, together, rtol=1e-5, atol=1e-5)


def test_no_two_neighbouring_weights_can_overflow_16_bits():
    matrix = np.concatenate([normal(200, 65), np.ones((1, 65)), np.zeros((1, 65))])
    integers, scales = quantize_rows(matrix)
    assert 255 * np.abs(integers[:, :-1:2].astype(int) + integers[:, 1::2]).max() < 2**15
    assert (np.abs(integers * scales[:, None] - matrix) <= 0.501 * scales[:, None]).all()


def attention(queries, keys, values):
    scores = tf.matmul(queries, tf.transpose(keys, [0, 1, 3, 2]))
    return tf.matmul(tf.nn.softmax(scores + 0.0), values)


def heads(rows, batch):
    return tf.transpose(tf.reshape(rows, [batch, -1, 2, 8]), [0, 2, 1, 3])


def test_a_long_window_attends_in_blocks():
    def function(x):
        return attention(heads(x, 1), heads(tf.sin(x), 1), heads(tf.cos(x), 1))

    passes = [simplify, lambda graph: attend_in_blocks(graph, 1001)]
    assert operators(after(passes, function, x=normal(1001, 16)))["Softmax"] == 2 * 3


def test_keys_and_values_in_8_bits_keep_many_small_weights_and_large_means():
    def function(x, queries, rows):
        keys, values = (tf.gather(heads(each, 3), rows) for each in (x + 50, tf.sin(x) + 50))
        return attention(queries, keys, values)

    inputs = dict(x=normal(3 * 900, 16), queries=normal(2, 2, 5, 8), rows=np.int32([2, 0]))
    proto = converted(function, **inputs)
    for change in (clean, simplify, quantize_memory, clean):
        change(proto.graph)
    assert operators(proto.graph)["MatMulInteger"] == 2
    np.testing.assert_allclose(run(proto, **inputs), function(*inputs.values()), atol=0.05)


@pytest.mark.parametrize(("widths", "reshapes"), [((4, 4), 2), ((4, 8), 3)])
def test_merged_projections_of_one_width_get_their_heads_at_once(widths, reshapes):
    def function(x, a, b):
        def body(i, x):
            first, second = (tf.reshape(x @ w, [-1, 2, 1, 2]) for w in (a, b))
            mixed = tf.sin(first) + tf.reduce_max(second, axis=0)
            return i + 1, tf.reshape(mixed, [-1, 4])

        return tf.while_loop(lambda i, _: i < 2, body, (0, x))[1]

    x, weights = normal(3, 4), {"a": normal(4, widths[0]), "b": normal(2, 4, widths[1])[1]}
    proto, _ = tuned(function, x, **weights)
    (loop,) = (node for node in proto.graph.node if node.op_type == "Loop")
    assert operators(subgraphs(loop)[0])["Reshape"] == reshapes
    np.testing.assert_allclose(run(proto, x=x), function(tf.constant(x), **weights), atol=1e-5)
