"""What `train` adds to a run: how long it goes on, whether it compiles, and what it says."""

import math
import time
from collections import deque
from dataclasses import dataclass, replace
from typing import Any

import keras
from tqdm import tqdm

from keras_seq2seq.backend.base import BatchCallback
from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_layers import all_layers
from keras_seq2seq.backend.keras_optimizers import schedule_of
from keras_seq2seq.errors import notify
from keras_seq2seq.models.fit_defaults import default_optimizer
from keras_seq2seq.models.interface import settings_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.training.progress import Policy
from keras_seq2seq.training.run import Run
from keras_seq2seq.training.run_callback import Logs, RunCallback
from keras_seq2seq.training.status import Status

_DEFAULT_EPOCHS = 10
_MIN_DEFAULT_STEPS = 1000  # ten epochs of a small corpus would end during the warm-up
_SPEECH_TUNING = 5, 200  # epochs and steps: Whisper has little to learn, and each step is slow
# Short strings get more epochs, and their steps are so quick that all else is slow beside them.
_STRING_EPOCHS, _MOST_STRING_STEPS = 25, 6000
_STRING_STEPS_BETWEEN_VALIDATIONS, _STRING_STEPS_THAT_REPAY_XLA = 300, 1000
_DEFAULT_PATIENCE = 5
_MIN_STEPS_BETWEEN_VALIDATIONS = 20
_STEPS_THAT_REPAY_XLA = 300  # for each batch shape that it must compile
_MARGIN = 1.2  # on the time that the end is expected to take
_NEVER = 10**12


@dataclass(frozen=True)
class Recipe:
    """Training stops at the first of `epochs`, `steps` and `max_minutes` that it reaches.

    The learning rate does not depend on those three, so a run can be extended.
    """

    epochs: int | None = None
    steps: int | None = None
    max_minutes: float | None = None
    learning_rate: float | None = None
    accumulate: int = 1
    consistency: float = 0.0
    muon: bool | None = None
    tunes_speech: bool = False
    short_strings: bool = False
    chooses_precision: bool = False

    @property
    def has_limit(self) -> bool:
        return bool(self.epochs or self.steps or self.max_minutes)

    def last_step(self, steps_per_epoch: int) -> int | None:
        """None if only the clock decides."""
        if not self.has_limit:
            usual = _DEFAULT_EPOCHS, _MIN_DEFAULT_STEPS
            epochs, steps = _SPEECH_TUNING if self.tunes_speech else usual
            if self.short_strings:
                steps = max(min(_STRING_EPOCHS * steps_per_epoch, _MOST_STRING_STEPS), steps)
            return max(epochs * steps_per_epoch, steps)
        limits = [n for n in (self.epochs and self.epochs * steps_per_epoch, self.steps) if n]
        return min(limits, default=None)

    def expected_steps(self, steps_per_epoch: int, weights: int) -> float:
        """For a time limit, a few steps a second with two million weights is near enough."""
        in_time = 200 * min(1, 2e6 / weights) * (self.max_minutes or math.inf)
        return min(self.last_step(steps_per_epoch) or math.inf, in_time)

    def repays_xla(self, model: Seq2Seq, run: Run) -> bool:
        expected = self.expected_steps(len(run.dataset), model.count_params())
        repaying = _STRING_STEPS_THAT_REPAY_XLA if self.short_strings else _STEPS_THAT_REPAY_XLA
        return expected >= repaying * len(run.callback.batches.buckets)

    def adapt(self, policy: Policy, validation_freq: int) -> Policy:
        """Without a limit, a run also ends once it stops improving.

        The loss counts for that too, since BLEU and chrF can lie flat early in training.
        """
        if not (self.has_limit or policy.patience):
            policy = replace(policy, patience=_DEFAULT_PATIENCE, heeds_loss=True)
        return replace(policy, validation_freq=validation_freq, stops_diverging=True)

    def limit(self, steps_per_epoch: int) -> str:
        """Names the one that gives `last_step`."""
        if not self.has_limit:
            return "the default length; --epochs or --steps gives more"
        by_steps = self.steps == self.last_step(steps_per_epoch)
        return f"--steps {self.steps}" if by_steps else f"--epochs {self.epochs}"


def train(model: Seq2Seq, run: Run, recipe: Recipe, status: Status | None = None) -> None:
    """Compiles and fits. `max_minutes` count from the start of `status`, or else from now."""
    status, callback, steps = status or Status(), run.callback, len(run.dataset)
    is_pretrained = bool(settings_of(model).fine_tuning_rate)
    recipe = replace(recipe, tunes_speech=is_pretrained and callback.batches.pairs.has_clips)
    last_step = recipe.last_step(steps) or _NEVER
    restoring = _choose_precision(model, run, recipe, status)
    compile_for(model, run, recipe)
    between = (
        _STRING_STEPS_BETWEEN_VALIDATIONS
        if recipe.short_strings
        else _MIN_STEPS_BETWEEN_VALIDATIONS
    )
    every = math.ceil(between / steps)
    callback.policy = recipe.adapt(callback.policy, every)
    stop = Stop(callback, status, last_step, recipe.max_minutes)
    done = run.step >= last_step or callback.out_of_patience()
    watching = [] if done else [stop, _ProgressBar(callback, status)]
    logs = model.fit(
        run.dataset,
        initial_epoch=run.step // steps,
        epochs=0 if done else math.ceil(last_step / steps),
        callbacks=[*restoring, callback, *watching],
        verbose=0,
    ).history

    stopped = f"Stopped at step {run.step}, after {status.elapsed}"
    if done:
        more = "--patience" if callback.out_of_patience() else "--epochs or --steps"
        notify(f"The run had reached its end already. Ask for more {more} to go on.")
    elif run.step >= last_step:
        status.say(f"{stopped}: it reached {recipe.limit(steps)}.")
    elif stop.late:
        status.say(f"{stopped}: --max-minutes {recipe.max_minutes:g} left no time for more.")
    if unfit := int(max(logs.get("unfit_pairs", [0]))):
        notify(
            f"{unfit:,} pairs taught the model nothing: their targets do not fit the parallel "
            "decoder's upsampled source."
        )


