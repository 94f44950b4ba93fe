"""Outputs that stand for a model, in a file or a list, and which belongs to which source."""

from collections.abc import Collection, Mapping, Sequence, Set
from pathlib import Path
from typing import Any
from unicodedata import is_normalized

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import format_of
from keras_seq2seq.corpus.formats.po import OBSOLETE
from keras_seq2seq.corpus.pairs import Corpus, Place, Skipped
from keras_seq2seq.corpus.parts import file_part, is_path
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.runtime.generator import Generating
from keras_seq2seq.runtime.hub import is_on_hub, may_name_checkpoint
from keras_seq2seq.runtime.loading import is_model
from keras_seq2seq.runtime.metadata import is_litert

_ONNX_START = b"\x08"  # the tag of its first field. No text starts with a backspace.

_Line = tuple[str, Place]
_Layout = Sequence[str | None]  # each line's source, or None for a row that gives no pair


def holds_outputs(given: Any) -> bool:
    """As against a model."""
    if not is_path(given):
        if isinstance(given, Generating):
            return False
        is_list = isinstance(given, Collection) and not isinstance(given, Mapping | Set)
        if is_list and all(isinstance(each, str) for each in given):
            return True
        raise InputError(f"Expected a model, a path or a list of outputs; got {given!r:.80}.")
    path = Path(given)
    if not (is_on_hub(given) or may_name_checkpoint(given) or path.exists() or "://" in str(given)):
        raise InputError(f"There is no model at {path}, nor a file of outputs.")
    if path.is_file() and not (is_model(path) or is_litert(path)):
        with path.open("rb") as file:
            return file.read(1) != _ONNX_START
    return path.is_fifo()


def read_outputs(given: Any, name: str, pairs: Corpus) -> list[str]:
    """One output for each distinct source of `pairs`, in their order."""
    numbered = _read(name) if is_path(given) else enumerate(given, start=1)
    lines = [(text, Place(name, "line", number)) for number, text in numbered]
    outputs: dict[str, str] = {}
    odd = Skipped()
    composed = all(is_normalized("NFC", reference) for _, reference in pairs)
    for source, (text, place) in zip(_layout(name, lines, pairs), lines, strict=False):
        if source is None:
            continue
        if source not in outputs and not text.strip():
            odd.add("an empty output", place)
        if composed and not is_normalized("NFC", text):
            odd.add("characters that are not in NFC as the references are, so cannot match", place)
        if outputs.setdefault(source, text) != text:
            odd.add("another output for a repeated source, of which only the first counts", place)
    for tally in odd.tallies:
        notify(f"{name}: {tally}.")
    return list(outputs.values())


def _read(path: str) -> list[tuple[int, str]]:
    file = DataFile(path)
    format = format_of(file, Reading()) or "text"
    if format not in ("text", "jsonl"):
        raise InputError(
            f"{path} stands where a model should, but is a {format} file. Outputs go in a .txt "
            "file, one on each line, or in a .jsonl file as `generate --jsonl` writes it."
        )
    reading = Reading(source="text" if format == "jsonl" else None, sources_only=True)
    try:
        rows = list(file_part(format, file, reading).rows())
    except InputError as error:
        raise InputError(
            f"{error} Flags for reading apply to DATA alone. A file of outputs is in UTF-8, with "
            "one on each line, or under the key 'text' in JSON Lines."
        ) from None
    for number, cells in rows:
        if isinstance(cells, str):
            raise InputError(f"{path}, line {number}: there is no output in a row with {cells}.")
    return [(number, cells[0]) for number, cells in rows]


def _layout(name: str, lines: Sequence[_Line], pairs: Corpus) -> _Layout:
    """`generate` writes a line for every row. Other tools may leave out the skipped or repeated."""
    rows = [x[0] if _gives_pair(x) else None for x, _ in pairs.rows() if x != OBSOLETE]
    with_pairs = [source for source in rows if source is not None]
    layouts: dict[str, _Layout] = {
        "rows": rows,
        "rows with a pair": with_pairs,
        "distinct sources": list(dict.fromkeys(with_pairs)),
    }
    for unit, layout in layouts.items():
        unanswered, spare = layout[len(lines) :], lines[len(layout) :]
        if not any(unanswered) and not any(text.strip() for text, _ in spare):
            if layout is not rows:
                notify(
                    f"{name} has fewer lines than the data has rows ({len(rows):,}), so they are "
                    f"taken as the outputs for its {len(layout):,} {unit}."
                )
            return layout
    counts = {len(layout): unit for unit, layout in reversed(layouts.items())}
    needed = ", or ".join(f"{count:,} {counts[count]}" for count in reversed(counts))
    raise InputError(
        f"{name} has {len(lines):,} lines, but needs one for each of the data's {needed}."
    )


def _gives_pair(cells: Sequence[str] | str) -> bool:
    return not isinstance(cells, str) and bool(cells[0].strip()) and any(map(str.strip, cells[1:]))
