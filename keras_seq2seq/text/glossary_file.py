"""Reading a glossary: a source term, a tab and a target term on each line."""

import codecs
from pathlib import Path

from keras_seq2seq.atomic import PathLike
from keras_seq2seq.errors import InputError

_HEADERS = (["source", "target"], ["src", "tgt"])


def read_glossary(path: PathLike) -> list[tuple[str, str, str]]:
    """Returns each pair of terms with its place. Further columns are for notes."""
    raw = Path(path).read_bytes()
    wide = raw.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        lines = raw.decode("utf-16" if wide else "utf-8-sig").replace("\r\n", "\n").split("\n")
    except UnicodeDecodeError as error:
        number = raw[: error.start].count(b"\n") + 1
        raise InputError(f"{path}, line {number}: not UTF-8. Save the file as UTF-8.") from None
    entries: list[tuple[str, str, str]] = []
    for number, line in enumerate(lines, start=1):
        cells = [cell.strip() for cell in line.split("\t")[:2]]
        if not line.strip() or not entries and [cell.lower() for cell in cells] in _HEADERS:
            continue
        if len(cells) < 2 or not all(cells) or "\r" in line:
            raise InputError(
                f"{path}, line {number}: expected a source term, a tab and a target term; got "
                f"{line!r:.80}."
            )
        entries.append((cells[0], cells[1], f"{path}, line {number}"))
    return entries
