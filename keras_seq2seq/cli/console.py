"""Writing to stdout and stderr, though they may be closed or on a full disk."""

import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, redirect_stderr, redirect_stdout, suppress
from pathlib import Path
from typing import Any


def log(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def guarded_streams() -> Iterator[None]:
    """What goes to a closed stream is dropped. An error on stdout names it, and one on stderr
    stops no work.
    """
    _fill_closed_descriptors()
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


def _fill_closed_descriptors() -> None:
    """Otherwise the next file to be opened would take the number, and TensorFlow's log with it."""
    while (descriptor := os.open(os.devnull, os.O_RDWR)) <= 2:
        pass
    os.close(descriptor)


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
