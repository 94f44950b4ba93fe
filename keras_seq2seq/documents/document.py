"""What the reader of each format is told, and what it gives back."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from keras_seq2seq.corpus.places import Place
from keras_seq2seq.corpus.reading import Reading
from keras_seq2seq.documents.original import Edit, Original
from keras_seq2seq.errors import InputError


@dataclass(frozen=True)
class Job:
    reading: Reading
    out: Path
    overwrite: bool = False
    asked_language: str = ""  # by --target-language
    likely_language: str = ""  # by the name of `out`, or by the model
    source_language: str = ""  # by --source-language, or by the model

    def language(self, declared: str = "") -> str:
        """The target language, given the one that the file declares. It is "" if none is known."""
        return self.asked_language or declared or self.likely_language


class Entry(NamedTuple):
    """A row, message or cue that needs a translation. It gets all of its edits, or none."""

    place: Place
    sources: Sequence[str]
    edits: Callable[[Sequence[str]], Iterable[Edit]]  # given a translation for each source


@dataclass
class Document:
    write: Callable[[list[Edit]], bytes]
    entries: list[Entry] = field(default_factory=list)
    edits: list[Edit] = field(default_factory=list)  # of a header and the like
    kept: int = 0  # entries that have a translation already
    failures: list[tuple[Place, str]] = field(default_factory=list)
    languages: tuple[str, str] = ("", "")  # the source and the target, as the file declares them
    spoken: bool = False  # subtitles, whose lines break anywhere in a sentence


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
