"""Telling that training has gone wrong: by NaN, and before that by the loss."""

import math

import keras

from keras_seq2seq.backend.current import backend
from keras_seq2seq.data.batches import Batches
from keras_seq2seq.errors import notify
from keras_seq2seq.models.decoders.parallel import ParallelDecoder
from keras_seq2seq.models.interface import network_of
from keras_seq2seq.models.seq2seq import Seq2Seq
from keras_seq2seq.training.progress import LossTrend, Progress

NOT_FINITE = "The loss or the weights are NaN or infinite"
_DIVERGED = 10  # times the loss at the start
_NOISE = 1.25  # times the lowest loss
_SMOOTHING = 0.1


class Diverged(Exception):
    """Training cannot go on from here. A run rolls back, and adds the step and `advice`."""


def advice(failed_step: int, kept_step: int) -> str:
    if kept_step < failed_step:
        return (
            f"The last good checkpoint, of step {kept_step}, is kept. Go on with a lower "
            "--learning-rate."
        )
    if failed_step:
        return "No checkpoint is better. Train in another folder, with a lower --learning-rate."
    return "Nothing was learnt yet, so check the starting model, the data and --precision."


def blind_loss(model: Seq2Seq, batches: Batches) -> float:
    """The most that a token can cost a model that guesses. In CTC it pays for all its frames."""
    decoder, longest_source = model.decoder, max(each.source_length for each in batches.buckets)
    frames = longest_source * decoder.upsampling if isinstance(decoder, ParallelDecoder) else 1
    return frames * math.log(network_of(model).space.vocab_size)


class LossWatch:
    """Follows the loss in `progress.trend`. Only if it `stops_diverging` is a finite one fatal."""

    def __init__(self, progress: Progress, blind_loss: float, stops_diverging: bool) -> None:
        self._progress, self._blind_loss = progress, blind_loss
        self._stops_diverging = stops_diverging

    def observe(self, loss: float) -> bool:
        """Takes a batch's loss. Says whether training is in order, or raises `Diverged`."""
        if not math.isfinite(loss):
            raise Diverged(NOT_FINITE)
        if self._progress.trend is None:
            start = self._blind_loss if self._progress.step else max(loss, self._blind_loss)
            self._progress.trend = LossTrend(start, loss, loss)
        trend = self._progress.trend
        trend.recent += _SMOOTHING * (loss - trend.recent)
        trend.lowest = min(trend.lowest, trend.recent)
        if self._has_diverged(trend.recent):
            raise Diverged(f"Training has diverged: the loss is {loss:,.0f}")
        worst = max(loss, trend.recent)
        return not (_is_setback(trend, worst) or self._has_diverged(worst))

    def check_validation(self, loss: float) -> None:
        if self._has_diverged(loss):
            raise Diverged(f"Training has diverged: the validation loss is {loss:,.0f}")

    def notify_of_setback(self) -> None:
        if (trend := self._progress.trend) and _is_setback(trend, trend.recent):
            notify(
                f"The loss was once {trend.lowest:.4g}, and has lately been about "
                f"{trend.recent:,.0f}. The learning rate was probably too high. Train in another "
                "folder, with a lower one."
            )

    def _has_diverged(self, loss: float) -> bool:
        trend = self._progress.trend
        return bool(self._stops_diverging and trend and loss > _DIVERGED * trend.start)


def _is_setback(trend: LossTrend, loss: float) -> bool:
    """Whether it undoes half of all that has been gained."""
    return loss > max((trend.start + trend.lowest) / 2, _NOISE * trend.lowest)


class BatchLoss:
    """Keras logs the epoch's mean so far, which hides a rise late in a long epoch."""

    def __init__(self, model: keras.Model) -> None:
        self._model = model
        self._mean = next(metric for metric in model.metrics if metric.name == "loss")
        self._total = self._count = 0.0

    def of(self, batch: int, mean: float) -> float:
        """Call it after every batch, with its number in the epoch and its logged loss."""
        total, count = (self._total, self._count) if batch else (0.0, 0.0)
        self._count = backend.metric_value(self._model, self._mean.count)
        self._total = mean * self._count
        return (self._total - total) / (self._count - count) if self._count > count else mean
