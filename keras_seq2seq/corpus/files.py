"""A data file's bytes, unpacked, and its text, cut into lines at line feeds and nowhere else.

No encoding is guessed: charset-normalizer takes a few lines of GB18030 for Big5. `io.TextIOWrapper`
cannot be fed chunks, and does not say on which line of a block a bad byte stands.
"""

import bz2
import codecs
import gzip
import lzma
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

from charset_normalizer.utils import identify_sig_or_bom

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.audio import is_audio_name
from keras_seq2seq.corpus.reading import MAX_LINE, too_long
from keras_seq2seq.errors import InputError, notify

_UNPACKERS: dict[bytes, Callable[..., Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh\d1AY&SY": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}
_PACKED_SUFFIX = re.compile(r"\.(gz|bz2|xz)$", re.IGNORECASE)
BLOCK = 1 << 18
_LONGEST_MARK = 4  # bytes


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

    def blocks(self) -> Iterator[bytes]:
        with self.open() as stream:
            yield from iter(partial(stream.read, BLOCK), b"")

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


class TextFile:
    """A file's text. A byte-order mark wins over `encoding`, and that over a declared charset."""

    def __init__(
        self, file: DataFile, encoding: str | None, declaration: re.Pattern[bytes] | None = None
    ) -> None:
        self.name = file.name
        self._file = file
        start = file.start(BLOCK)
        if is_audio_name(self.name) and b"\0" in start and not encoding:
            raise InputError(f"{self.name} is a recording, and not text. Use `transcribe`.")
        found = declaration.search(start) if declaration else None
        declared = found[1].decode() if found else None
        self.encoding = _encoding(self.name, start, encoding or declared)
        if self.encoding != "utf-8" and (line := _line_of_utf8(file)):
            if not encoding:
                raise InputError(
                    f"{self.name} declares the charset {declared}, but line {line} is in UTF-8. "
                    f"Correct the declaration, or give --encoding utf-8 (or --encoding {declared} "
                    "if that is right after all)."
                )
            notify(f"{self.name} is read as {self.encoding}, but looks like UTF-8. See --encoding.")

    def blocks(self) -> Iterator[str]:
        return _decode(self._file.blocks(), self.name, self.encoding)

    def lines(self) -> Iterator[str]:
        blocks = self.blocks()
        first = next(blocks, "")
        blocks = chain([first], blocks)
        if self._ends_lines_with_returns(first):
            blocks = (block.replace("\r", "\n") for block in blocks)
        return _cut(blocks, self.name)

    def _ends_lines_with_returns(self, start: str) -> bool:
        """As Excel's "CSV (Macintosh)" does. A single line feed anywhere rules it out."""
        if "\n" in start or "\r" not in start or any("\n" in block for block in self.blocks()):
            return False
        if "\r" not in start.replace("\r", "", 1) and not start.endswith("\r"):
            raise InputError(
                f"{self.name} has one carriage return, which may or may not end a line. "
                "End its lines with LF or CRLF."
            )
        return True


def decode_lines(chunks: Iterable[bytes], name: str, encoding: str | None = None) -> Iterator[str]:
    """Yields each line of a stream as soon as it is whole."""
    chunks, start = iter(chunks), b""
    while len(start) < _LONGEST_MARK and b"\n" not in start and (chunk := next(chunks, b"")):
        start += chunk
    yield from _cut(_decode(chain([start], chunks), name, _encoding(name, start, encoding)), name)


def _encoding(name: str, start: bytes, given: str | None) -> str:
    try:
        "a".encode(given or "utf-8")  # refuses codecs such as base64 too
    except (LookupError, UnicodeError):
        raise InputError(
            f"{name}: the encoding {given!r} is unknown. Give an --encoding such as utf-8, "
            "cp1252 or gb18030."
        ) from None
    marked, mark = identify_sig_or_bom(start)
    chosen = given if mark.isascii() else marked  # UTF-7's mark is also ordinary text
    return codecs.lookup(chosen or "utf-8").name.removesuffix("-sig")


def _line_of_utf8(file: DataFile) -> int | None:
    """The first line that is not ASCII, if the block in which it stands is valid UTF-8."""
    line = 1
    with suppress(UnicodeDecodeError):
        for text in codecs.iterdecode(file.blocks(), "utf-8"):
            if found := re.search(r"[^\0-\x7f]", text):
                return line + text.count("\n", 0, found.start())
            line += text.count("\n")
    return None


def _decode(chunks: Iterable[bytes], name: str, encoding: str) -> Iterator[str]:
    line = 1
    try:
        for count, text in enumerate(codecs.iterdecode(chunks, encoding)):
            if "\0" in text:  # UTF-16 without a byte-order mark can be valid UTF-8 too
                line += text.count("\n", 0, text.index("\0"))
                raise InputError(
                    f"{name}, line {line}: a NUL byte, as in UTF-16 or binary data. If it is text, "
                    "give its --encoding, such as utf-16-le."
                )
            line += text.count("\n")
            yield text if count else text.lstrip("\ufeff")
    except UnicodeError as error:
        cause = "the text"
        if isinstance(error, UnicodeDecodeError):
            line += error.object[: error.start].decode(error.encoding, "replace").count("\n")
            cause = f"byte 0x{error.object[error.start]:02x}"
        raise InputError(
            f"{name}, line {line}: {cause} is not {encoding.upper()}. Give the file's --encoding, "
            "such as cp1252 (Western Windows) or gb18030 (Chinese), or save it as UTF-8."
        ) from None


def _cut(blocks: Iterable[str], name: str) -> Iterator[str]:
    rest, number = "", 1
    for block in blocks:
        end = block.find("\n")
        if len(rest) + (len(block) if end < 0 else end) > MAX_LINE:
            raise too_long(f"{name}, line {number}")
        if end < 0:
            rest += block
            continue
        # Files that were joined with `cat` keep a byte-order mark each.
        *lines, rest = (rest + block).replace("\r\n", "\n").replace("\n\ufeff", "\n").split("\n")
        number += len(lines)
        yield from lines
    if rest:
        yield rest.removesuffix("\r")
