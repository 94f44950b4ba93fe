"""What the reader of each format is told, and what it gives back."""

import re
import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple, Self

from keras_seq2seq.corpus.files import DataFile
from keras_seq2seq.corpus.reading import Place, Reading
from keras_seq2seq.documents.original import Original, Snapshot
from keras_seq2seq.documents.record import digest
from keras_seq2seq.errors import InputError, Notice


@dataclass(frozen=True)
class Job:
    reading: Reading
    out: Path
    overwrite: bool = False
    in_place: bool = False
    copies_numbers: bool = False  # a model that translates has nothing to do in a cell of 1.5
    asked_language: str = ""  # by --target-language
    likely_language: str = ""  # by the name of `out`, or by the model
    source_language: str = ""  # by --source-language, or by the model

    def language(self, declared: str = "") -> str:
        """The target language, given the one that the file declares. It is "" if none is known."""
        return self.asked_language or declared or self.likely_language

    def check_keeps_sources(self, name: str) -> None:
        """For a file in which a translation takes the place of its source."""
        if self.in_place and not self.overwrite:
            raise InputError(
                f"{name} would lose its sources. Choose another --out, or add --overwrite."
            )


@dataclass(eq=False, slots=True)
class Entry:
    """A row, message, cue or line. It gets all the translations that it lacks, or none."""

    place: Place
    node: Any  # the format's own handle
    source: str  # as the file has it
    sources: Sequence[str] = ()  # what a model is given, for each of `targets`
    targets: Sequence[str] = ("",)
    state: str = ""  # of its review
    key: str = ""  # that it keeps in every version of the file
    label: str = ""  # that it mostly keeps, such as an id or a timing
    notes: dict[str, str] = field(default_factory=dict)  # whatever else a person may edit in it
    fault: str = ""  # why it cannot be translated


class Work(NamedTuple):
    """What an entry takes over from its like in the earlier output."""

    like: Entry
    has_targets: bool
    notes: Mapping[str, str]
    is_stale: bool  # a person's translation, of another source

    def is_lost(self, before: Entry, after: Entry) -> bool:
        """Given the entry as it was before the merge, and as it is after it."""
        is_missing = not any(after.targets) or after.targets == before.targets != self.like.targets
        return (self.has_targets and is_missing) or not self.notes.items() <= after.notes.items()


class Merge(NamedTuple):
    work: Mapping[Entry, Work]
    orphans: Sequence[Entry]  # of the earlier output: they hold a person's text, and have no like
    placed: set[Entry]  # the format adds the orphans for which it finds a place
    deleted: set[Entry]  # a person took their translation out, and their source has not changed
    own_words: set[str]

    def chosen(self, own: str, earlier: str) -> str:
        """Of a text outside the entries: the earlier one, if it has a person's words."""
        return earlier if words_in(earlier.encode()) - self.own_words else own


class Document(ABC):
    """A file of sources. Its reader also reads the earlier output, whose work is merged into it."""

    bilingual = True  # else a translation takes the place of its source
    spoken = False  # subtitles, whose lines break anywhere in a sentence
    languages = ("", "")  # the source and the target, as the file declares them
    part = column = ""  # of a table, which may have several with sources and with translations
    is_text = True
    entries: list[Entry]

    def __init__(self, file: DataFile, job: Job) -> None:
        self.job = job

    @abstractmethod
    def fill(self, entry: Entry, outputs: Mapping[int, str | None]) -> None:
        """Sets those of its targets, or raises `Untranslatable`. None takes a target away."""

    @abstractmethod
    def content(self) -> bytes: ...

    @abstractmethod
    def merged(self, earlier: Self, merge: Merge) -> Self:
        """It starts with the same entries, in their order."""

    def output(self, file: DataFile) -> Self:
        """Reads a translation of this file."""
        return type(self)(file, self.job)

    def read_back(self, content: bytes) -> Self:
        with hushed():
            return self.output(Snapshot(self.job.out, content))


def words_in(text: bytes) -> set[str]:
    """Their digests. It needs no format and no encoding."""
    return set(map(digest, set(re.findall(rb"[\w\x80-\xff]+", text.replace(b"\0", b"")))))


def hushed() -> AbstractContextManager[object]:
    """For reading what says again all that the file of sources has said."""
    return warnings.catch_warnings(action="ignore", category=Notice)


class Untranslatable(InputError):
    """It costs only one entry its translation."""


def encodable(text: str, original: Original) -> str:
    """For a format without escapes for characters."""
    if lacking := original.lacks(text):
        raise Untranslatable(
            f"Its translation has {lacking!r}, which {original.encoding} cannot hold. "
            "Convert the file to UTF-8."
        )
    return text
