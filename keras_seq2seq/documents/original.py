"""A file's text as it stands, and the same bytes with some ranges replaced."""

import io
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import IO, NamedTuple, Self

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.reading import Place
from keras_seq2seq.errors import InputError

MAX_BYTES = 100_000_000  # it is held in memory, with all its entries


class Edit(NamedTuple):
    start: int
    end: int
    text: str

    @classmethod
    def at(cls, place: int, text: str) -> Self:
        return cls(place, place, text)


class Snapshot(DataFile):
    """A file's bytes at one time, unpacked."""

    def __init__(self, path: PathLike, content: bytes) -> None:
        self.name, self.content, self._unpack = str(path), content, None
        self.unpacked_name = Path(path)
        self.suffix = self.unpacked_name.suffix.lower()

    @classmethod
    def of(cls, path: PathLike) -> Self:
        file = DataFile(path)
        snapshot = cls(path, file.start(MAX_BYTES + 1))
        snapshot.unpacked_name, snapshot.suffix = file.unpacked_name, file.suffix
        check_size(file.name, len(snapshot.content))
        return snapshot

    def again(self) -> Self:
        """A pipe cannot be read again."""
        return self.of(self.name) if Path(self.name).is_file() else self

    @contextmanager
    def open(self) -> Iterator[IO[bytes]]:
        yield io.BytesIO(self.content)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Snapshot) and self.content == other.content


class Original:
    """`text` keeps every line end, and lacks only the byte-order mark."""

    def __init__(self, file: DataFile, decoded: TextFile) -> None:
        self.name, self.text = file.name, "".join(decoded.blocks())
        self._mark, self.encoding = self._spelling(file.start(-1), decoded.encoding)
        self._line_end = re.compile(r"\r?\n" if "\n" in self.text else "\r")
        self.newline = found[0] if (found := self._line_end.search(self.text)) else "\n"

    def start(self, line: int) -> int:
        """Lines count from 1."""
        return self._bounds[line - 1][0]

    def end(self, line: int) -> int:
        """Before its line end."""
        return self._bounds[line - 1][1]

    def lines(self, first: int, last: int) -> tuple[int, int]:
        return self.start(first), self.end(last)

    def line(self, number: int) -> str:
        return self.text[self.start(number) : self.end(number)]

    def place(self, line: int) -> Place:
        return Place(self.name, "line", line)

    def numbered_lines(self) -> Iterable[tuple[int, str]]:
        return enumerate((self.text[start:end] for start, end in self._bounds), start=1)

    def lacks(self, text: str) -> str:
        """The first character that the encoding cannot hold, if any."""
        try:
            text.encode(self.encoding)
        except UnicodeEncodeError as error:
            return text[error.start]
        return ""

    def edited(self, edits: Iterable[Edit]) -> bytes:
        return self.encoded(spliced(self.text, edits))

    def encoded(self, text: str) -> bytes:
        if lacking := self.lacks(text):
            raise InputError(
                f"{self.name} is in {self.encoding}, which cannot hold the {lacking!r} that is "
                "merged into it. Convert it to UTF-8."
            )
        return (self._mark + text).encode(self.encoding)

    def with_line_ends(self, text: str) -> str:
        return re.sub(r"\r\n?|\n" if self.newline == "\r" else r"\r?\n", self.newline, text)

    @cached_property
    def _bounds(self) -> list[tuple[int, int]]:
        ends = [each.span() for each in self._line_end.finditer(self.text)]
        starts = [0, *(end for _, end in ends)]
        return list(zip(starts, [*(start for start, _ in ends), len(self.text)], strict=True))

    def _spelling(self, raw: bytes, encoding: str) -> tuple[str, str]:
        """The byte-order mark and the codec that give the very same bytes back."""
        codecs = [encoding]
        if encoding in ("utf-16", "utf-32"):
            codecs = [f"{encoding}-le", f"{encoding}-be"]
        for codec in codecs:
            body = self.text.encode(codec, "replace")
            mark = raw.removesuffix(body).decode(codec, "replace")
            if raw.endswith(body) and not mark.strip("\ufeff"):
                return mark, codec
        raise InputError(
            f"{self.name} would not be written back in {encoding} with the same bytes. "
            "Save it as UTF-8."
        )


def spliced(text: str, edits: Iterable[Edit]) -> str:
    """Insertions at one place keep their order."""
    parts: list[str] = []
    done = 0
    for start, end, new in sorted(edits, key=lambda edit: edit[:2]):
        assert start >= done, "edits overlap"
        parts += text[done:start], new
        done = end
    return "".join([*parts, text[done:]])


def check_size(name: str, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_BYTES:,} bytes. Split it.")
