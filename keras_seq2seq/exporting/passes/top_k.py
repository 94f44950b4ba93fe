"""The best few of many logits, found among the few blocks that have the highest maxima.

ONNX Runtime's `TopK` compares one number at a time, where its `ReduceMax` compares vectors.
"""

from onnx import GraphProto, NodeProto

from keras_seq2seq.exporting.passes.graphs import Editor, attribute

_FEWEST = 4096  # among fewer numbers, the added nodes take as long as they save
_BLOCK_SIZES = sorted(range(24, 257), key=lambda size: (size % 8 > 0, abs(size - 80)))


def search_blocks_first(graph: GraphProto) -> None:
    Editor(graph).replace(_in_two_steps)


def _in_two_steps(editor: Editor, node: NodeProto) -> list[str] | None:
    if node.op_type != "TopK" or attribute(node, "axis", -1) != -1:
        return None
    values, count = node.input
    width = _vocabulary_size(editor, values)
    size = next((size for size in _BLOCK_SIZES if width and width % size == 0), None)
    if not width or not size or width < _FEWEST:
        return None
    add, constant = editor.add, editor.constant

    blocks = add("Reshape", values, constant([0, width // size, size]))
    maxima = add("ReduceMax", blocks, constant([2]), keepdims=0)
    _, best = editor.add_many(2, "TopK", maxima, add("Min", count, constant([width // size])))
    best = add("Unsqueeze", best, constant([2]))
    listed = add("Flatten", add("GatherND", blocks, best, batch_dims=1))
    found, places = editor.add_many(2, "TopK", listed, count)
    tokens = add("Add", add("Mul", best, constant(size)), constant(range(size)))
    return [found, add("GatherElements", add("Flatten", tokens), places, axis=1)]


def _vocabulary_size(editor: Editor, log_probs: str) -> int | None:
    """The output layer's matrix tells it. A tied one is transposed."""
    for bias in ((), ("Add",)):
        if product := editor.maker(log_probs, "LogSoftmax", *bias, "MatMul"):
            flip = editor.maker(product.input[1], "Transpose")
            sizes = editor.shape(flip.input[0])[:1] if flip else editor.shape(product.input[1])[1:]
            return sizes[0] if sizes else None
    return None
