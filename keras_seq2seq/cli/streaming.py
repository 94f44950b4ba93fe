"""Feeding a model a file: in parts, with progress, and with errors that name the line."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

from tqdm import tqdm

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.generator import SourceError

Row = TypeVar("Row", bound=Sequence[Any])

_WINDOW_CHARACTERS = 2_000_000


def progress_bar(total: int | None = None, hidden: bool = False) -> tqdm:
    return tqdm(
        total=total, unit="line", unit_scale=True, leave=False, disable=hidden or None, delay=1
    )


def windows(rows: Iterable[Row], size: int) -> Iterator[list[Row]]:
    """Parts of a stream that fit in memory. Each row starts with a text."""
    window, characters = [], 0
    for row in rows:
        window.append(row)
        characters += len(row[0])
        if len(window) >= size or characters >= _WINDOW_CHARACTERS:
            yield window
            window, characters = [], 0
    if window:
        yield window


@contextmanager
def naming_places(places: Sequence[object]) -> Iterator[None]:
    """Makes an error in a source name its file and line."""
    try:
        yield
    except SourceError as error:
        raise InputError(f"{places[error.index]}: {error.cause}") from None
