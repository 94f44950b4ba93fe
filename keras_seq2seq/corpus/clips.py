"""Pairs whose sources are audio files: tables that name them, and clips with a text file each."""

import os
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from keras_seq2seq.audio import is_audio_name, with_rate
from keras_seq2seq.corpus.columns import language_columns, plain_name, unclear_columns, usual_keys
from keras_seq2seq.corpus.files import DataFile, TextFile
from keras_seq2seq.corpus.in_memory import checked_pairs
from keras_seq2seq.corpus.reading import Reading, Row, Rows, first_rows
from keras_seq2seq.errors import InputError, first_few, notify

_SAMPLE = 100  # rows
_TRANSCRIPTS = ("text", "sentence", "transcript", "transcription", "target", "normalized")
_OFFSETS = ("offset", "start", "start_time")
_BESIDE = (".", "clips", "wavs", "audio")  # where a table's clips lie
# The names of the part of a data set that a folder stands for, the likeliest first.
TRAINING, TEST = ("train", "validated"), ("test", "dev", "valid", "validation")


class FileName(str):
    """The text of a `Path` that was given in memory."""


@dataclass(frozen=True)
class ClipRows:
    """`Rows` whose sources are the paths of recordings."""

    read: Rows

    def __call__(self) -> Iterator[Row]:
        return self.read()


@dataclass(frozen=True, eq=False)
class Samples:
    """A test set's recording that is in memory. Unlike an array, it can be a key."""

    recording: Any
    name: str

    def __str__(self) -> str:
        return self.name


def sample_rows(pairs: Sequence[Any]) -> ClipRows | None:
    """Theirs, if some are (samples, transcript)."""
    sources = (each[0] for each in pairs if isinstance(each, tuple | list) and each)
    if not any(getattr(each, "ndim", 0) or with_rate(each) for each in sources):
        return None
    rows: list[Row] = []
    for number, (source, target) in enumerate(checked_pairs(pairs), start=1):
        if not isinstance(target, str):
            raise InputError(f"Pair {number} needs a text as its target; got {target!r:.80}.")
        cells: list[Any] = [Samples(source, f"pairs[{number - 1}]"), target]
        rows.append((number, cells))
    return ClipRows(partial(iter, rows))


def clips_by_id(table: DataFile) -> dict[str, Path]:
    """In LJSpeech's layout, a table names the files in `wavs` without their suffix."""
    files = sorted((Path(table.name).parent / "wavs").glob("*"))
    return {each.stem: each for each in files if is_audio_name(each)}


def names_clip(cell: str, reading: Reading) -> bool:
    if reading.sources_only or reading.notes:
        return False
    return isinstance(cell, FileName) or is_audio_name(cell.strip()) or cell in reading.clips


def clip_column(rows: Sequence[Sequence[str]], reading: Reading) -> int | None:
    """The first in which most rows name a clip. The top one may be a header."""
    rows = rows[:_SAMPLE]
    for column in range(max(map(len, rows), default=0)):
        count = sum(len(row) > column and names_clip(row[column], reading) for row in rows)
        if count and 2 * count >= len(rows):
            return column
    return None


def clip_and_transcript(
    name: str, names: Sequence[str], rows: Sequence[Sequence[str]], reading: Reading
) -> tuple[int, int] | None:
    """Their columns, under a header. None for a table of texts, which may list clips too."""
    clip = clip_column(rows, reading)
    if clip is None or len(names) <= clip:
        return None
    if reading.source is None and clip not in (
        usual_keys(names) or language_columns(names) or [clip]
    ):
        return None
    if reading.source not in (None, clip + 1) and not _is_named(reading.source, names[clip]):
        return None
    plain = [plain_name(each) for each in names]
    for offset in (i for i, each in enumerate(plain) if each in _OFFSETS):
        if any("".join(row[offset : offset + 1]).strip("0.: ") for row in rows):
            raise InputError(
                f"{name} has parts of recordings, by its column {names[offset]!r}. A row must "
                "name a whole file, so cut the recordings into clips."
            )
    others = [i for i, each in enumerate(plain) if each and i != clip]
    named = [i for each in _TRANSCRIPTS for i in others if plain[i] == each]
    if not named and len(others) != 1 and not (others and reading.targets):
        raise unclear_columns(name, names, reading)
    return clip, (named or others)[0]