def _choose_precision(model: Seq2Seq, run: Run, recipe: Recipe, status: Status) -> list[Any]:
    """Returns any callback that undoes it before the last save, for the model may go anywhere."""
    is_transformer = run.callback.batches.packed  # nothing else was measured
    is_faster = backend.has_fast_bfloat16 and is_transformer and recipe.repays_xla(model, run)
    if not (recipe.chooses_precision and is_faster):
        return []
    status.say("This CPU is faster in bfloat16, so the run has --precision mixed_bfloat16.")
    set_precision(model, "mixed_bfloat16")
    return [keras.callbacks.LambdaCallback(on_train_end=lambda _: set_precision(model, "float32"))]


def set_precision(model: Seq2Seq, precision: str) -> None:
    for layer in all_layers(model):
        if layer is not model.length_statistics:
            layer.dtype_policy = precision


def compile_for(model: Seq2Seq, run: Run, recipe: Recipe) -> None:
    """Chooses the optimizer, and XLA if the training is long enough to repay it."""
    pays = recipe.repays_xla(model, run)
    with backend.scope_of(model):
        optimizer = default_optimizer(model, recipe.learning_rate, recipe.accumulate, recipe.muon)
        jit_compile = backend.jit_compile(model, pays)
        model.compile(optimizer, jit_compile=jit_compile, consistency=recipe.consistency)


class _ProgressBar(BatchCallback):
    """A line after each validation. In between, a bar on a terminal, or else the status.

    Keras's own bar goes to stdout.
    """

    def __init__(self, run: RunCallback, status: Status) -> None:
        super().__init__()
        self._run, self._status = run, status

    def on_train_begin(self, logs: Logs = None) -> None:
        peak, first_steps = schedule_of(self.model).peak, backend.first_steps(self.model)
        self._status.begin(f"The peak learning rate is {peak:.3g}. {first_steps}")
        self._started = time.monotonic()

    def on_epoch_begin(self, epoch: int, logs: Logs = None) -> None:
        self._name = f"epoch {epoch + 1}"
        self._bar: tqdm[Any] | None = None

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        steps = self.params["steps"]
        done = (self._run.progress.step - 1) % steps + 1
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
        if last or (epoch + 1) % self._run.policy.validation_freq == 0:
            seconds, self._started = time.monotonic() - self._started, time.monotonic()
            step = self._run.progress.step
            self._status.say(f"{self._name}: step {step}, {_describe(logs)}, {seconds:.0f} s")
        self._status.doing = "Saving the model..." if last else f"epoch {epoch + 2}: starting..."


def _describe(logs: Logs) -> str:
    return ", ".join(f"{name} {float(value):.4g}" for name, value in (logs or {}).items())


class Stop(BatchCallback):
    """At a step, or so early that the last validation and saving also end within `minutes`.

    They count from the start of `status`. One step is always made.
    """

    def __init__(self, run: RunCallback, status: Status, step: int, minutes: float | None) -> None:
        super().__init__()
        self._run, self._status, self._last_step, self._minutes = run, status, step, minutes
        self._steps: deque[float] = deque(maxlen=5)  # the seconds that the last ones took
        self.late = False

    def on_train_begin(self, logs: Logs = None) -> None:
        self._mean = backend.mean_over_workers(self.model)
        if self._minutes and self._run.validation:
            self._status.begin("Timing a part of the validation, to leave room for the last one")
            self._run.validation.estimate_seconds()

    def on_train_batch_begin(self, batch: int, logs: Logs = None) -> None:
        self._step_began = time.monotonic()

    def on_train_batch_end(self, batch: int, logs: Logs = None) -> None:
        self._steps.append(time.monotonic() - self._step_began)
        self.model.stop_training |= self._is_late() or self._run.progress.step >= self._last_step

    def on_epoch_end(self, epoch: int, logs: Logs = None) -> None:
        """After a validation there may be no time left for a step and another."""
        self.model.stop_training = self.model.stop_training or self._is_late()

    def _is_late(self) -> bool:
        if self._minutes:
            step = min(self._steps) if len(self._steps) > 1 else 0.0  # the first one compiles
            end = time.monotonic() + _MARGIN * (step + self._run.seconds_to_end())
            self.late |= bool(self._mean([end >= self._status.started + 60 * self._minutes])[0])
        return self.late
