"""From what a user names (files, folders, data in memory) to the parts of a corpus."""

import importlib
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from keras_seq2seq.audio import is_audio_name
from keras_seq2seq.corpus.clips import (
    ClipRows,
    clip_rows,
    clips_by_id,
    speech_files,
    text_beside,
    with_clips,
)
from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.formats import FORMATS, format_of
from keras_seq2seq.corpus.formats.delimited import looks_like_table
from keras_seq2seq.corpus.formats.jsonl import matched_rows
from keras_seq2seq.corpus.formats.records import record_rows
from keras_seq2seq.corpus.formats.text import aligned_rows
from keras_seq2seq.corpus.in_memory import plain_rows
from keras_seq2seq.corpus.partners import (
    CATALOGUE_SUFFIXES,
    aligned_groups,
    catalogue_groups,
    other_locales,
)
from keras_seq2seq.corpus.reading import BLANK_ROW, Place, Reading, Rows, Skipped, TranslatedRows
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.languages import base_language

Numbered = tuple[Any, str, int]  # a pair, and the number of its row

IN_MEMORY = "The pairs"
_HIDDEN = (".", "~$", "__MACOSX")  # "~$" marks a workbook that Excel has open
_NOT_DATA_STEMS = {"readme", "license", "licence", "copying", "notice", "dataset_info", "thumbs"}
_NOT_DATA_SUFFIXES = {
    *(".md", ".rst", ".pdf", ".doc", ".docx", ".html", ".png", ".jpg", ".jpeg", ".zip", ".tar"),
    *(".py", ".ipynb", ".yaml", ".yml", ".toml", ".ini", ".log", ".bak", ".dtd", ".mo", ".keras"),
}


@dataclass(frozen=True)
class Part:
    """A file, a group of partners, or data in memory. The first pass sets `count` and `kept`."""

    name: str
    unit: str
    rows: Rows
    files: Sequence[DataFile] = ()
    count: int = 0
    kept: list[Numbered] | None = None  # its pairs, unless the corpus is too large

    @property
    def is_speech(self) -> bool:
        return isinstance(self.rows, ClipRows)

    def place(self, number: int) -> Place:
        return Place(self.name, self.unit, number)

    def check_unchanged(self) -> None:
        for file in self.files:
            file.check_unchanged()

    def read(self, skipped: Skipped) -> Iterator[Numbered]:
        for number, cells in self.rows():
            if isinstance(cells, str):
                cause = cells
            elif not str(cells[0]).strip():
                cause = "an empty source"
            elif len(cells) == 2 and cells[1].strip():
                yield cells[0], cells[1], number
                continue
            elif targets := [cell for cell in cells[1:] if cell.strip()]:
                yield from ((cells[0], target, number) for target in targets)
                continue
            else:
                cause = "an empty target"
            if cause != BLANK_ROW:
                skipped.add(cause, self.place(number))
        self.check_unchanged()

    def __iter__(self) -> Iterator[Numbered]:
        self.check_unchanged()
        return self._read_again() if self.kept is None else iter(self.kept)

    def _read_again(self) -> Iterator[Numbered]:
        count = 0
        for pair in self.read(Skipped()):
            count += 1
            yield pair
        if count != self.count:
            raise InputError(f"{self.name} gave {self.count:,} pairs first, and now {count:,}.")


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def find_parts(data: Sequence[Any], reading: Reading, split: Sequence[str]) -> list[Part]:
    """Keeps the order in which things were named. A folder's files go by name."""
    named: list[Part | DataFile] = []
    in_folders: set[DataFile] = set()
    clips = [Path(each) for each in data if is_path(each) and is_audio_name(each)]
    clips = clips if any(map(_is_clip, clips)) else []
    taken = {*clips, *map(text_beside, clips)}
    for number, each in enumerate(data, start=1):
        if not is_path(each):
            name = IN_MEMORY if len(data) == 1 else f"{IN_MEMORY} in argument {number}"
            named.append(_memory_part(name, each, reading))
        elif Path(each).is_dir():
            paths = _folder_files(Path(each), split)
            if any(map(_is_clip, paths)):
                named.append(Part(str(each), "clip", clip_rows(paths, reading)))
                continue
            files = list(map(DataFile, paths))
            named += files
            in_folders.update(files)
        elif clips and Path(each) == clips[0]:
            named.append(Part("The clips", "clip", clip_rows(clips, reading)))
        elif Path(each) not in taken:
            named.append(DataFile(each))

    found = [  # a file that stays bare is plain text, which needs its partners
        each if isinstance(each, Part) else _part_or_text(each, reading)
        for each in _with_catalogues_settled(named, in_folders, reading)
    ]
    plain = [each for each in found if isinstance(each, DataFile)]
    if len(found) == 1 and plain:  # alone, it can only be a table
        return [file_part(reading.format or "tsv", plain[0], reading)]
    others = [each.name for each in found if isinstance(each, Part)]
    groups = aligned_groups(plain, in_folders, others, reading)
    joined = {each[0]: _joined_part(each, "line", aligned_rows(each, reading)) for each in groups}
    parts = (each if isinstance(each, Part) else joined.get(each) for each in found)
    return list(filter(None, parts))


