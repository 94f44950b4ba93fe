"""Reading an export's metadata, and nothing of its graph or its weights."""

import json
import mmap
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import BinaryIO

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError

METADATA_FILE = Path("assets.extra", "keras_seq2seq.json")
LITERT_ENTRY = b"keras_seq2seq"  # the name of that JSON among a LiteRT file's metadata
LITERT_IDENTIFIER = b"TFL3"  # its bytes 4 to 8

_GRAPH, _METADATA_PROPS, _KEY, _VALUE = 7, 14, 1, 2  # the numbers of these fields in onnx.proto
_VARINT, _BYTES = 0, 2  # protobuf's wire types


def saved_model_metadata(path: PathLike) -> dict[str, str]:
    try:
        return json.loads(Path(path, METADATA_FILE).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} was not exported by keras-seq2seq: {error}") from error


def onnx_metadata(path: Path) -> dict[str, str]:
    """It seeks past the graph, which protobuf's own parser would hold in memory."""
    metadata = {}
    with path.open("rb") as file:
        try:
            for number, length in _fields(file, path.stat().st_size):
                if number == _METADATA_PROPS:
                    entry = {n: file.read(size).decode() for n, size in _fields(file, length)}
                    metadata[entry.get(_KEY, "")] = entry.get(_VALUE, "")
        except ValueError:
            raise InputError(f"{path} is not an ONNX file, or only part of one.") from None
    return metadata


def onnx_graph_range(path: Path) -> tuple[int, int]:
    """Where the bytes of its graph start and end."""
    with path.open("rb") as file:
        for number, length in _fields(file, path.stat().st_size):
            if number == _GRAPH:
                return file.tell(), file.tell() + length
    return 0, 0


def is_litert(path: Path) -> bool:
    if not path.is_file():  # such as a pipe, which can be read only once
        return False
    with path.open("rb") as file:
        return file.read(8)[4:] == LITERT_IDENTIFIER


def litert_metadata(path: Path) -> dict[str, str]:
    from ai_edge_litert.schema_py_generated import Model

    damaged = InputError(f"{path} is not a LiteRT file, or only part of one.")
    if not is_litert(path):
        raise damaged
    with path.open("rb") as file:
        content = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    try:
        model = Model.GetRootAs(content)
        entries = map(model.Metadata, range(model.MetadataLength()))
        own = [model.Buffers(each.Buffer()) for each in entries if each.Name() == LITERT_ENTRY]
        return json.loads(own[0].DataAsNumpy().tobytes()) if own else {}
    except (struct.error, AttributeError, TypeError, ValueError):
        raise damaged from None


READERS = {"onnx": onnx_metadata, "litert": litert_metadata, "saved_model": saved_model_metadata}


def data_files(path: Path) -> list[Path]:
    """The files of weights beside an ONNX file."""
    pattern = re.escape(path.name) + r"\.[0-9a-f]{12}\.data"
    return [each for each in path.parent.iterdir() if re.fullmatch(pattern, each.name)]


def _fields(file: BinaryIO, size: int) -> Iterator[tuple[int, int]]:
    """Stands at the start of each text or message in the next bytes, with its number and length."""
    end = file.tell() + size
    while file.tell() < end:
        number, wire_type = divmod(_varint(file), 8)
        length = _varint(file)
        if number and wire_type == _VARINT:
            continue
        following = file.tell() + length
        if wire_type != _BYTES or following > end:
            raise ValueError
        yield number, length
        file.seek(following)


def _varint(file: BinaryIO) -> int:
    value = 0
    for shift in range(0, 70, 7):
        (octet,) = file.read(1)
        value |= (octet & 0x7F) << shift
        if octet < 0x80:
            return value
    raise ValueError
