"""Where a model's weights come from. A `.keras` file and both exports store it."""

import dataclasses
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Self

from keras_seq2seq.errors import InputError, first_few


@dataclass(frozen=True)
class Imported:
    kind: ClassVar[str] = "imported"
    checkpoint: str  # its name on the Hub, or that of its folder
    revision: str | None = None  # the commit
    license: str | None = None  # as its model card names it

    @property
    def non_commercial(self) -> bool:
        return bool(re.search(r"\bnc\b|non-?commercial", self.license or "", re.IGNORECASE))

    def __str__(self) -> str:
        revision = f", revision {self.revision}" if self.revision else ""
        terms = (self.license or "unknown") + " (non-commercial)" * self.non_commercial
        return f"Imported from {self.checkpoint}{revision}. Licence: {terms}."


@dataclass(frozen=True)
class Trained:
    """`fit` knows the data if it is given pairs. Only a `Run` knows the rest."""

    kind: ClassVar[str] = "trained"
    files: list[str] = field(default_factory=list)  # without their folders
    pairs: int | None = None
    steps: int | None = None
    validation_pairs: int | None = None
    scores: dict[str, float] = field(default_factory=dict)  # of these weights, on those pairs
    run: str | None = None  # a digest, by which a run that goes on finds its own entry

    def __str__(self) -> str:
        if self.pairs is None:
            return "Trained with fit, on data that was not recorded."
        files = f" from {first_few(self.files)}" if self.files else ""
        steps = f" up to step {self.steps:,}" if self.steps else ""
        training = f"Trained{steps} on {self.pairs:,} pairs{files}."
        if not self.scores:
            return training
        scores = ", ".join(f"{name} {value:.4g}" for name, value in self.scores.items())
        return f"{training} On {self.validation_pairs:,} validation pairs: {scores}."


@dataclass(frozen=True)
class Changed:
    kind: ClassVar[str] = "changed"
    how: str  # a sentence

    def __str__(self) -> str:
        return self.how


@dataclass(frozen=True)
class Trimmed(Changed):
    kind: ClassVar[str] = "trimmed"


@dataclass(frozen=True)
class Distilled:
    """The events before it are the teacher's. A student needs no prompt, and keeps it only here."""

    kind: ClassVar[str] = "distilled"
    prefix: str = ""
    source_language: str = ""
    target_language: str = ""

    def __str__(self) -> str:
        asked = f" into {self.target_language}" if self.target_language else ""
        asked = f" for the prefix {self.prefix!r}" if self.prefix else asked
        return f"That model was the teacher. This one learnt from its outputs{asked}."


@dataclass(frozen=True)
class Unknown:
    kind: ClassVar[str] = "unknown"

    def __str__(self) -> str:
        return "Unknown: the model was saved without a record of its origin."


Event = Imported | Trained | Changed | Distilled | Unknown
_KINDS: dict[str, Any] = {
    each.kind: each for each in (Imported, Trained, Changed, Trimmed, Distilled, Unknown)
}


@dataclass(frozen=True)
class Provenance:
    events: tuple[Event, ...] = ()  # oldest first

    def then(self, event: Event) -> Self:
        return type(self)((*self.events, event))

    def with_training(self, training: Trained) -> Self:
        """One that only goes on with the last takes its place."""
        last = self.events[-1] if self.events else None
        same_run = isinstance(last, Trained) and training.run and last.run == training.run
        earlier = self.events[:-1] if same_run or last == training else self.events
        return type(self)((*earlier, training))

    def without_file_names(self) -> Self:
        return type(self)(
            tuple(
                dataclasses.replace(each, files=[]) if isinstance(each, Trained) else each
                for each in self.events
            )
        )

    @property
    def imported(self) -> Imported | None:
        return next((each for each in self.events if isinstance(each, Imported)), None)

    @property
    def distilled(self) -> Distilled | None:
        """The last such event, unless the student has had another training than its own."""
        trainings = 0
        for each in reversed(self.events):
            if isinstance(each, Distilled):
                return each if trainings <= 1 else None
            trainings += isinstance(each, Trained)
        return None

    @property
    def trimmed(self) -> bool:
        return any(isinstance(each, Trimmed) for each in self.events)

    def lines(self) -> list[str]:
        return [str(each) for each in self.events] or ["No import or training is recorded."]

    def describe(self) -> list[dict[str, Any]]:
        """The events as JSON values."""
        return [{"event": each.kind, **dataclasses.asdict(each)} for each in self.events]

    @classmethod
    def from_description(cls, described: Any, origin: str) -> Self:
        try:
            provenance = cls(tuple(map(_event, described)))
            provenance.lines()  # fails on a value of the wrong type
        except (TypeError, ValueError, KeyError, AttributeError):
            raise InputError(f"{origin} has a damaged provenance: {described!r:.200}") from None
        return provenance


def _event(described: Mapping[str, Any]) -> Event:
    """What a later release adds is no reason to refuse a model."""
    if described["event"] not in _KINDS:
        return Changed(f"Changed in a way that this release does not know: {described['event']}.")
    kind = _KINDS[described["event"]]
    names = {each.name for each in dataclasses.fields(kind)}
    return kind(**{name: value for name, value in described.items() if name in names})
