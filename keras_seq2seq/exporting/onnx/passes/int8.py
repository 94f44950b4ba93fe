"""Products of 8-bit integers in place of the large products of floats.

A weight matrix gets a scale for each output, and its input a scale for each row, found as it runs.
With one scale for a whole input, as in ONNX Runtime's own quantizer, a sentence's output would
depend on its batch. Its `MatMulNBits` has no such fault, but is slower than floats in a batch.
"""

import math
from functools import cache

import numpy as np
from onnx import GraphProto, NodeProto, TensorProto

from keras_seq2seq.exporting.onnx.passes.graphs import Editor, Weights, all_nodes, attribute

# Counts of weights in a matrix
_WORTH_STORING = 1000
_WORTH_MULTIPLYING = 100_000  # below it, scaling the input takes the time that is saved
_FUSED = "MatMulIntegerToFloat"


def quantize_products(
    graph: GraphProto, weights: Weights, for_onnxruntime: bool, many_rows: bool = False
) -> None:
    """Adds integers and scales to `weights`. A tied table's integers serve its lookups too.

    With `many_rows`, it takes more operators for fewer passes over the values.
    """
    editor = Editor(graph)
    add, constant = editor.add, editor.constant
    logits = {node.input[0] for node in all_nodes(graph) if node.op_type == "LogSoftmax"}
    factored: dict[str, tuple[str, str]] = {}  # a product as its rows and their positive factors
    unknown: dict[tuple[str, float], str] = {}

    def is_large(name: str, least: int = _WORTH_MULTIPLYING) -> bool:
        shape = weights[name].shape if name in weights else ()
        return len(shape) == 2 and math.prod(shape) >= least and weights[name].dtype == "float32"

    @cache
    def quantized(name: str, by_row: bool) -> tuple[str, str]:
        names, matrix = (editor.name(), editor.name()), np.asarray(weights[name])
        integers, scales = quantize_rows(matrix if by_row else matrix.T)
        weights.update(zip(names, (integers if by_row else integers.T, scales), strict=True))
        return names

    def by_rows(table: str) -> tuple[str, str] | None:
        if is_large(table):
            return quantized(table, True)
        if (flip := editor.maker(table, "Transpose")) and is_large(flip.input[0]):
            integers, scales = quantized(flip.input[0], False)
            return add("Transpose", integers), scales
        return None

    def scaled(rows: str, factors: str) -> str:
        factored[result := add("Mul", rows, factors)] = rows, factors
        return result

    def lookup(integers: str, scales: str, ids: str) -> str:
        rows = add("Cast", add("Gather", integers, ids), to=TensorProto.FLOAT)
        return scaled(rows, add("Unsqueeze", add("Gather", scales, ids), constant([-1])))

    def rounded_product(x: str, integers: str) -> str:
        """Of a matrix that the graph itself holds in 8 bits, and inputs that it rounds to them."""
        half, one, two = (constant(each, np.float32) for each in (0.5, 1, 2))  # 1 would be dropped
        zero = constant(128, np.uint8)
        return scaled_product(add("QuantizeLinear", x, one, zero), integers, half, two, zero)

    def scaled_product(x: str, integers: str, step: str, scales: str, zero: str) -> str:
        if for_onnxruntime:
            return add(_FUSED, x, integers, step, scales, zero, domain="com.microsoft")
        y = add("Cast", add("MatMulInteger", x, integers, zero), to=TensorProto.FLOAT)
        return add("Mul", y, add("Mul", at_run_time(step, x), scales))

    def at_run_time(number: str, x: str) -> str:
        """ONNX Runtime joins a product and its scaling only if it cannot multiply the two scales
        beforehand. So this makes a positive number seem to depend on the size of `x`.
        """
        if (key := (editor.graph_now.output[0].name, editor.value(number))) not in unknown:
            size = add("Cast", add("Size", x), to=TensorProto.FLOAT)
            unknown[key] = add("Max", add("Neg", size), number)
        return unknown[key]

    def product(x: str, integers: str, scales: str, last: bool) -> str:
        if many_rows:
            return add("Mul", product_by_rows(editor, x, integers), scales)
        relu, row_factors = editor.maker(x, "Relu"), None
        if relu:  # quantizing does its work, by clipping at 0, and is blind to a row's factor
            x = relu.input[0]
            if x in factored:
                x, row_factors = factored[x]
        largest = add("ReduceMax", x if relu else add("Abs", x), constant([-1]))
        if relu:  # any other row of zeros gets some integers, and a factor of 0
            largest = add("Max", largest, constant(1e-30, np.float32))
        step = constant(1 / (255 if relu else 127), np.float32)
        zero = constant(0 if relu else 128, np.uint8)
        x = add("QuantizeLinear", add("Div", x, largest), step, zero)
        largest = add("Mul", largest, row_factors) if row_factors else largest
        if for_onnxruntime and last:
            # This scales in place. It rounds a lone row differently, so no layer may follow it.
            scale = add("Mul", largest, step)
            return add(_FUSED, x, integers, scale, scales, zero, domain="com.microsoft")
        return scaled(scaled_product(x, integers, step, scales, zero), largest)

    def rule(editor: Editor, node: NodeProto) -> list[str] | None:
        if node.op_type == "Gather" and not attribute(node, "axis"):
            return (table := by_rows(node.input[0])) and [lookup(*table, node.input[1])]
        if node.op_type != "MatMul":
            return None
        (x, matrix), last = node.input, node.output[0] in logits
        if is_large(matrix):
            return [product(x, *quantized(matrix, False), last)]
        if is_large(matrix, _WORTH_STORING):  # a runtime restores it as it loads the file
            integers, scales = quantized(matrix, False)
            return [
                add("MatMul", x, add("Mul", add("Cast", integers, to=TensorProto.FLOAT), scales))
            ]
        if (flip := editor.maker(matrix, "Transpose")) and is_large(flip.input[0]):
            integers, scales = quantized(flip.input[0], True)
            return [product(x, add("Transpose", integers), scales, last)]
        stored = cast.input[0] if (cast := editor.maker(matrix, "Cast")) else ""
        if stored in weights and weights[stored].dtype == "int8" and (raw := _unrounded(editor, x)):
            return [rounded_product(raw, stored)]
        if x in factored and editor.maker(factored[x][0], "Cast", "Gather"):  # fewer to scale
            return [add("Mul", add("MatMul", factored[x][0], matrix), factored[x][1])]
        return None

    editor.replace(rule)


