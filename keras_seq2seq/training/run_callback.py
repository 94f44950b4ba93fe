"""What a run does at each point of `fit`, and in which order."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType
from typing import Any, NoReturn

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_layers import replace_optimizer
from keras_seq2seq.backend.keras_muon import LeanMuon
from keras_seq2seq.backend.keras_optimizers import inner_optimizer
from keras_seq2seq.data.batches import Batches
from keras_seq2seq.errors import InputError
from keras_seq2seq.models import fit_defaults
from keras_seq2seq.models.fitting import RunHooks
from keras_seq2seq.models.interface import record_training
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.objectives.optimizers import make_optimizer
from keras_seq2seq.runtime.provenance import Trained
from keras_seq2seq.training.checkpoints import Checkpoints
from keras_seq2seq.training.divergence import BatchLoss, Diverged, LossWatch, advice, blind_loss
from keras_seq2seq.training.outputs import BestWeights, write_history
from keras_seq2seq.training.progress import Policy
from keras_seq2seq.training.validation import Validation

Logs = dict[str, Any] | None

_FILES_AT_THE_END = 4  # a checkpoint, the best weights, and the model, which is slower to write
_OTHER_SECONDS = 4.0  # to draw the learning curve, and for the process to exit


class RunCallback(RunHooks):
    """It goes first among the callbacks, so that the others find its validation logs."""

    def __init__(
        self,
        checkpoints: Checkpoints,
        batches: Batches,
        validation: Validation | None,
        policy: Policy,
        record: Trained,
    ) -> None:
        super().__init__()
        self.batches, self.validation, self.policy = batches, validation, policy
        self.progress, self._checkpoints, self._record = checkpoints.progress, checkpoints, record
        self._folder, self._own_model = checkpoints.folder, checkpoints.model
        self._signals = _HeldSignals()
        # Reading some variables takes every worker, so all must save and stop at the same step.
        self._mean = backend.mean_over_workers(self._own_model)

    def out_of_patience(self) -> bool:
        return self.policy.out_of_patience(self.progress.history)

    def seconds_to_end(self) -> float:
        """About how long it would take from the last step until the model is saved."""
        validating = self.validation.seconds if self.validation else 0.0
        validations = 2 if self.policy.average > 1 else 1  # the mean is validated too
        saving = _FILES_AT_THE_END * self._checkpoints.seconds_to_save
        return validations * validating + saving + _OTHER_SECONDS

    def open(self, model: Seq2Seq) -> None:
        """A run goes on with the optimizer that a bare `compile()` gave when it began."""
        if model is not self._own_model or model.steps_per_execution != 1:
            raise InputError("A Run needs the model that it was given, and steps_per_execution=1.")
        record = self._folder.record
        if "muon" in record and fit_defaults.has_unused_default_optimizer(model):
            with backend.scope_of(model):
                if record.get("plain_adam"):
                    replace_optimizer(model, make_optimizer(model.default_schedule()))
                elif (muon := record["muon"]) != isinstance(inner_optimizer(model), LeanMuon):
                    replace_optimizer(model, fit_defaults.default_optimizer(model, muon=muon))
        fit_defaults.shorten_warmup(model, self.batches.steps_per_epoch)

    def on_train_begin(self, logs: Logs = None) -> None:
        model, policy = self._own_model, self.policy
        self._folder.lock()
        self._best = BestWeights(self._checkpoints, policy.average, self._record, self.batches)
        with self._rolling_back():
            self._checkpoints.start()
        self._ranked, self._resumed_step = True, self.progress.step
        blind = blind_loss(model, self.batches)
        self._watch = LossWatch(self.progress, blind, policy.stops_diverging)
        self._batch_loss = BatchLoss(model)
        self._signals.hold()

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        record_training(self._own_model, self._record)  # no scores hold for what follows
        self._began_midway, self._ended_early = not self._between_epochs(), False
        if self.out_of_patience():
            raise InputError("The run has ended for want of a new best. Raise patience to go on.")
        if epoch != self.progress.step // self.batches.steps_per_epoch:
            raise InputError("Give fit initial_epoch=run.initial_epoch, and no steps_per_epoch.")

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        """Saving before a batch, never after one, means that no validation can be skipped."""
        minutes = (time.monotonic() - self._checkpoints.saved_at) / 60
        due, leaving = self._mean(
            [minutes >= self.policy.checkpoint_minutes, self._signals.received]
        )
        if batch and (due or leaving):
            with self._rolling_back():
                self._checkpoints.save()
        if leaving:
            self._leave()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        with self._rolling_back():
            # A checkpoint may hold ruined weights that are finite. Only a later loss tells.
            if self._watch.observe(self._batch_loss.of(batch, float((logs or {})["loss"]))):
                self.progress.sound_step = self._checkpoints.saved_step
        self.progress.step += 1
        if self._began_midway and self._between_epochs():
            # `fit` counts every epoch from 0, so a resumed one has to be ended for it.
            self._ended_early = self.model.stop_training = True

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        assert logs is not None
        if self._ended_early:
            self.model.stop_training = False
        last = self.model.stop_training or epoch + 1 == self.params["epochs"]
        self._ranked = False
        with self._rolling_back():
            if last or (epoch + 1) % self.policy.validation_freq == 0:
                self._validate_and_rank(logs, last)
            self.progress.history.append({"epoch": epoch + 1, "step": self.progress.step, **logs})
            self._save_epoch()
        if self._mean([self._signals.received])[0]:
            self._leave()
        self.model.stop_training |= self.out_of_patience()

    def on_train_end(self, logs: Logs = None) -> None:
        self._signals.release()
        with self._rolling_back():
            if not self._ranked:  # a later callback has ended the training between two validations
                self._checkpoints.restore(self.progress)  # undoes `fit`'s averaging
                self._validate_and_rank(self.progress.history[-1], last=True)
                self._save_epoch()
            elif self.progress.step == self._resumed_step:
                self._write_history()  # the last start may have failed just before it did
            self._watch.notify_of_setback()
            if self.out_of_patience():
                patience = self.policy.patience
                self._folder.say(f"No new best in {patience} validations, so the run ends.")
            self._best.save_final_model(self._score if self.validation else None)
        self._folder.unlock()
        if self._signals.received:  # after the last epoch's end had looked
            self._signals.leave()

    def close(self) -> None:
        self._signals.release()

    def _between_epochs(self) -> bool:
        return self.progress.step % self.batches.steps_per_epoch == 0

    def _validate_and_rank(self, logs: dict[str, Any], last: bool) -> None:
        validation = self.validation
        with self._best.candidate() as weights:
            score = self._score(logs) if validation else 0.0
            for line in validation.samples(self.policy.samples) if validation else ():
                self._folder.say(line)
            if self._best.rank(weights, score) and not last:
                self._best.save_model(logs)  # so that an unfinished run can be used
        self._ranked = True

    def _score(self, logs: Logs = None) -> float:
        """Validates the model's present weights, and adds the results to `logs`."""
        assert self.validation is not None
        results = self.validation.logs()
        self._watch.check_validation(results["val_loss"])
        if logs is not None:
            logs.update(results)
        return self.policy.score(results)

    def _save_epoch(self) -> None:
        self._checkpoints.save()
        if self._ranked:
            self._write_history()

    def _write_history(self) -> None:
        if self._folder.writes and self.progress.history:
            write_history(self._folder.path, self.progress.history)

    @contextmanager
    def _rolling_back(self) -> Iterator[None]:
        """After a divergence, goes back to where a lower learning rate can succeed, and fails."""
        try:
            yield
        except Diverged as problem:
            step = self.progress.step
            self._signals.release()
            backend.attach_state(self._own_model)
            if self._checkpoints.roll_back():
                self._write_history()
                # Only validation vouches for a model from the steps that are undone.
                if not (self.validation and self._folder.model.exists()):
                    self._best.save_model()
            self._folder.unlock()
            message = f"{problem} at step {step + 1}. {advice(step, self.progress.step)}"
            raise InputError(message) from problem.__cause__

    def _leave(self) -> NoReturn:
        self._folder.say(f"Stopped, and saved step {self.progress.step}. The same command goes on.")
        self._folder.unlock()
        self._signals.leave()


class _HeldSignals:
    """Holds Ctrl-C and SIGTERM back until the run is saved. A second signal acts at once."""

    def __init__(self) -> None:
        self.received = 0
        self._handlers: dict[int, Any] = {}

    def hold(self) -> None:
        self.release()
        self.received = 0
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._handlers[number] = signal.signal(number, self._note)

    def release(self) -> None:
        while self._handlers:
            number, handler = self._handlers.popitem()
            signal.signal(number, signal.SIG_DFL if handler is None else handler)

    def leave(self) -> NoReturn:
        """Does what the signal would have done. A worker whose peer got it leaves too."""
        self.release()
        if self.received == signal.SIGINT:
            raise KeyboardInterrupt
        raise SystemExit(128 + signal.SIGTERM)

    def _note(self, number: int, frame: FrameType | None) -> None:
        if self.received:
            self.release()
            signal.raise_signal(number)
        self.received = number
