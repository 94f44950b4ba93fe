"""Sharing the processor's cores between batches, and stopping a search."""

import math
import os
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from pathlib import Path
from threading import get_ident
from typing import Any, TypeVar

_QUOTA = Path("/sys/fs/cgroup/cpu.max")  # a container's: "200000 100000" for two cores

T = TypeVar("T")


def core_count() -> int:
    """Those that this process may use."""
    count = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    with suppress(OSError, ValueError):  # it is absent, or says "max"
        time, period = map(int, _QUOTA.read_text().split())
        return min(count or 1, math.ceil(time / period))
    return count or 1


def workers_for(batches: int) -> int:
    """A batch on each core is faster than all cores on one batch, if there are enough."""
    return max(min(core_count(), batches), 1)


def threads_for(workers: int) -> int:
    """For ONNX Runtime, which counts one caller and the threads that help all callers.

    0 leaves it to choose. It then takes every physical core, whatever the process is limited to.
    """
    cores = core_count()
    return 0 if workers == 1 and cores == os.cpu_count() else max(cores - workers + 1, 1)


class Stopped(Exception):
    """A search that is stopped raises this between two runs of its graph. During a run, it raises
    its runtime's own error.
    """


class Stopper:
    """Ends a search from another thread, as the server does when nobody waits for it any more."""

    def __init__(self) -> None:
        self.stopped = False
        self.interrupts: dict[int, Callable[[], object] | None] = {}  # each ends a thread's run

    def call(self, function: Callable[..., T], *args: Any) -> T:
        """`stop` reaches the searches that `function` makes on this thread."""
        token = _CURRENT.set(self)
        try:
            return function(*args)
        finally:
            _CURRENT.reset(token)

    def stop(self) -> None:
        self.stopped = True
        for interrupt in filter(None, list(self.interrupts.values())):
            interrupt()


_CURRENT: ContextVar[Stopper | None] = ContextVar("stopper", default=None)


def current_stopper() -> Stopper:
    """The caller's, or else a new one."""
    return _CURRENT.get() or Stopper()


def before_run(interrupt: Callable[[], object] | None = None) -> None:
    """Comes before each run of a graph, with the runtime's way to end that run if it has one."""
    if stopper := _CURRENT.get():
        stopper.interrupts[get_ident()] = interrupt  # first, so that no stop in between is lost
        if stopper.stopped:
            raise Stopped
