"""Reading standard input so that a person or a program can wait for each answer."""

import io
import os
import select
import stat
import sys
from collections.abc import Callable, Iterator
from typing import Any

from keras_seq2seq.corpus.lines import BLOCK
from keras_seq2seq.errors import InputError

# A writer that sends this much at once is copying a file, and gets a moment to send more.
_BULK_BYTES = 4096
_BULK_SECONDS = 0.05


def chunks(before_waiting: Callable[[], None]) -> Iterator[bytes]:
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
