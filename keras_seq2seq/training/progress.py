"""How far a run has come, and when it validates, saves and stops early."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from keras_seq2seq.errors import check_choice, check_positive
from keras_seq2seq.evaluation.scores import VALIDATION_SCORES, score_name

# Each with the sign that makes more better.
MONITORS = {name: score.sign for name, score in VALIDATION_SCORES.items()} | {"val_loss": -1}
History = Sequence[Mapping[str, float]]


@dataclass
class LossTrend:
    start: float  # of the first batch, or of a blind guess if that is higher
    recent: float  # a moving average
    lowest: float  # of that average


@dataclass
class Progress:
    """A checkpoint stores these fields, under these names."""

    step: int = 0  # the number of batches done, which is also the position in the data
    history: list[dict[str, float]] = field(default_factory=list)  # the logs of each epoch
    best: list[tuple[float, int]] = field(default_factory=list)  # (score, step), best first
    trend: LossTrend | None = None
    sound_step: int = 0  # of the last checkpoint after which the loss was seen to be in order
    rate_factor: float = 1.0  # by which `ReduceLROnPlateau` has scaled a schedule


@dataclass(frozen=True)
class Policy:
    """`Run` describes the fields."""

    monitor: str
    average: int
    patience: int | None
    validation_freq: int
    checkpoint_minutes: float
    samples: int
    heeds_loss: bool = False  # a new lowest validation loss renews the patience too
    stops_diverging: bool = False  # a user's own loss may be meant to rise

    def __post_init__(self) -> None:
        names = ("average", "patience", "validation_freq", "checkpoint_minutes")
        check_positive(**{name: getattr(self, name) for name in names})

    def score(self, logs: Mapping[str, float]) -> float:
        """The monitored log, with the sign that makes more better."""
        return MONITORS[self.monitor] * logs[self.monitor]

    def out_of_patience(self, history: History) -> bool:
        waited = _validations_since_best(history, self.monitor)
        if self.heeds_loss:
            waited = min(waited, _validations_since_best(history, "val_loss"))
        return waited >= (self.patience or math.inf)


def monitored_log(monitor: str) -> str:
    """The log's name, for which that of a metric of `evaluate` can stand."""
    name = "val_" + score_name(str(monitor).lower().removeprefix("val_"))
    check_choice("monitor", name if name in MONITORS else monitor, MONITORS)
    return name


def _validations_since_best(history: History, monitor: str) -> int:
    scores = [MONITORS[monitor] * logs[monitor] for logs in history if monitor in logs]
    return len(scores) - 1 - scores.index(max(scores)) if scores else 0
