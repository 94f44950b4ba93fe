"""What `translate` wrote into a file, and from which sources. It lies beside that file.

It is JSON Lines: a header, and a row of digests for each entry. A job appends each output as it is
found, and drops those when it ends, so only one that was stopped leaves any.
"""

import base64
import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from keras_seq2seq.atomic import atomic_path
from keras_seq2seq.errors import InputError, check_format_version

FORMAT_VERSION = 1
PERSON, COPY = "", "file"  # as authors; a copy is a translation that came with the sources


def digest(*parts: str | bytes) -> str:
    """Eight characters. Empty parts at the end make no difference."""
    data = b"\0".join(
        x if isinstance(x, bytes) else x.encode(errors="surrogatepass") for x in parts
    )
    return base64.b64encode(hashlib.blake2b(data.rstrip(b"\0"), digest_size=6).digest()).decode()


class Header(NamedTuple):
    format: str = ""
    out: str = ""  # that of the output, as long as nobody else has had a hand in it
    words: str = ""  # those in the output that it wrote itself
    retired: Mapping[str, str] = {}  # its latest outputs whose source is gone, and that source
    files: Mapping[str, str] = {}  # the digest of the file of sources, by part

    def wrote(self, content: bytes) -> bool:
        return self.out == digest(content)


class Origin(NamedTuple):
    """Of a translation."""

    source: str  # for which it was written
    text: str
    author: str  # PERSON, COPY, or the model with its options

    @property
    def is_ours(self) -> bool:
        return self.author not in (PERSON, COPY)

    @property
    def is_a_persons(self) -> bool:
        return self.author == PERSON and bool(self.text)


class Row(NamedTuple):
    key: str
    label: str
    source: str
    copied: Sequence[str]  # the notes and targets that came with the sources
    origins: dict[str, Origin]  # by column
    part: str = ""  # a table's sheet and column of sources


class Record:
    def __init__(self, out: Path) -> None:
        out = out.resolve() if out.is_symlink() else out
        self.path = out.with_name(f".{out.name}.translated")
        self.header = Header()
        self.rows: list[Row] = []
        self.outputs: dict[str, str] = {}  # by the digest of their author and source
        if self.path.exists():
            self._read()

    def append(self, outputs: Mapping[str, str]) -> None:
        if not self.path.exists():
            self.save(self.header, [])
        with self.path.open("a", encoding="ascii") as file:
            file.write(f"\n{json.dumps(outputs)}")  # a kill may have cut the last line short
        self.outputs |= outputs

    def save(self, header: Header, rows: Sequence[Row]) -> None:
        lines = [{"format_version": FORMAT_VERSION} | header._asdict(), *rows]
        text = "".join(json.dumps(each, separators=(",", ":")) + "\n" for each in lines)
        with atomic_path(self.path) as draft:
            draft.write_text(text, encoding="ascii")

    def _read(self) -> None:
        number = 1
        try:
            first, *lines = self.path.read_bytes().splitlines()
            header = json.loads(first)
            check_format_version(str(self.path), header.pop("format_version"), FORMAT_VERSION)
            self.header = Header(**header)
            for number, line in enumerate(lines, start=2):  # noqa: B007
                if line.startswith(b"{"):
                    with suppress(ValueError):
                        self.outputs |= json.loads(line)
                elif line.strip():
                    row = Row(*json.loads(line))
                    origins = {name: Origin(*each) for name, each in row.origins.items()}
                    self.rows.append(row._replace(origins=origins))
        except InputError:
            raise
        except (ValueError, TypeError, LookupError, AttributeError):
            raise InputError(
                f"{self.path}, line {number} is damaged. Restore or delete it. Without it, every "
                "translation that is there counts as a person's."
            ) from None
