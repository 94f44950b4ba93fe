"""The choices that `train` makes for its user: how long, how fast, and whether to compile."""

import math
from collections.abc import Sized
from dataclasses import dataclass, replace

from keras_seq2seq.backend.current import backend
from keras_seq2seq.backend.keras_optimizers import schedule_of
from keras_seq2seq.data.batches import MAX_SHAPES
from keras_seq2seq.errors import notify
from keras_seq2seq.models.fit_defaults import default_optimizer
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.training.callbacks import Deadline, ProgressBar, StopAt
from keras_seq2seq.training.progress import Policy
from keras_seq2seq.training.run import Run
from keras_seq2seq.training.status import Status

_DEFAULT_EPOCHS = 10
_MIN_DEFAULT_STEPS = 1000  # ten epochs of a small corpus would end during the warm-up
_DEFAULT_PATIENCE = 5
_MIN_STEPS_BETWEEN_VALIDATIONS = 20
_STEPS_THAT_REPAY_XLA = 300  # for each batch shape that it must compile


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
    muon: bool | None = None
    max_shapes: int = MAX_SHAPES  # of a bare dataset

    @property
    def has_limit(self) -> bool:
        return bool(self.epochs or self.steps or self.max_minutes)

    def last_step(self, steps_per_epoch: int) -> int | None:
        """None if only the clock decides."""
        if not self.has_limit:
            return max(_DEFAULT_EPOCHS * steps_per_epoch, _MIN_DEFAULT_STEPS)
        limits = [n for n in (self.epochs and self.epochs * steps_per_epoch, self.steps) if n]
        return min(limits, default=None)

    def expected_steps(self, steps_per_epoch: int, weights: int) -> float:
        """For a time limit, a few steps a second with two million weights is near enough."""
        in_time = 200 * min(1, 2e6 / weights) * (self.max_minutes or math.inf)
        return min(self.last_step(steps_per_epoch) or math.inf, in_time)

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


def train(model: Seq2Seq, data: Run | Sized, recipe: Recipe, status: Status | None = None) -> None:
    """Compiles and fits. With a bare dataset, nothing is validated or saved.

    `max_minutes` count from the start of `status`, or else from this call.
    """
    status = status or Status()
    callback = data.callback if isinstance(data, Run) else None
    dataset: Sized = data.dataset if isinstance(data, Run) else data
    steps_per_epoch, first_step = len(dataset), callback.progress.step if callback else 0
    last_step = recipe.last_step(steps_per_epoch)
    every = math.ceil(_MIN_STEPS_BETWEEN_VALIDATIONS / steps_per_epoch)
    compile_for(model, data, recipe)
    if callback:
        callback.policy = recipe.adapt(callback.policy, every)

    stop = StopAt(first_step, last_step)
    deadline = Deadline(recipe.max_minutes, status, callback) if recipe.max_minutes else None
    starting = (
        f"The peak learning rate is {schedule_of(model).peak:.3g}. {backend.first_steps(model)}"
    )
    bar = ProgressBar(status, first_step, every, starting)
    done = stop.reached or bool(callback and callback.out_of_patience())
    logs = model.fit(
        dataset,
        initial_epoch=first_step // steps_per_epoch,
        epochs=0 if done else math.ceil((last_step or 1e12) / steps_per_epoch),
        callbacks=[*filter(None, [callback] if done else [callback, stop, deadline, bar])],
        verbose=0,
    ).history

    stopped = f"Stopped at step {stop.step}, after {status.elapsed}"
    if done:
        more = "--patience" if callback and callback.out_of_patience() else "--epochs or --steps"
        notify(f"The run had reached its end already. Ask for more {more} to go on.")
    elif stop.reached:
        status.say(f"{stopped}: it reached {recipe.limit(steps_per_epoch)}.")
    elif deadline and deadline.reached:
        status.say(f"{stopped}: --max-minutes {recipe.max_minutes:g} left no time for more.")
    if unfit := int(max(logs.get("unfit_pairs", [0]))):
        notify(
            f"{unfit:,} pairs taught the model nothing: their targets do not fit the parallel "
            "decoder's upsampled source."
        )


def compile_for(model: Seq2Seq, data: Run | Sized, recipe: Recipe) -> None:
    """Chooses the optimizer, and XLA if the training is long enough to repay it."""
    if isinstance(data, Run):
        steps_per_epoch, shapes = len(data.dataset), len(data.callback.batches.buckets)
    else:
        steps_per_epoch, shapes = len(data), recipe.max_shapes
    expected = recipe.expected_steps(steps_per_epoch, model.count_params())
    pays = expected >= _STEPS_THAT_REPAY_XLA * shapes
    with backend.scope_of(model):
        optimizer = default_optimizer(model, recipe.learning_rate, recipe.accumulate, recipe.muon)
        model.compile(optimizer, jit_compile=backend.jit_compile(model, pays))
