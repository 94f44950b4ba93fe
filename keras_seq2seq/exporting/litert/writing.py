"""Putting a LiteRT graph and its metadata on disk."""

import json
from collections.abc import Mapping
from pathlib import Path

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

from keras_seq2seq.exporting.litert.graphs import Editor
from keras_seq2seq.runtime.metadata import LITERT_ENTRY, LITERT_IDENTIFIER

_ALIGNMENT = 16  # with it, an interpreter reads weights where they lie in the file


class _AligningBuilder(flatbuffers.Builder):
    def CreateNumpyVector(self, x: np.ndarray) -> int:
        if x.dtype == np.uint8:
            self.Prep(_ALIGNMENT, x.nbytes)
        return super().CreateNumpyVector(x)


def write_litert(model: schema.ModelT, metadata: Mapping[str, str], path: Path) -> None:
    buffer = Editor(model).buffer(json.dumps(metadata).encode())
    model.metadata.append(schema.MetadataT(LITERT_ENTRY, buffer))
    for graph in model.subgraphs:  # those names tell of the tracing, at great length
        graph.name = None
        for number in set(range(len(graph.tensors))) - {*graph.inputs, *graph.outputs}:
            graph.tensors[number].name = b""
    builder = _AligningBuilder()
    builder.Finish(model.Pack(builder), LITERT_IDENTIFIER)
    path.write_bytes(builder.Output())
