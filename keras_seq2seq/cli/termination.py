"""Ending by one clear exception on a signal or a full disk, so that scratch files are removed."""

import errno
import os
import signal
import socket
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from types import FrameType
from typing import Any

from keras_seq2seq.errors import InputError

_NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_SIGNALS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
_PATIENCE_SECONDS = 20  # for native code to return, which no Python handler can interrupt


class Terminated(SystemExit):
    def __init__(self, number: int) -> None:
        self.name, self.status = signal.Signals(number).name, 128 + number
        super().__init__(self.status)


@contextmanager
def raising_on_signals() -> Iterator[None]:
    """Leaves alone a signal that is ignored, as under nohup, or that has a handler."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []

    def handler(number: int, frame: FrameType | None) -> None:
        received.append(number)
        # A second signal must not cut the cleaning short.
        if not any(isinstance(each, Terminated) for each in _causes(sys.exception())):
            raise Terminated(number)

    def unraisable(event: Any) -> None:
        if not received:  # objects that were left half made complain as they go
            usual_hook(event)

    with ExitStack() as stack:
        usual_hook, sys.unraisablehook = sys.unraisablehook, unraisable
        stack.callback(setattr, sys, "unraisablehook", usual_hook)
        for number in _SIGNALS:
            if signal.getsignal(number) == signal.SIG_DFL:
                stack.callback(signal.signal, number, signal.signal(number, handler))
        try:
            with _insisting(handler):
                yield
        except Exception:  # a library may have made an error of its own out of ours
            if received:
                raise Terminated(received[0]) from None
            raise


@contextmanager
def naming_full_disk(out: str | None) -> Iterator[None]:
    """TensorFlow, h5py and zipfile each report it differently. `out` is where a command writes."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        for cause in _causes(error):  # closing a file that could not be written raises again
            for number in _NO_ROOM:
                if getattr(cause, "errno", None) == number or os.strerror(number) in str(cause):
                    name = getattr(error, "filename", None) or out or tempfile.gettempdir()
                    raise OSError(number, os.strerror(number), name) from None
        raise


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__context__


@contextmanager
def _insisting(handler: object) -> Iterator[None]:
    """Repeats a signal of that handler's, since a destructor swallows the exception. If the
    process is stuck in native code, such as a worker that waits for its peers, it ends it.
    """
    done = threading.Event()
    reader, writer = socket.socketpair()

    def watch() -> None:
        while numbers := reader.recv(1):
            if signal.getsignal(numbers[0]) is handler:  # `train` has its own while it fits
                for _ in range(_PATIENCE_SECONDS):
                    if done.wait(1):
                        return
                    os.kill(os.getpid(), numbers[0])
                os._exit(128 + numbers[0])

    watcher = threading.Thread(target=watch, daemon=True)
    with reader, writer:
        writer.setblocking(False)
        former = signal.set_wakeup_fd(writer.fileno())
        watcher.start()
        try:
            yield
        finally:
            done.set()
            signal.set_wakeup_fd(former)
            writer.shutdown(socket.SHUT_WR)
            watcher.join()
