"""Cutting a UTF-8 file into lines at line feeds, and nowhere else."""

import codecs
from collections.abc import Iterable, Iterator
from pathlib import Path

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError


def read_lines(path: PathLike) -> list[str]:
    if Path(path).is_dir():
        raise InputError(f"{path} is a folder. Name its files, such as train.en train.de.")
    with Path(path).open("rb") as file:
        lines = list(decode_lines(file, str(path)))
    if len(lines) == 1 and "\r" in lines[0]:
        raise InputError(f"{path} ends its lines with carriage returns. Save it with LF or CRLF.")
    return lines


def decode_lines(raw_lines: Iterable[bytes], name: str) -> Iterator[str]:
    """Takes bytes, since text mode also ends a line at a lone carriage return."""
    for number, raw in enumerate(raw_lines, start=1):
        if number == 1:
            raw = raw.removeprefix(codecs.BOM_UTF8)
        try:
            line = raw.removesuffix(b"\n").removesuffix(b"\r").decode("utf-8")
        except UnicodeDecodeError as error:
            raise InputError(
                f"{name}, line {number}: byte 0x{raw[error.start]:02x} is not UTF-8. "
                "Save the file as UTF-8 text."
            ) from None
        if "\0" in line:  # UTF-16 without a byte-order mark can be valid UTF-8 too
            raise InputError(
                f"{name}, line {number}: a NUL byte, as in UTF-16 or binary data. "
                "Save the file as UTF-8 text."
            )
        yield line
