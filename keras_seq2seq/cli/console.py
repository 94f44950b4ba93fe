"""The standard streams: writing though they are closed or on a full disk, and feeding a model
stdin or a file in parts, so that a program can wait for each answer.
"""

import io
import json
import os
import select
import stat
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any, Generic, TypeVar

from tqdm import tqdm

from keras_seq2seq.corpus.files import BLOCK
from keras_seq2seq.errors import InputError

Row = TypeVar("Row", bound=Sequence[Any])

_WINDOW_CHARACTERS = 2_000_000
_LINE_BREAKS = {code: f"\\u{code:04x}" for code in (0x85, 0x2028, 0x2029)}
# A writer that sends this much at once is copying a file, and gets a moment to send more.
_BULK_BYTES = 4096
_BULK_SECONDS = 0.05


def log(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """What goes to a closed stream is dropped. An error on stdout names it, and one on stderr
    stops no work.
    """
    # Or the next file to be opened would take a closed one's number, and TensorFlow's log with it.
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)
    with ExitStack() as stack:
        out, err = (
            each or stack.enter_context(Path(os.devnull).open("w", encoding="utf-8"))
            for each in (sys.stdout, sys.stderr)
        )
        if hasattr(out, "reconfigure"):
            out.reconfigure(encoding="utf-8")  # as the input is, whatever the locale
        stack.enter_context(redirect_stdout(_Guarded(out, "stdout")))
        stack.enter_context(redirect_stderr(_Guarded(err, None)))
        yield


class _Guarded:
    def __init__(self, stream: Any, name: str | None) -> None:
        """Errors are raised under `name`, or without one not at all."""
        self._stream, self._name = stream, name
        self._error: OSError | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    def write(self, text: str) -> int:
        self._attempt(self._stream.write, text)
        return len(text)

    def flush(self) -> None:
        self._attempt(self._stream.flush)

    def _attempt(self, action: Callable[..., object], *arguments: str) -> None:
        try:
            action(*arguments)
        except OSError as error:
            self._error = OSError(error.errno, error.strerror, self._name)
            with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
                os.dup2(nowhere.fileno(), self._stream.fileno())  # Python flushes again at exit
        if self._error and self._name:  # every time, since argparse ignores the first
            raise self._error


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


def stdin_chunks(before_waiting: Callable[[], None]) -> Iterator[bytes]:
    """Yields bytes as they arrive, and calls back whenever the next have yet to be written."""
    if sys.stdin is None:
        raise InputError("stdin is closed. Give a FILE.")
    return _chunks(sys.stdin.buffer, before_waiting)


def _chunks(stream: Any, before_waiting: Callable[[], None]) -> Iterator[bytes]:
    may_wait, chunk = _may_wait(stream), b""
    while True:
        if may_wait and not _is_ready(stream, _BULK_SECONDS * (len(chunk) >= _BULK_BYTES)):
            before_waiting()
            _is_ready(stream, None)  # a pipe that does not block would read as ended
        try:
            chunk = stream.read1(BLOCK)
        except OSError as error:
            raise OSError(error.errno, error.strerror, "stdin") from None
        if not chunk:
            return
        yield chunk


def _may_wait(stream: Any) -> bool:
    try:
        return not stat.S_ISREG(os.fstat(stream.fileno()).st_mode)
    except io.UnsupportedOperation:  # it is in memory
        return False


def _is_ready(stream: Any, seconds: float | None) -> bool:
    """Windows cannot tell, so there whatever has been read is answered."""
    return os.name != "nt" and bool(select.select([stream], [], [], seconds)[0])