def _is_named(column: int | str | None, name: str) -> bool:
    return str(column).strip().casefold() == name.strip().casefold()


def with_clips(rows: Rows, table: DataFile | None, reading: Reading) -> Rows:
    """Turns the sources into paths, if they name clips. Without a `table`, they are in memory."""
    read = (cells[:1] for _, cells in rows() if not isinstance(cells, str) and cells[0].strip())
    sample = first_rows(read, _SAMPLE, lambda cells: len(cells[0]))
    if clip_column(sample, reading) is None:
        return rows

    def path_in(folder: Path, cell: str) -> Path:
        path = reading.clips.get(cell) or folder / cell.strip()
        return folder / cell.strip().replace("\\", "/") if not _exists(path) else path

    def count_in(folder: Path) -> int:
        return sum(_exists(path_in(folder, cells[0])) for cells in sample)

    beside = [Path(table.name).parent / each for each in _BESIDE] if table else []
    folder = max([*beside, Path()], key=count_in)
    if not (table or count_in(folder) or isinstance(sample[0][0], FileName)):
        return rows
    return ClipRows(partial(_found, rows, partial(path_in, folder)))


def _exists(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113, since a Path raises for a cell that is too long


def _found(rows: Rows, path_of: Callable[[str], Path]) -> Iterator[Row]:
    missing = ""
    for number, cells in rows():
        if isinstance(cells, str) or not cells[0].strip():
            yield number, cells
        elif _exists(path := path_of(cells[0])):
            yield number, [path, *cells[1:]]
        else:
            missing = missing or f"no audio file, such as {str(path)!r:.200}"
            yield number, missing


def text_beside(clip: Path) -> Path | None:
    """Such as a.txt or a.wav.txt, for a.wav."""
    names = (f"{clip.stem}.txt", f"{clip.name}.txt", f"{clip.stem}.TXT", f"{clip.stem}.lab")
    return next(filter(_exists, map(clip.with_name, names)), None)


def clip_rows(clips: Sequence[Path], reading: Reading) -> ClipRows:
    def read() -> Iterator[Row]:
        missing = ""
        for number, clip in enumerate(clips, start=1):
            if not _exists(clip):
                raise InputError(f"There is no audio file at {clip}.")
            if text := text_beside(clip):
                lines = map(str.strip, TextFile(DataFile(text), reading.encoding).lines())
                cells: list[Any] = [clip, " ".join(filter(None, lines))]
                yield number, cells
            else:
                missing = missing or f"no transcript, such as {clip.with_suffix('.txt')}"
                yield number, missing

    return ClipRows(read)


def speech_files(folder: Path, files: Collection[Path], split: Sequence[str]) -> list[Path]:
    """Of a folder with recordings: its clips if they have text files, or else its tables.

    A speech data set keeps its test data beside the rest, so only one `split` is read.
    """
    clips = [each for each in files if is_audio_name(each)]
    texts = set(map(text_beside, clips)) - {None}
    others = [each for each in files if not is_audio_name(each) and each not in texts]
    found = clips if texts else others
    if not found:
        raise InputError(
            f"The folder {folder} has recordings, but neither a table of their transcripts nor a "
            ".txt file for each."
        )

    def words(path: Path) -> list[str]:
        inside = (path.parent if texts else path).relative_to(folder)
        return re.findall("[a-z]+", str(inside).lower())

    splits = ([each for each in found if name in words(each)] for name in split)
    chosen = next(filter(None, splits), found)
    kept = set(chosen)
    left = [each.parent if texts else each for each in found if each not in kept]
    if left := sorted({*left, *(others if texts else ())}):
        notify(
            f"{folder}: read {'the clips with text files' if texts else first_few(chosen)}, and "
            f"passed over {first_few([each.relative_to(folder) for each in left])}. Name a file "
            "or a folder to read that."
        )
    return chosen