def check_one_direction(parts: Sequence[Part], reading: Reading) -> None:
    """A project's folder of catalogues holds every language. Call this after a pass."""
    kinds = {part.is_speech: part.name for part in parts if part.count}
    if len(kinds) > 1:
        raise InputError(
            f"The sources are audio files in {kinds[True]}, but texts in {kinds[False]}."
        )
    for side, flag, chosen in ((0, "--source", reading.source), (1, "--target", reading.targets)):
        files = {
            base_language(direction[side]): part.name
            for part in parts
            if isinstance(part.rows, TranslatedRows)
            for direction in sorted(part.rows.directions)
            if direction[side]
        }
        if len(files) > 1 and not chosen:
            found = ", ".join(f"{language} in {name}" for language, name in files.items())
            raise InputError(f"The {flag[2:]} languages differ: {found:.400}. Pick with {flag}.")


def file_part(format: str, file: DataFile, reading: Reading) -> Part:
    reader = importlib.import_module(f"keras_seq2seq.corpus.formats.{FORMATS[format].reader}")
    reading = replace(reading, clips=clips_by_id(file))
    rows = reader.rows(file, reading)
    if not (isinstance(rows, TranslatedRows) or reading.sources_only):
        rows = with_clips(rows, file, reading)
    return Part(file.name, FORMATS[format].unit, rows, [file])


def _is_clip(path: Path) -> bool:
    """As against text in a file such as train.amr."""
    if not is_audio_name(path) or not path.is_file():
        return False
    with path.open("rb") as file:
        return b"\0" in file.read(4096)


def _memory_part(name: str, data: Any, reading: Reading) -> Part:
    if isinstance(data, ClipRows):
        return Part(name, "pair", data)
    if isinstance(data, Iterator) and not hasattr(data, "as_numpy_iterator"):
        data = list(data)  # it can be read only once
    rows = record_rows(name, lambda: enumerate(plain_rows(data), start=1), reading)
    return Part(name, "pair", with_clips(rows, None, reading))


def _part_or_text(file: DataFile, reading: Reading) -> Part | DataFile:
    format = format_of(file, reading)
    unsure = format is None or (format == "tsv" and reading.format is None)
    if format == "text" or (unsure and not looks_like_table(file, reading)):
        return file
    return file_part(format or "tsv", file, reading)


def _joined_part(files: Sequence[DataFile], unit: str, rows: Rows) -> Part:
    return Part(" and ".join(file.name for file in files), unit, rows, files)


def _with_catalogues_settled(
    named: Sequence[Part | DataFile], in_folders: Collection[DataFile], reading: Reading
) -> list[Part | DataFile]:
    """Joins JSON catalogues, and leaves out the catalogues of languages that were not asked for."""
    files = [each for each in named if isinstance(each, DataFile)]
    keyed = [file for file in files if not reading.format and file.suffix in CATALOGUE_SUFFIXES]
    groups, unneeded = catalogue_groups(keyed, in_folders, reading)
    unneeded += other_locales(files, reading)
    if unneeded:
        notify(
            f"Passed over {len(unneeded):,} of the catalogues, as in other languages or without a "
            f"partner: {', '.join(file.name for file in unneeded):.200}."
        )
    joined = {x[0]: _joined_part(x, "message", matched_rows(x, reading)) for x in groups}
    gone = set(unneeded).union(*(group[1:] for group in groups))
    return [
        each if isinstance(each, Part) else joined.get(each, each)
        for each in named
        if isinstance(each, Part) or each not in gone
    ]


def _folder_files(folder: Path, split: Sequence[str]) -> list[Path]:
    files, others = [], []
    marks = ("run.json", "tokenized-*/index.npz")  # of a training run, as after --out data/run
    runs = {
        each.parents[depth]
        for depth, mark in enumerate(marks)
        for each in folder.rglob("*/" + mark)
    }
    for path in sorted(folder.rglob("*")):
        if runs.intersection(path.parents):
            continue
        inside = path.relative_to(folder)
        if any(name.startswith(_HIDDEN) for name in inside.parts) or path.is_dir():
            continue
        is_other = path.stem.lower() in _NOT_DATA_STEMS or path.suffix.lower() in _NOT_DATA_SUFFIXES
        if is_other or path.name.endswith("~"):  # a backup
            others.append(str(inside))
        else:
            files.append(path)
    if not files:
        raise InputError(f"The folder {folder} holds no data files.")
    if others:
        notify(f"{folder}: passed over these files, as not data: {', '.join(others):.200}.")
    return speech_files(folder, files, split) if any(map(_is_clip, files)) else files
