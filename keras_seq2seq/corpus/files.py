"""The bytes of a data file, unpacked, as often as they are needed."""

import bz2
import gzip
import lzma
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError

_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_PACKED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)


class DataFile:
    def __init__(self, path: PathLike) -> None:
        self.name = str(path)
        self.unpacked_name = Path(_PACKED_SUFFIX.sub("", self.name))
        self.suffix = self.unpacked_name.suffix.lower()
        self._path = Path(path).absolute()
        if self._path.is_dir():
            raise InputError(f"{path} is a folder. Name one of its files.")
        with Path(path).open("rb") as stream:
            if not self._path.is_file():  # a pipe can be read only once
                self._copy = tempfile.NamedTemporaryFile()  # noqa: SIM115
                shutil.copyfileobj(stream, self._copy)
                self._copy.flush()
                self._path = Path(self._copy.name)
        self._stamp = self._current_stamp()
        with self._path.open("rb") as stream:
            start = stream.read(16)
        self._unpack = next((f for magic, f in _UNPACKERS.items() if re.match(magic, start)), None)

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        try:
            with self._unpack(self._path) if self._unpack else self._path.open("rb") as stream:
                yield stream
        except (EOFError, OSError, zlib.error, lzma.LZMAError) as error:
            if not self._unpack or getattr(error, "errno", None):
                raise
            raise InputError(f"{self.name} is damaged or incomplete: {error}.") from None

    @contextmanager
    def open_seekable(self) -> Iterator[IO[bytes]]:
        """For formats that jump about: each jump back in a packed file would unpack it again."""
        with self.open() as stream:
            if not self._unpack:
                yield stream
                return
            with tempfile.TemporaryFile() as copy:
                shutil.copyfileobj(stream, copy)
                copy.seek(0)
                yield copy

    def start(self, size: int) -> bytes:
        with self.open() as stream:
            return stream.read(size)

    def check_unchanged(self) -> None:
        """A file that is gone is left to whoever needs to open it."""
        if self._path.exists() and self._current_stamp() != self._stamp:
            raise InputError(f"{self.name} has changed since it was first read. Read it again.")

    def _current_stamp(self) -> tuple[int, int]:
        status = self._path.stat()
        return status.st_size, status.st_mtime_ns
