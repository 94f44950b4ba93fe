"""The choices that `train` makes for its user: how long, how fast, and whether to compile."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import keras

from keras_seq2seq.data.dataset import make_dataset
from keras_seq2seq.data.pairs import Pair
from keras_seq2seq.errors import InputError, notify
from keras_seq2seq.models.presets import preset_halves
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.objectives.schedule import WarmupSchedule, default_optimizer
from keras_seq2seq.text.tokenizer import Tokenizer
from keras_seq2seq.training.callbacks import Progress, StopAt

DEFAULT_EPOCHS = 10
_MAX_UPSAMPLING = 8
_MIN_DEFAULT_STEPS = 1000  # ten epochs of a small corpus would end during the warm-up
_STEPS_THAT_REPAY_XLA = 300  # for each batch shape that it must compile


@dataclass(frozen=True)
class Recipe:
    """Training stops at the first of `epochs`, `steps` and `max_minutes` that it reaches."""

    epochs: int | None = None
    steps: int | None = None
    max_minutes: float | None = None
    learning_rate: float | None = None
    batch_tokens: int = 2048
    max_shapes: int = 4
    seed: int = 0

    def planned_steps(self, steps_per_epoch: int) -> int | None:
        """None if only the clock decides."""
        limits = [n for n in (self.epochs and self.epochs * steps_per_epoch, self.steps) if n]
        if limits or self.max_minutes:
            return min(limits, default=None)
        return max(DEFAULT_EPOCHS * steps_per_epoch, _MIN_DEFAULT_STEPS)


def choose_model(
    preset: str, encoder: str, decoder: str, tokenizer: Tokenizer, pairs: Sequence[Pair]
) -> Seq2Seq:
    options = {"upsampling": _upsampling_for(pairs, tokenizer)} if decoder == "parallel" else {}
    return Seq2Seq(*preset_halves(preset, encoder, decoder, **options), tokenizer)


def _upsampling_for(pairs: Sequence[Pair], tokenizer: Tokenizer) -> int:
    """The least, from 2 up, with which 99% of the targets fit."""
    needs = []
    for source, target in pairs:
        ids = tokenizer.encode(target, "target")
        frames = len(ids) + sum(a == b for a, b in pairwise(ids))
        needs.append(math.ceil(frames / len(tokenizer.encode(source))))
    needs.sort()
    if needs[len(needs) // 2] > _MAX_UPSAMPLING:
        raise InputError(
            f"Most targets have over {_MAX_UPSAMPLING} times the tokens of their source, too many "
            "for the parallel decoder. Choose another --decoder, or other kinds of token."
        )
    return min(max(2, needs[int(0.99 * len(needs))]), _MAX_UPSAMPLING)


def train(
    model: Seq2Seq, pairs: Sequence[Any], valid: Sequence[Any] | None, recipe: Recipe
) -> keras.callbacks.History:
    """Compiles and fits. The model ends with a moving average of its last weights."""
    assert model.tokenizer is not None
    batching: dict[str, Any] = {"batch_tokens": recipe.batch_tokens, "seed": recipe.seed}
    dataset = make_dataset(pairs, model.tokenizer, max_shapes=recipe.max_shapes, **batching)
    validation = valid and make_dataset(
        valid, model.tokenizer, shuffle=False, max_shapes=1, **batching
    )
    steps = recipe.planned_steps(len(dataset))
    # With only a time limit, a few steps a second is near enough for what follows.
    expected = min(steps or math.inf, 200 * (recipe.max_minutes or math.inf))

    default = model.default_schedule()
    warmup = max(1, int(min(default.warmup_steps, expected / 3)))
    schedule = WarmupSchedule(recipe.learning_rate or default.peak, warmup)
    averaged_steps = min(max(expected / 20, 1), 200)
    model.compile(
        default_optimizer(schedule, use_ema=True, ema_momentum=1 - 1 / averaged_steps),
        jit_compile=True if expected >= _STEPS_THAT_REPAY_XLA * recipe.max_shapes else "auto",
    )
    history = model.fit(
        dataset,
        validation_data=validation or None,
        epochs=math.ceil((steps or 1e9) / len(dataset)),
        callbacks=[
            Progress(),
            StopAt(steps, recipe.max_minutes),
            keras.callbacks.SwapEMAWeights(),  # validates the weights that will be kept
            keras.callbacks.TerminateOnNaN(),
        ],
        shuffle=False,  # the dataset does it
        verbose=0,
    )
    _check_history(history.history)
    return history


def _check_history(logs: dict[str, list[float]]) -> None:
    if not math.isfinite(logs["loss"][-1]):
        raise InputError("The loss is no longer a finite number. Try a lower --learning-rate.")
    unfit = int(max(logs.get("unfit_pairs", [0])))
    if unfit:
        notify(
            f"{unfit:,} pairs taught the model nothing: their targets do not fit the parallel "
            "decoder's upsampled source."
        )
