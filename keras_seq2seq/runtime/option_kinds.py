"""The kinds of row in the table of search options, each with its check."""

import numbers
from enum import StrEnum
from typing import Any

from keras_seq2seq.errors import InputError, check_choice


class Option:
    """One that needs the tokenizer to be checked, which `Manifest.options` has."""

    def __init__(self, default: Any, help: str) -> None:
        self.default, self.help = default, help

    def checked(self, name: str, value: Any) -> Any:
        return value


class Number(Option):
    """From `low` to `high`, and whole if its default is. It is an input of the search's graph."""

    def __init__(self, default: float, low: float, high: float, help: str) -> None:
        super().__init__(default, help)
        self.low, self.high, self.whole = low, high, isinstance(default, int)

    def checked(self, name: str, value: Any) -> float:
        typed = isinstance(value, numbers.Integral if self.whole else numbers.Real)
        if not typed or isinstance(value, bool) or not self.low <= value <= self.high:
            raise InputError(
                f"{name} must be a {'whole ' if self.whole else ''}number from {self.low} to "
                f"{self.high}; got {value!r}."
            )
        return int(value) if self.whole else float(value)


class Level(Number):
    """A number for whose 0 and 1 False and True may stand."""

    def checked(self, name: str, value: Any) -> float:
        return super().checked(name, int(value) if isinstance(value, bool) else value)


class Processor(Number):
    """A number for `search/processors/<its name>.py`, which runs unless it is at its default."""


class Text(Option):
    """One that frames the source. By default the tokenizer's own stays."""

    def __init__(self, metavar: str, help: str) -> None:
        super().__init__(None, help)
        self.metavar = metavar

    def checked(self, name: str, value: Any) -> str | None:
        if not isinstance(value, str | None):
            raise InputError(f"{name} must be a text; got {value!r:.80}.")
        return value


class Choice(Option):
    """A member of its default's enumeration, or the name of one."""

    @property
    def choices(self) -> list[str]:
        return [str(each) for each in self.default.__class__]

    def checked(self, name: str, value: Any) -> StrEnum:
        check_choice(name, value, self.choices)
        return self.default.__class__(value)


class Switch(Option):
    """It concerns the text round the search."""

    def __init__(self, help: str, default: bool = False) -> None:
        super().__init__(default, help)

    def checked(self, name: str, value: Any) -> bool:
        if not isinstance(value, bool):
            raise InputError(f"{name} must be True or False; got {value!r}.")
        return value


class SearchSwitch(Switch):
    """A switch that is an input of the search's graph."""
