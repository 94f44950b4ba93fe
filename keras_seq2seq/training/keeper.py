"""A run's callback. It restores, validates and saves, and at the end leaves the best model."""

import math
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NoReturn

import keras
import numpy as np

from keras_seq2seq.errors import InputError, check_choice, check_positive, notify
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.runtime.generator import SourceError
from keras_seq2seq.training.callbacks import Logs
from keras_seq2seq.training.checkpoints import Checkpoints, Progress
from keras_seq2seq.training.folder import RunFolder
from keras_seq2seq.training.history import write_history
from keras_seq2seq.training.signals import HeldSignals
from keras_seq2seq.training.validation import MONITORS, Validation, validations_since_best
from keras_seq2seq.training.variables import Arrays, learnt_weights, state_variables, values_of
from keras_seq2seq.training.workers import Workers


@dataclass(frozen=True)
class Policy:
    """When a run validates and saves, and which weights it keeps. `Run` describes the fields."""

    monitor: str
    average: int
    patience: int | None
    validation_freq: int
    checkpoint_minutes: float
    samples: int
    heeds_loss: bool = False  # a new lowest validation loss renews the patience too

    def __post_init__(self) -> None:
        check_choice("monitor", self.monitor, MONITORS)
        names = ("average", "patience", "validation_freq", "checkpoint_minutes")
        check_positive(**{name: getattr(self, name) for name in names})


