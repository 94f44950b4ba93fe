"""Where an ONNX file's time goes, by ONNX Runtime's own profiler, on one thread."""

import json
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np
import onnxruntime

from keras_seq2seq.runtime.sources import pad


def shares(path, sources, pad_id, **options):
    """The share of each kind of work in one batch. The first run only warms up."""
    inputs = {name: np.array(value) for name, value in options.items()}
    inputs["source_ids"] = pad(sources, (len(sources), max(map(len, sources))), pad_id, np.int64)
    inputs["text"] = np.zeros([0, 0], np.uint8)  # the ids take its place
    with tempfile.TemporaryDirectory() as folder:
        settings = onnxruntime.SessionOptions()
        settings.intra_op_num_threads, settings.log_severity_level = 1, 3
        settings.enable_profiling, settings.profile_file_prefix = True, f"{folder}/profile"
        session = onnxruntime.InferenceSession(path, settings)
        for _ in range(2):
            session.run(None, inputs)
        events = json.loads(Path(session.end_profiling()).read_bytes())
    start = max(event["ts"] for event in events if event["name"] == "model_run")
    times = Counter()
    for event in events:
        is_node = event["cat"] == "Node" and event["args"]["op_name"] not in ("Loop", "If")
        if is_node and event["ts"] >= start:
            times[_kind(event["args"])] += event["dur"]
    return {kind: time / times.total() for kind, time in times.most_common()}


def _kind(node):
    """Only attention's tensors have four axes."""
    operator = node["op_name"]
    ranks = [len(shape) for each in node["output_type_shape"] for shape in each.values()]
    if 4 in ranks:
        return "copying keys and values" if operator in ("Gather", "Concat") else "attention"
    if "MatMul" in operator or "Gemm" in operator:
        return "matrix products"
    return "softmax and top-k" if operator in ("LogSoftmax", "TopK") else "all else"
