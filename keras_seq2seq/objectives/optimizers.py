"""The default optimizers and their rates, which depend on the step alone, so a run can go on."""

from typing import Any, Self

import keras
from keras import ops

from keras_seq2seq.backend.keras_muon import LeanMuon
from keras_seq2seq.backend.keras_optimizers import LeanAdam, inner_optimizer, schedule_of
from keras_seq2seq.errors import check_positive
from keras_seq2seq.layers.base import register
from keras_seq2seq.tensors import Tensor

_AVERAGED_SHARE = 1 / 20  # of the steps so far


@register
class WarmupSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """Rises in a line to `peak` at `warmup_steps`, then falls as one over the step's root.

    This is the original Transformer's schedule. Give it to an optimizer as its learning rate.
    Called with the number of updates done, a scalar, it returns the next one's rate, a float32
    scalar.

    Args:
        peak: The highest rate.
        warmup_steps: The number of the update that has that rate, counted from 1.

    Example:
        >>> import keras
        >>> import keras_seq2seq as ks
        >>> schedule = ks.WarmupSchedule(peak=0.002, warmup_steps=100)
        >>> [round(float(schedule(done)), 6) for done in (0, 49, 99, 399)]
        [2e-05, 0.001, 0.002, 0.001]
        >>> optimizer = keras.optimizers.Adam(schedule)
    """

    def __init__(self, peak: float, warmup_steps: int) -> None:
        check_positive(peak=peak, warmup_steps=warmup_steps)
        self.peak = peak
        self.warmup_steps = warmup_steps

    def __call__(self, step: Tensor) -> Tensor:
        progress = (ops.cast(step, "float32") + 1) / self.warmup_steps
        return self.peak * ops.minimum(progress, ops.rsqrt(progress))

    def get_config(self) -> dict[str, Any]:
        return {"peak": self.peak, "warmup_steps": self.warmup_steps}


@register
class ScaledSchedule(keras.optimizers.schedules.LearningRateSchedule):
    """Another schedule times a factor, as `ReduceLROnPlateau` leaves it."""

    def __init__(self, schedule: Any, factor: float) -> None:
        if isinstance(schedule, ScaledSchedule):
            schedule, factor = schedule.schedule, schedule.factor * factor
        self.schedule: Any = schedule
        self.factor: float = factor

    def __call__(self, step: Tensor) -> Tensor:
        return self.factor * self.schedule(step)

    def get_config(self) -> dict[str, Any]:
        schedule = keras.optimizers.schedules.serialize(self.schedule)
        return {"schedule": schedule, "factor": self.factor}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        return cls(keras.optimizers.schedules.deserialize(config["schedule"]), config["factor"])


def transformer_schedule(width: int, normalize_first: bool) -> WarmupSchedule:
    """At width 512 this is close to the original paper's 7e-4 after 4,000 steps."""
    peak = min(0.4 / width, 5e-3)
    warmup = 400 * (max(width, 64) / 128) ** 1.5
    return WarmupSchedule(peak if normalize_first else 0.6 * peak, round(warmup))


def recurrent_schedule(width: int, gated: bool) -> WarmupSchedule:
    """A cell without gates is easier to unsettle, so it gets a lower rate."""
    return WarmupSchedule(min(1 / width, 1e-2) * (1 if gated else 0.4), warmup_steps=200)


def fine_tuning_schedule(rate: float, lora: bool) -> WarmupSchedule:
    """LoRA's update is a product that starts at zero, so it needs a higher rate."""
    return WarmupSchedule(rate * (4 if lora else 1), warmup_steps=30)


@register
class AveragingAdam(LeanAdam):
    """Adam whose moving average of the weights lengthens with the step, up to `ema_momentum`.

    So it suits a run of any length without being told that length.
    """

    @property
    def ema_momentum(self) -> Tensor:
        steps = ops.maximum(ops.cast(self.iterations, "float32") * _AVERAGED_SHARE, 1.0)
        return ops.minimum(1 - 1 / steps, self._most_momentum)

    @ema_momentum.setter
    def ema_momentum(self, value: float) -> None:
        self._most_momentum = value

    def finalize_variable_values(self, variables: Any) -> None:
        if int(self.iterations):  # until the first update, the average is zero
            super().finalize_variable_values(variables)

    def get_config(self) -> dict[str, Any]:
        return {**super().get_config(), "ema_momentum": self._most_momentum}


@register
class AveragingMuon(AveragingAdam, LeanMuon):
    """Muon with that moving average."""


def make_optimizer(
    schedule: WarmupSchedule, averaging: bool = False, muon: bool = False, **kwargs: Any
) -> keras.optimizers.Adam:
    kwargs |= {"beta_2": 0.98, "epsilon": 1e-9, "global_clipnorm": 1.0}
    if muon:
        return AveragingMuon(
            schedule, weight_decay=0.08, use_ema=True, ema_momentum=0.998, **kwargs
        )
    if averaging:
        return AveragingAdam(schedule, use_ema=True, ema_momentum=0.995, **kwargs)
    return keras.optimizers.Adam(schedule, **kwargs)


def rate_factor(model: keras.Model) -> float:
    schedule = schedule_of(model)
    return schedule.factor if isinstance(schedule, ScaledSchedule) else 1.0


def scale_rate(model: keras.Model, factor: float) -> None:
    """Scales a schedule's rate at all steps."""
    if factor != 1 and (schedule := schedule_of(model)):
        inner_optimizer(model).learning_rate = ScaledSchedule(schedule, factor)
        model.make_train_function(force=True)  # the traced step holds the old schedule