class Keeper(keras.callbacks.Callback):
    """It goes first among the callbacks, so that the others find its validation logs."""

    def __init__(
        self,
        folder: RunFolder,
        model: Seq2Seq,
        validation: Validation | None,
        steps_per_epoch: int,
        policy: Policy,
    ) -> None:
        super().__init__()
        self.policy = policy
        self._folder, self._own_model, self._validation = folder, model, validation
        self._steps_per_epoch = steps_per_epoch
        self._checkpoints = Checkpoints(folder)
        self._signals = HeldSignals()
        self._workers = Workers(model.distribute_strategy)
        newest = self._checkpoints.newest()
        if newest is None and folder.model.exists():
            raise InputError(
                f"{folder.path} has a model but no checkpoint, so its run cannot go on. Train in "
                "another folder, --from this one."
            )
        self.progress = newest or Progress()

    def best_score(self) -> float | None:
        if not (self._validation and self.progress.best):
            return None
        return MONITORS[self.policy.monitor] * self.progress.best[0][0]

    def out_of_patience(self) -> bool:
        waited = validations_since_best(self.progress.history, self.policy.monitor)
        if self.policy.heeds_loss:
            waited = min(waited, validations_since_best(self.progress.history, "val_loss"))
        return waited >= (self.policy.patience or math.inf)

    def on_train_begin(self, logs: Logs = None) -> None:
        if self.model is not self._own_model or self.model.steps_per_execution != 1:
            raise InputError("A Run needs the model that it was given, and steps_per_execution=1.")
        self._folder.lock()
        self._weights = learnt_weights(self._own_model)
        if not self.model.optimizer.built:
            with self.model.distribute_strategy.scope():
                self.model.optimizer.build(self.model.trainable_variables)
        newest = self._checkpoints.newest() if self._folder.started else None
        step = newest.step if newest else -1
        if self._workers.any(abs(self._workers.mean([step])[0] - step) > 1e-3)[0]:
            raise InputError(f"The workers see different files in {self._folder.path}. Share it.")
        if newest is None:
            assert self._own_model.tokenizer is not None
            self._folder.start(self._own_model.tokenizer)
            self._save()
        else:
            self._restore(newest)
            self._say(f"Resuming from step {newest.step}.")
        self._saved_at, self._judged = time.monotonic(), True
        self._signals.hold()

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._first_step, self._ended_early = self.progress.step, False
        if self.out_of_patience():
            raise InputError("The run has ended for want of a new best. Raise patience to go on.")
        if epoch != self.progress.step // self._steps_per_epoch:
            raise InputError("Give fit initial_epoch=run.initial_epoch, and no steps_per_epoch.")

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Saving before a batch, never after one, means that no validation can be skipped."""
        due = time.monotonic() - self._saved_at >= 60 * self.policy.checkpoint_minutes
        due, leaving = self._workers.any(due, self._signals.received)
        if batch and (due or leaving):
            self._save()
        if leaving:
            self._leave()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        if not math.isfinite((logs or {})["loss"]):
            self._give_up()
        self.progress.step += 1
        if self._first_step % self._steps_per_epoch and self._at_end_of_epoch():
            # `fit` counts every epoch from 0, so a resumed one has to be ended for it.
            self._ended_early = self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        assert logs is not None
        if self._ended_early:
            self.model.stop_training = False
        last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        self._judged = last or (epoch + 1) % self.policy.validation_freq == 0
        if self._judged:
            with self._weights_to_keep():
                self._judge(logs, last)
        self.progress.history.append({"epoch": epoch + 1, "step": self.progress.step, **logs})
        self._save_epoch()
        if self._workers.any(self._signals.received)[0]:
            self._leave()
        self.model.stop_training |= self.out_of_patience()

    def on_train_end(self, logs: Logs = None) -> None:
        self._signals.release()
        if not self._judged:  # a later callback has ended the training between two validations
            self._checkpoints.restore(self.model, self.progress.step)  # undoes `fit`'s averaging
            with self._weights_to_keep():
                self._judge(self.progress.history[-1], last=True)
            self._judged = True
            self._save_epoch()
        if self.out_of_patience():
            self._say(f"No new best in {self.policy.patience} validations, so the run ends.")
        best = [step for _, step in self.progress.best[: self.policy.average]]
        kept = len(best) > 1 and self._keep_mean_of(best)
        if best and not kept and not self._keep_mean_of(best[:1]):
            notify(f"The best weights are lost, so {self._folder.model} is left as it was.")
        self._folder.unlock()

    def _keep_mean_of(self, steps: list[int]) -> bool:
        """False if their weights are lost, or if the best epoch alone scores higher."""
        if (weights := self._checkpoints.mean_weights(steps)) is None:
            return False
        self._assign(weights)
        averaged = self._validation and len(steps) > 1
        if averaged and self._score(self._validate()) < self.progress.best[0][0]:
            self._say(f"The mean of {len(steps)} epochs scores below the best of them.")
            return False
        self._save_model()
        self._say(f"The model has the weights of step {', '.join(map(str, sorted(steps)))}.")
        return True

    def _at_end_of_epoch(self) -> bool:
        return self.progress.step % self._steps_per_epoch == 0

    def _judge(self, logs: dict[str, Any], last: bool) -> None:
        """Ranks the present weights, and keeps them if they are among the best."""
        weights = self._finite(values_of(self._weights))
        if self._validation:
            logs.update(self._validate())
            for line in self._validation.samples(self.policy.samples):
                self._say(line)
        entry = (self._score(logs) if self._validation else 0.0, self.progress.step)
        self.progress.best = sorted([*self.progress.best, entry])[::-1][: self.policy.average]
        if entry in self.progress.best:
            self._checkpoints.save_weights(weights, self.progress.step)
        if entry == self.progress.best[0] and not last:
            self._save_model()  # so that an unfinished run can be used

    def _validate(self) -> dict[str, float]:
        assert self._validation is not None
        try:
            logs = self._validation.logs()
        except SourceError:  # the weights are finite, but so large that the scores are not
            self._give_up()
        return dict(zip(logs, self._workers.mean(list(logs.values())), strict=True))

    def _score(self, logs: dict[str, float]) -> float:
        return MONITORS[self.policy.monitor] * logs[self.policy.monitor]

    @contextmanager
    def _weights_to_keep(self) -> Iterator[None]:
        """Puts in the optimizer's moving average, if it has one."""
        trained = values_of(self._weights)
        self.model.optimizer.finalize_variable_values(self.model.trainable_weights)
        yield
        self._assign(trained)

    def _assign(self, weights: Arrays) -> None:
        for name, value in weights.items():
            self._weights[name].assign(value)

    def _save(self) -> None:
        state = self._finite(values_of(state_variables(self.model)))
        self._checkpoints.save(self.model, state, self.progress)
        self._saved_at = time.monotonic()

    def _save_epoch(self) -> None:
        self._save()
        if self._judged and self._folder.writes:
            write_history(self._folder.path, self.progress.history)

    def _save_model(self) -> None:
        if self._folder.writes:
            self.model.save(self._folder.model)
            return
        with tempfile.TemporaryDirectory() as scratch:  # every worker takes part in reading
            self.model.save(Path(scratch, self._folder.model.name))

    def _restore(self, progress: Progress) -> None:
        self._checkpoints.restore(self.model, progress.step)
        vars(self.progress).update(vars(progress))  # in place, since the dataset reads it

    def _finite(self, arrays: Arrays) -> Arrays:
        if not all(np.isfinite(array).all() for array in arrays.values()):
            self._give_up()
        return arrays

    def _give_up(self) -> NoReturn:
        failed = self.progress.step + 1
        message = f"The loss or the weights are NaN or infinite at step {failed}."
        self._signals.release()
        if newest := self._checkpoints.newest():
            self._restore(newest)
            if not self._folder.model.exists():
                self._save_model()
            message += f" The last good checkpoint, of step {newest.step}, is kept."
        self._folder.unlock()
        raise InputError(f"{message} Go on with a lower --learning-rate.")

    def _leave(self) -> NoReturn:
        self._say(f"Stopped, and saved step {self.progress.step}. The same command goes on.")
        self._folder.unlock()
        self._signals.leave()

    def _say(self, message: str) -> None:
        if self._folder.writes:
            print(message, file=sys.stderr)
