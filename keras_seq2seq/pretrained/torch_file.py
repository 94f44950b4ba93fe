"""The tensors in a file that `torch.save` wrote, such as pytorch_model.bin. It needs no PyTorch."""

import io
import math
import os
import struct
import zipfile
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from keras_seq2seq.errors import InputError, printable
from keras_seq2seq.pretrained.torch_pickle import NotAllowed, Storage, View, read_pickle

_LARGEST_PICKLE = 2**22  # bytes; a tensor takes under 200
_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_ZIP_HEADER = struct.Struct("<26x2H")  # the lengths of the two fields between it and the content
_COUNT = struct.Struct("<Q")


class Extent(NamedTuple):
    """Bytes of the file."""

    start: int
    length: int


class TorchFile:
    """Opening one checks it all and reads no tensor. It has the methods of a safetensors file."""

    def __init__(self, path: Path) -> None:
        self._path, self._size = path, path.stat().st_size
        try:
            with path.open("rb") as file:
                read = _read_zip if file.read(2) == b"PK" else _read_legacy
                self._views, self._extents = read(file)
            self._check()
        except NotAllowed as refused:
            raise InputError(
                f"{path} names {printable(str(refused)):.200}, which is no part of a tensor. It "
                "was not called, since a pickle can run any code. If you trust the file, load it "
                "with PyTorch and save its state_dict() alone."
            ) from None
        except (ValueError, TypeError, LookupError, struct.error, NotImplementedError) as error:
            cause = error if isinstance(error, ValueError) else "its structure is broken"
            raise InputError(
                f"{path} is cut short, damaged or not a PyTorch file of weights: "
                f"{printable(str(cause)):.200}. Get it again."
            ) from None

    def keys(self) -> list[str]:
        return list(self._views)

    def get_tensor(self, name: str) -> np.ndarray:
        view = self._views[name]
        width = view.dtype.itemsize
        start = self._extents[view.storage.key].start + view.offset * width
        octets = np.fromfile(self._path, np.uint8, view.span * width, offset=start)
        strides = [stride * width for stride in view.strides]
        return np.ndarray(view.shape, view.dtype, octets, strides=strides)

    def _check(self) -> None:
        if not isinstance(self._views, dict):
            raise ValueError("it holds no tensors by name")
        for name, view in self._views.items():
            if not (isinstance(name, str) and isinstance(view, View)):
                raise ValueError(f"its entry {name!r:.80} is not a tensor")
            extent, width = self._extents.get(view.storage.key), view.dtype.itemsize
            if not extent or extent.length != view.storage.nbytes or sum(extent) > self._size:
                raise ValueError(f"the numbers of {name} are not all there")
            if view.span and (view.offset + view.span) * width > extent.length:
                raise ValueError(f"the sizes and strides of {name} reach past its storage")
            if math.prod(filter(None, view.shape)) * width > self._size:  # a stride may be 0
                raise ValueError(f"{name} is larger than the whole file")


def _read_zip(file: BinaryIO) -> tuple[Any, dict[str, Extent]]:
    """Since PyTorch 1.6: a folder with data.pkl, and data/KEY for each storage, not compressed."""
    try:
        entries = zipfile.ZipFile(file).infolist()
    except (zipfile.BadZipFile, OSError):
        raise ValueError("it starts as a zip archive, but does not end as one") from None
    extents = {each.filename.partition("/")[2]: _extent(file, each) for each in entries}

    def content(name: str) -> bytes:
        file.seek(extents[name].start)
        return file.read(min(extents[name].length, _LARGEST_PICKLE))

    if "data.pkl" not in extents:
        raise ValueError("it is a zip archive without data.pkl")
    if any(each.compress_type != zipfile.ZIP_STORED for each in entries):
        raise ValueError("it is compressed, which PyTorch's own files are not")
    if "byteorder" in extents and content("byteorder") != b"little":
        raise ValueError("its numbers are not little-endian")
    views, _ = read_pickle(io.BytesIO(content("data.pkl")))
    return views, {name.removeprefix("data/"): extent for name, extent in extents.items()}


def _extent(file: BinaryIO, entry: zipfile.ZipInfo) -> Extent:
    """`zipfile` can reach the middle of a storage only by reading up to it."""
    file.seek(max(entry.header_offset, 0))
    lengths = _ZIP_HEADER.unpack(file.read(_ZIP_HEADER.size))
    return Extent(file.tell() + sum(lengths), entry.file_size)


def _read_legacy(file: BinaryIO) -> tuple[Any, dict[str, Extent]]:
    """Five pickles, and then each storage after its number of elements."""
    file.seek(0)
    head = io.BytesIO(file.read(_LARGEST_PICKLE))
    if not head.getvalue().startswith(b"\x80") or read_pickle(head)[0] != _LEGACY_MAGIC:
        raise ValueError(f"it starts with {head.getvalue()[:24]!r}")
    _version, _system, (views, storages), (keys, _) = (read_pickle(head) for _ in range(4))
    if keys != sorted(storages):
        raise ValueError("it lists other storages than its tensors have")
    file.seek(head.tell())
    return views, {key: _next_extent(file, storages[key]) for key in keys}


def _next_extent(file: BinaryIO, storage: Storage) -> Extent:
    start = file.tell() + _COUNT.size
    if file.read(_COUNT.size) != _COUNT.pack(storage.count):
        raise ValueError("a storage is missing, or has the wrong size")
    file.seek(min(start + storage.nbytes, os.fstat(file.fileno()).st_size))
    return Extent(start, storage.nbytes)
