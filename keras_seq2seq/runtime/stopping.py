"""Ending a search from another thread, as the server does when nobody waits for it any more."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import Any, TypeVar

T = TypeVar("T")


class Stopped(Exception):
    """A search that is stopped raises this between two runs of its graph. During a run, it raises
    its runtime's own error.
    """


class Stopper:
    def __init__(self) -> None:
        self.stopped = False
        self.interrupt: Callable[[], object] | None = None  # ends the run in progress

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """`stop` reaches the searches that `function` makes on this thread."""
        token = _CURRENT.set(self)
        try:
            return function(*args)
        finally:
            _CURRENT.reset(token)

    def stop(self) -> None:
        self.stopped = True
        if interrupt := self.interrupt:
            interrupt()


_CURRENT: ContextVar[Stopper | None] = ContextVar("stopper", default=None)


def before_run(interrupt: Callable[[], object] | None = None) -> None:
    """Comes before each run of a graph, with the runtime's way to end that run if it has one."""
    if stopper := _CURRENT.get():
        stopper.interrupt = interrupt  # first, so that a stop in between is not lost
        if stopper.stopped:
            raise Stopped
