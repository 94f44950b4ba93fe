"""The learning-rate schedule. It depends on the step alone, so training can go on at any time."""

from typing import Any, Self

import keras
from keras import ops

from keras_seq2seq.errors import check_positive
from keras_seq2seq.layers.base import register
from keras_seq2seq.tensors import Tensor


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


def muon_schedule(adams: WarmupSchedule) -> WarmupSchedule:
    """Muon's updates have a bounded norm, so it bears a higher rate, and sooner."""
    return WarmupSchedule(2.5 * adams.peak, max(adams.warmup_steps // 3, 1))


def recurrent_schedule(width: int, gated: bool) -> WarmupSchedule:
    """A cell without gates is easier to unsettle, so it gets a lower rate."""
    return WarmupSchedule(min(1 / width, 1e-2) * (1 if gated else 0.4), warmup_steps=200)


def fine_tuning_schedule(rate: float, lora: bool) -> WarmupSchedule:
    """LoRA's update is a product that starts at zero, so it needs a higher rate."""
    return WarmupSchedule(rate * (4 if lora else 1), warmup_steps=30)
