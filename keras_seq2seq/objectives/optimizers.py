"""The default optimizers, and scaling the rate of a compiled model's own."""

from typing import Any

import keras
from keras import ops

from keras_seq2seq.backend.keras_muon import LeanMuon
from keras_seq2seq.backend.keras_optimizers import LeanAdam, inner_optimizer, schedule_of
from keras_seq2seq.layers.base import register
from keras_seq2seq.objectives.schedule import ScaledSchedule, WarmupSchedule
from keras_seq2seq.tensors import Tensor

_AVERAGED_SHARE = 1 / 20  # of the steps so far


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
