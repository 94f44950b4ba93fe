"""The search alone, which an ONNX file that takes text holds in its metadata.

Python has its own steps for text, and gives the graph ids. But a graph runs all its nodes, and its
steps for text would take a small model longer than a sentence does.
"""

import base64
import json
import mmap
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import NamedTuple

import numpy as np

from keras_seq2seq.runtime.metadata import onnx_graph_range

ENTRY = "bare_search"


class Place(NamedTuple):
    """Of a weight, in the bytes of the file's own graph."""

    offset: int
    dtype: str
    shape: tuple[int, ...]


def describe(model: bytes, places: Mapping[str, Place], graph: bytes) -> str:
    """`model` has the weights at `places` as external data."""
    packed = base64.b64encode(zlib.compress(model)).decode()
    return json.dumps({"checksum": zlib.crc32(graph), "weights": places, "model": packed})


def read(path: Path, entry: str) -> tuple[bytes, dict[str, np.ndarray]] | None:
    """The model and its weights, or None if a tool has changed the file's graph."""
    stored, (start, end) = json.loads(entry), onnx_graph_range(path)
    with path.open("rb") as file:
        graph = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))[start:end]
    if zlib.crc32(graph) != stored["checksum"]:
        return None
    weights = {
        name: np.frombuffer(graph, dtype, np.prod(shape), offset).reshape(shape)
        for name, (offset, dtype, shape) in stored["weights"].items()
    }
    return zlib.decompress(base64.b64decode(stored["model"])), weights
