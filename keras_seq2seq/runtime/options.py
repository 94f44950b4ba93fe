"""Search options, under the names that they have in Python, in commands and in exported files."""

import dataclasses
import numbers
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from keras_seq2seq.errors import InputError

MAX_LENGTH = 4096  # tokens in a source or an output
NO_SCORE = -1e9  # of an n-best place that no output fills; finite, since JSON has no infinity


class Status(IntEnum):
    FINISHED = 0
    HIT_LENGTH_LIMIT = 1
    INVALID_INPUT = 2


def _option(default: float, low: float, high: float, help: str) -> Any:
    return field(default=default, metadata={"range": (low, high), "help": help})


@dataclass(frozen=True)
class SearchOptions:
    """The one table of options: flags, graph inputs and range checks are all made from it."""

    beam_size: int = _option(4, 1, 1024, "hypotheses kept alive; 1 is greedy search")
    n_best: int = _option(1, 1, 1024, "outputs returned for each source, best first")
    max_length: int = _option(
        0, 0, MAX_LENGTH, "most tokens to generate; 0 follows each source's own length"
    )
    length_penalty: float = _option(
        1.0, -8, 8, "a score is the summed log-probability over length ** this"
    )

    def __post_init__(self) -> None:
        for option in OPTIONS:
            value = getattr(self, option.name)
            low, high = option.metadata["range"]
            whole = option.type is int
            typed = isinstance(value, numbers.Integral if whole else numbers.Real)
            if not typed or isinstance(value, bool) or not low <= value <= high:
                raise InputError(
                    f"{option.name} must be a {'whole ' if whole else ''}number from {low} to "
                    f"{high}; got {value!r}."
                )
            object.__setattr__(self, option.name, int(value) if whole else float(value))
        if self.n_best > self.beam_size:
            raise InputError(
                f"n_best={self.n_best} is more than beam_size={self.beam_size}. Raise beam_size."
            )


OPTIONS = dataclasses.fields(SearchOptions)
