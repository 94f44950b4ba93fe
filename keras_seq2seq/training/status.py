"""Saying on stderr what a long job is doing. Imports no TensorFlow."""

import sys
import threading
import time
from datetime import timedelta
from typing import Self

_QUIET_SECONDS = 30.0


class Status:
    """Inside its `with` block, half a minute without a line brings one with `doing`.

    A thread prints it, since tokenizing, compiling or one step can each take longer than that.
    """

    def __init__(self) -> None:
        self.started = self._said_at = time.monotonic()
        self.doing: str | None = None  # None while a progress bar shows it
        self._ended = threading.Event()
        self._thread = threading.Thread(target=self._repeat, daemon=True)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        self._ended.set()
        self._thread.join()

    @property
    def elapsed(self) -> timedelta:
        return timedelta(seconds=round(time.monotonic() - self.started))

    def begin(self, activity: str) -> None:
        self.doing = f"{activity}..."
        self.say(self.doing)

    def say(self, line: str) -> None:
        self._said_at = time.monotonic()
        print(f"{line}\n", end="", file=sys.stderr, flush=True)  # in one piece, for two threads

    def _repeat(self) -> None:
        while not self._ended.wait(_QUIET_SECONDS / 30):
            if (doing := self.doing) and time.monotonic() - self._said_at >= _QUIET_SECONDS:
                self.say(f"[{self.elapsed}] {doing}")
