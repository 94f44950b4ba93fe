"""The requests that TF Serving runs before it offers a new version, to spare the first caller."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import tensorflow as tf

WARMUP_FILE = Path("assets.extra", "tf_serving_warmup_requests")


def write_warmup_requests(folder: Path, requests: Sequence[Mapping[str, object]]) -> None:
    with tf.io.TFRecordWriter(str(folder / WARMUP_FILE)) as writer:
        for inputs in requests:
            writer.write(_prediction_log(inputs))


def _prediction_log(inputs: Mapping[str, object]) -> bytes:
    """Encoded by hand, since the package with these messages pins TensorFlow's version."""
    request = _field(1, _field(3, b"serving_default"))  # model_spec.signature_name
    for name, value in inputs.items():
        tensor = tf.make_tensor_proto(value).SerializeToString()
        request += _field(2, _field(1, name.encode()) + _field(2, tensor))  # inputs[name]
    return _field(6, _field(1, request))  # predict_log.request


def _field(number: int, payload: bytes) -> bytes:
    header, size = [number << 3 | 2], len(payload)
    while size >= 128:
        header.append(size % 128 + 128)
        size //= 128
    return bytes([*header, size]) + payload
