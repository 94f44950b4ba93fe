"""Keras callbacks for progress on stderr and for stopping at a step or a time."""

import math
import sys
import time
from typing import Any

import keras
from tqdm import tqdm

from keras_seq2seq.training.workers import Workers

Logs = dict[str, Any] | None


class StepCounter(keras.callbacks.Callback):
    """Counts batches. An optimizer's count leaves out those that it accumulates or skips."""

    def __init__(self, first_step: int) -> None:
        super().__init__()
        self.step = first_step

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.step += 1


class ProgressBar(StepCounter):
    """A bar on a terminal, and a line after every `every` epochs. Keras's own goes to stdout."""

    def __init__(self, first_step: int, every: int = 1) -> None:
        super().__init__(first_step)
        self._every = every

    def on_train_begin(self, logs: Logs = None) -> None:
        self._started = time.monotonic()

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._bar = tqdm(
            total=self.params["steps"],
            initial=self.step % self.params["steps"],
            desc=f"epoch {epoch + 1}",
            unit="step",
            leave=False,
            disable=None,
        )

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        self._bar.set_postfix_str(_describe(logs), refresh=False)
        self._bar.update()
        if self.model.stop_training or self._bar.n == self._bar.total:
            self._bar.close()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        if last or (epoch + 1) % self._every == 0:
            seconds, self._started = time.monotonic() - self._started, time.monotonic()
            line = f"epoch {epoch + 1}: step {self.step}, {_describe(logs)}, {seconds:.0f} s"
            print(line, file=sys.stderr)


class StopAt(StepCounter):
    def __init__(self, first_step: int, last_step: int | None, minutes: float | None) -> None:
        super().__init__(first_step)
        self._last_step = last_step or math.inf
        self._seconds = 60 * (minutes or math.inf)

    def on_train_begin(self, logs: Logs = None) -> None:
        self._deadline = time.monotonic() + self._seconds
        self._workers = Workers(self.model.distribute_strategy)

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        late = self._seconds < math.inf and self._workers.any(time.monotonic() >= self._deadline)[0]
        if late or self.step >= self._last_step:
            self.model.stop_training = True


def _describe(logs: Logs) -> str:
    return ", ".join(f"{name} {float(value):.4g}" for name, value in (logs or {}).items())
