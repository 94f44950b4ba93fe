"""What every reader is told and gives back, the limits that it keeps, and where a row stands."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from keras_seq2seq.errors import InputError, check_choice, notify

MAX_LINE = 10_000_000  # characters in a line, a cell or a translation unit
MAX_NESTING = 200  # levels of XML elements or JSON values
SAMPLE_SIZE = 10_000_000  # about the bytes of the first rows, which settle a file's layout
QUOTES = ("csv", "text")
BLANK_ROW = "no text"  # the one cause to skip a row that gets no notice

T = TypeVar("T")
Column = int | str  # a number from 1, a name or a language
Row = tuple[int, Sequence[Any] | str]  # a number with its source and targets, or a cause to skip it
Rows = Callable[[], Iterator[Row]]  # each call starts a pass
_NUMBERS_KEPT = 10


@dataclass(frozen=True)
class TranslatedRows:
    """`Rows` from a file that names its languages. A pass notes each direction that it meets."""

    read: Rows
    directions: set[tuple[str, str]] = field(default_factory=set)

    def __call__(self) -> Iterator[Row]:
        return self.read()


@dataclass(frozen=True)
class Reading:
    """The options of `read_pairs`. With `sources_only`, a row needs no target and has none."""

    source: Column | None = None
    targets: tuple[Column, ...] = ()
    delimiter: str | None = None
    encoding: str | None = None
    header: bool | int | None = None
    quotes: str | None = None
    sheet: int | str | None = None
    format: str | None = None
    sources_only: bool = False
    notes: bool = False  # any row may have more cells after a tab, as in a glossary
    clips: Mapping[str, Path] = field(default_factory=dict, compare=False)  # by their ids

    def __post_init__(self) -> None:
        for column in self.columns:
            if not isinstance(column, int | str):
                raise InputError(f"A column is a name or a number from 1; got {column!r}.")
            if isinstance(column, int) and column < 1:
                raise InputError(f"Columns are numbered from 1; got {column}.")
        if self.delimiter == "":
            raise InputError("The delimiter cannot be empty.")
        if not isinstance(self.header, int | None) or (self.header or 0) < 0:
            raise InputError(f"header must be True, False or a line number; got {self.header!r}.")
        if self.quotes is not None:
            check_choice("quotes", self.quotes, QUOTES)

    @property
    def columns(self) -> list[Column]:
        """The columns that the user chose."""
        return [column for column in (self.source, *self.targets) if column is not None]


def first_rows(rows: Iterable[T], count: int, size: Callable[[T], int]) -> list[T]:
    """At most `count` rows, and fewer if they are large. A header and two more always fit."""
    sample, total = [], 0
    for row in islice(rows, count):
        sample.append(row)
        total += size(row)
        if total > SAMPLE_SIZE and len(sample) >= 3:
            break
    return sample


def too_long(where: object, what: str = "a line") -> InputError:
    return InputError(f"{where}: {what} is longer than the limit of {MAX_LINE:,} characters.")


def too_deep(where: object) -> InputError:
    return InputError(f"{where}: the nesting is deeper than the limit of {MAX_NESTING} levels.")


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
