"""Keras callbacks for progress on stderr, and for stopping at a step or by the clock."""

import math
import time
from collections import deque
from typing import Any

from tqdm import tqdm

from keras_seq2seq.backend.base import BatchCallback
from keras_seq2seq.backend.current import backend
from keras_seq2seq.training.run_callback import Logs, RunCallback
from keras_seq2seq.training.status import Status

_MARGIN = 1.2


class StepCounter(BatchCallback):
    """Counts batches. An optimizer's count leaves out those that it accumulates or skips."""

    def __init__(self, first_step: int) -> None:
        super().__init__()
        self.step = first_step

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self.step += 1


class ProgressBar(StepCounter):
    """A line after every `every` epochs. In between, a bar on a terminal, or else the status.

    Keras's own bar goes to stdout.
    """

    def __init__(self, status: Status, first_step: int, every: int, compiling: str) -> None:
        super().__init__(first_step)
        self._status, self._every, self._compiling = status, every, compiling

    def on_train_begin(self, logs: Logs = None) -> None:
        self._status.begin(self._compiling)
        self._started = time.monotonic()

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._name = f"epoch {epoch + 1}"
        self._bar: tqdm[Any] | None = None

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        steps = self.params["steps"]
        done = (self.step - 1) % steps + 1
        if self._bar is None:
            self._bar = tqdm(
                total=steps,
                initial=done - 1,
                desc=self._name,
                unit="step",
                leave=False,
                disable=None,
            )
        described = _describe(logs)
        self._bar.set_postfix_str(described, refresh=False)
        self._bar.update()
        line = f"{self._name}: {done:,} of {steps:,} steps, {described}"
        self._status.doing = line if self._bar.disable else None
        if self.model.stop_training or done == steps:
            self._bar.close()
            self._status.doing = f"{self._name}: validating and saving..."

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        if last or (epoch + 1) % self._every == 0:
            seconds, self._started = time.monotonic() - self._started, time.monotonic()
            self._status.say(f"{self._name}: step {self.step}, {_describe(logs)}, {seconds:.0f} s")
        self._status.doing = "Saving the model..." if last else f"epoch {epoch + 2}: starting..."


class StopAt(StepCounter):
    def __init__(self, first_step: int, last_step: int | None) -> None:
        super().__init__(first_step)
        self._last_step = last_step or math.inf

    @property
    def reached(self) -> bool:
        return self.step >= self._last_step

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        super().on_train_batch_end(batch, logs)
        self.model.stop_training |= self.reached


def _describe(logs: Logs) -> str:
    return ", ".join(f"{name} {float(value):.4g}" for name, value in (logs or {}).items())


class Deadline(BatchCallback):
    """Stops so early that a run's last validation and saving also end within `minutes`.

    They count from the start of `status`. One step is always made.
    """

    def __init__(self, minutes: float, status: Status, run_callback: RunCallback | None) -> None:
        super().__init__()
        self.reached = False
        self._end = status.started + 60 * minutes
        self._status, self._run_callback = status, run_callback
        self._steps: deque[float] = deque(maxlen=5)  # the seconds that the last ones took

    def on_train_begin(self, logs: Logs = None) -> None:
        self._mean = backend.mean_over_workers(self.model)
        if self._run_callback and self._run_callback.validation:
            self._status.begin("Timing a part of the validation, to leave room for the last one")
            self._run_callback.validation.estimate_seconds()

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._step_began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._steps.append(time.monotonic() - self._step_began)
        self._stop_if_late()

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After a validation there may be no time left for a step and another."""
        if not self.model.stop_training:
            self._stop_if_late()

    def _stop_if_late(self) -> None:
        step = min(self._steps) if len(self._steps) > 1 else 0.0  # the first one compiles
        ending = self._run_callback.seconds_to_end() if self._run_callback else 0.0
        if self._mean([time.monotonic() + _MARGIN * (step + ending) >= self._end])[0]:
            self.reached = self.model.stop_training = True
