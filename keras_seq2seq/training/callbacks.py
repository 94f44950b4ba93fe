"""Keras callbacks for progress on stderr and for stopping at a step or a time."""

import sys
import time
from typing import Any

import keras
from tqdm import tqdm

Logs = dict[str, Any] | None


class Progress(keras.callbacks.Callback):
    """A bar on a terminal, and a line after each epoch. Keras's own goes to stdout."""

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._started = time.monotonic()
        self._bar = tqdm(
            total=self.params["steps"],
            desc=f"epoch {epoch + 1}",
            unit="step",
            leave=False,
            disable=None,
        )

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._bar.set_postfix_str(_describe(logs), refresh=False)
        self._bar.update()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        self._bar.close()
        step, seconds = int(self.model.optimizer.iterations), time.monotonic() - self._started
        print(
            f"epoch {epoch + 1}: step {step}, {_describe(logs)}, {seconds:.0f} s", file=sys.stderr
        )


class StopAt(keras.callbacks.Callback):
    def __init__(self, steps: int | None, minutes: float | None) -> None:
        super().__init__()
        self._steps_left = steps or float("inf")
        self._seconds = 60 * (minutes or float("inf"))

    def on_train_begin(self, logs: Logs = None) -> None:
        self._deadline = time.monotonic() + self._seconds

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._steps_left -= 1
        if self._steps_left <= 0 or time.monotonic() >= self._deadline:
            self.model.stop_training = True


def _describe(logs: Logs) -> str:
    return ", ".join(f"{name} {float(value):.4g}" for name, value in (logs or {}).items())
