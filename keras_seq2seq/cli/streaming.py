"""Feeding a model a file: in parts, with progress, and with errors that name the line."""

import json
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, Generic, TypeVar

from tqdm import tqdm

Row = TypeVar("Row", bound=Sequence[Any])

_WINDOW_CHARACTERS = 2_000_000
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}


def progress_bar(total: int | None = None, hidden: bool = False) -> tqdm:
    return tqdm(
        total=total, unit="line", unit_scale=True, leave=False, disable=hidden or None, delay=1
    )


class Window(Generic[Row]):
    """Gathers as much of a stream as fits in memory, and hands it to `answer`."""

    def __init__(self, answer: Callable[[list[Row]], None], size: int) -> None:
        self._answer, self._size = answer, size
        self._rows: list[Row] = []
        self._characters = 0

    def feed(self, rows: Iterable[Row]) -> None:
        """Each row starts with a text."""
        for row in rows:
            self._rows.append(row)
            self._characters += len(row[0])
            if len(self._rows) >= self._size or self._characters >= _WINDOW_CHARACTERS:
                self.flush()
        self.flush()

    def flush(self) -> None:
        rows, self._rows, self._characters = self._rows, [], 0
        if rows:
            self._answer(rows)
            sys.stdout.flush()


def json_line(record: Mapping[str, object]) -> str:
    """JSON allows three kinds of line break in a string, and many readers end a line there."""
    return json.dumps(record, ensure_ascii=False).translate(_LINE_BREAKS)