def _unrounded(editor: Editor, name: str) -> str | None:
    """What a value was before it was clipped and rounded to 8 bits, if it was."""
    low, high = editor.maker(name, "Round", "Max"), editor.maker(name, "Round", "Max", "Min")
    if low and high and [editor.value(each.input[1]) for each in (low, high)] == [-127, 127]:
        return str(high.input[0])
    return None


def product_by_rows(editor: Editor, x: str, matrix: str, *zero: str, signed: bool = True) -> str:
    """x @ matrix, for floats and 8-bit integers with that `zero`. Each row of x gets a scale."""
    add, constant = editor.add, editor.constant
    rows, last = add("Flatten", x, axis=-1), constant([-1])
    ends = [add("ReduceMax", rows, last, keepdims=0), constant(1e-30, np.float32)]
    if signed:
        ends.append(add("Neg", add("ReduceMin", rows, last, keepdims=0)))
    scales = add("Mul", add("Max", *ends), constant(1 / (127 if signed else 255), np.float32))
    own_zero = constant(128 if signed else 0, np.uint8)
    zeros = add("Expand", own_zero, add("Shape", scales))
    integers = add("Reshape", add("QuantizeLinear", rows, scales, zeros, axis=0), add("Shape", x))
    sums = add("MatMulInteger", integers, matrix, own_zero, *zero)
    floats = add("DequantizeLinear", add("Flatten", sums, axis=-1), scales, axis=0)
    return add("Reshape", floats, add("Shape", sums))


def quantize_rows(matrix: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Returns integers, and the scale of each row.

    An x86 CPU without VNNI adds two neighbouring products in 16 bits, and clips the sum. Here no
    two neighbours add up to more than 128, so with inputs of up to 255 every CPU is exact.
    """
    pairs = matrix[:, :-1:2] + matrix[:, 1::2]
    largest = np.maximum(np.abs(matrix).max(axis=1), np.abs(pairs).max(axis=1, initial=0))
    scales = np.maximum(largest / 127, 1e-30).astype(np.float32)  # rounding may add 1 to a pair
    return np.round(matrix / scales[:, None]).astype(np.int8), scales
