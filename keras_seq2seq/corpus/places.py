"""Where a pair stands in its file, and counts of the pairs that were left out."""

from dataclasses import dataclass, field
from typing import NamedTuple

from keras_seq2seq.errors import notify

_NUMBERS_KEPT = 10


class Place(NamedTuple):
    name: str
    unit: str
    number: int

    def __str__(self) -> str:
        return f"{self.name}, {self.unit} {self.number}"


@dataclass
class Tally:
    """How often one cause came up in one file, and the first places where it did."""

    name: str
    unit: str
    cause: str
    count: int = 0
    numbers: list[int] = field(default_factory=list)

    def __str__(self) -> str:
        rest = self.count - len(self.numbers)
        numbers = ", ".join(map(str, self.numbers)) + (f" and {rest:,} more" if rest else "")
        return f"{self.count:,} with {self.cause} ({self.unit} {numbers})"


class Skipped:
    """Counts places by file and cause. Its memory does not grow with the count."""

    def __init__(self) -> None:
        self._tallies: dict[tuple[str, str, str], Tally] = {}

    def add(self, cause: str, place: Place) -> None:
        """`cause` completes "skipped 3 with ...", as "an empty target" does."""
        key = (place.name, place.unit, cause)
        tally = self._tallies.get(key) or self._tallies.setdefault(key, Tally(*key))
        tally.count += 1
        if tally.count <= _NUMBERS_KEPT:
            tally.numbers.append(place.number)

    @property
    def tallies(self) -> list[Tally]:
        return list(self._tallies.values())

    def __len__(self) -> int:
        return sum(tally.count for tally in self.tallies)

    def report(self, verb: str = "skipped") -> None:
        for tally in self.tallies:
            notify(f"{tally.name}: {verb} {tally}.")
