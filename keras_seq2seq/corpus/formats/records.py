"""Pairs from rows with named fields, as in JSON, Parquet, frames and datasets."""

import bisect
import datetime
import numbers
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

from keras_seq2seq.corpus import columns
from keras_seq2seq.corpus.clips import FileName, clip_and_transcript
from keras_seq2seq.corpus.reading import BLANK_ROW, Reading, Row, Rows, first_rows
from keras_seq2seq.errors import InputError, first_few, notify

Records = Callable[[], Iterator[tuple[int, Any]]]
_SAMPLE = 100
_FIELD_OVERHEAD = 100  # bytes


class Unreadable(str):
    """Stands for a record that could not be parsed, and says why."""


BLANK = Unreadable(BLANK_ROW)


def record_rows(name: str, records: Records, reading: Reading, ordered: bool = True) -> Rows:
    """`ordered` says whether the order of a record's fields is meant, which in JSON it is not."""
    previews = _previews(name, records, reading)
    sample = first_rows(previews, _SAMPLE, lambda keys: sum(len(x) + _FIELD_OVERHEAD for x in keys))
    keys = _leaves(list(dict.fromkeys(key for fields in sample for key in fields)))
    cells = [[fields.get(key, "") for key in keys[:_SAMPLE]] for fields in sample]
    of_clips = None if "1" in keys else clip_and_transcript(name, keys, cells, reading)
    chosen = chosen_keys(name, keys, reading, of_clips) if keys else []
    if keys[:3] == ["1", "2", "3"]:
        rows = [list(fields.values()) for fields in sample]
        columns.check_not_numbers(name, rows, [keys.index(key) for key in chosen], reading)
    by_order = len(keys) == 2 and not (reading.columns or _named(keys, reading) or "1" in keys)
    if by_order and not (ordered or of_clips):
        notify(f"{name}: took {chosen[0]!r} as the source, since it comes first. See --source.")

    def read() -> Iterator[Row]:
        for number, record in records():
            if record is BLANK and reading.sources_only:
                yield number, [""]
            elif isinstance(record, Unreadable):
                yield number, str(record)
            elif (fields := _fields(record, reading)) is None or not chosen:
                yield number, "no fields"
            else:
                yield number, texts_of([fields.get(key) for key in chosen])

    return read


def chosen_keys(
    name: str, keys: Sequence[str], reading: Reading, usual: Sequence[int] | None = None
) -> list[str]:
    chosen = columns.chosen_columns(name, keys, reading, usual or _usual(keys, reading))
    if max(chosen) >= len(keys):
        raise InputError(f"{name} has no column {max(chosen) + 1}, only {first_few(keys, 30)}.")
    return [keys[i] for i in chosen]


def texts_of(values: Sequence[Any]) -> list[str] | str:
    """The values as text, or the cause for skipping their row."""
    texts = []
    for value in values:
        try:
            text = value if type(value) is str else _text(value)
            if not text.isascii():
                text.encode()
        except UnicodeError:
            return "text that is not valid Unicode"
        except TypeError:
            return f"a value of type {type(value).__name__} in place of text"
        texts.append(text)
    return texts


def _previews(name: str, records: Records, reading: Reading) -> Iterator[dict[str, str]]:
    """The fields of the first records, each with no more than the ends of its text."""
    found, other = False, None
    for record in islice((each for _, each in records() if each is not BLANK), _SAMPLE):
        if isinstance(record, Unreadable):
            continue
        if (fields := _fields(record, reading)) is None:
            other = other or f"{record!r:.80}"
            continue
        found = True
        yield {key: _preview(value) for key, value in fields.items()}
    if other and not found:
        raise InputError(
            f"{name}: a row must be a (source, target) pair or have named fields; got {other}."
        )


def _preview(value: Any) -> str:
    text = str(value) if isinstance(value, str | numbers.Number | os.PathLike) else ""
    return text if len(text) <= 50 else text[:40] + text[-10:]  # a file's suffix counts


def _leaves(keys: Sequence[str]) -> list[str]:
    """A null where other rows nest their fields is no column of its own."""
    ordered = sorted(keys)

    def is_parent(key: str) -> bool:
        child = bisect.bisect_left(ordered, f"{key}.")
        return child < len(ordered) and ordered[child].startswith(f"{key}.")

    return [key for key in keys if not is_parent(key)]


def _named(keys: Sequence[str], reading: Reading) -> Sequence[int] | None:
    sources = [i for i, key in enumerate(keys) if key.casefold() in dict(columns.USUAL_NAMES)]
    only = sources if reading.sources_only and len(sources) == 1 else None
    return columns.usual_keys(keys) or only


def _usual(keys: Sequence[str], reading: Reading) -> Sequence[int] | None:
    if found := _named(keys, reading):
        return found
    if reading.sources_only and len(keys) == 1:
        return [0]
    if columns.are_two_columns(keys) or keys[:2] == ["1", "2"]:
        return 0, 1
    languages = [i for i, key in enumerate(keys) if key.startswith("translation.")]
    named = any(isinstance(column, str) for column in reading.columns)
    return languages if named and len(languages) == 2 else None


def _fields(record: Any, reading: Reading) -> dict[str, Any] | None:
    if isinstance(record, dict | Mapping):
        return columns.flattened(record)
    if isinstance(record, tuple | list) or getattr(record, "ndim", None) == 1:
        names = getattr(record, "_fields", None) or map(str, range(1, len(record) + 1))
        return dict(zip(names, record, strict=True))
    return {"1": record} if reading.sources_only and isinstance(record, str) else None


def _text(value: Any) -> str:
    if isinstance(value, str):
        return str(value)
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, os.PathLike):
        return FileName(os.fspath(value))
    if value is None or type(value).__name__ in ("NAType", "NaTType"):  # pandas' missing values
        return ""
    if isinstance(value, numbers.Number | datetime.date):
        return str(value) if value == value else ""  # NaN is missing too
    raise TypeError
