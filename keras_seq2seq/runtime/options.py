"""Search options, under the names that they have in Python, in commands and in exported files."""

import dataclasses
import numbers
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any

from keras_seq2seq.errors import InputError
from keras_seq2seq.text.terms import Glossary
from keras_seq2seq.text.tokenizer import Tokenizer

NO_SCORE = -1e9  # of an n-best place that no output fills; finite, since JSON has no infinity

# These limits bound the time that one request can take. The option `max_memory` bounds its memory.
MAX_LENGTH = 4096  # tokens in a source or an output
MAX_ROW_WORK = 2**15  # a row's beam size times its length limit
MAX_BATCH_WORK = 2**20  # that, times the number of rows
MAX_MEMORY = 32  # GiB; below it no tensor has 2³¹ elements
MEMORY_ROUNDING = 1.001  # a batch keeps this far below the budget, which a graph checks in float32
MAX_TERMS = 32  # required in one output
MAX_TERM_TOKENS = 128  # in all of them together
MAX_SUPPRESSED = 1024
MAX_TEXT_BYTES = 100_000  # of one text that an exported file is given
MAX_SENTENCES = 1000  # likewise


class Status(IntEnum):
    FINISHED = 0
    HIT_LENGTH_LIMIT = 1
    INVALID_INPUT = 2


def _option(default: float, low: float, high: float, help: str, **more: float) -> Any:
    return field(default=default, metadata={"range": (low, high), "help": help, **more})


def _switch(help: str, **more: bool) -> Any:
    return field(default=False, metadata={"switch": True, "help": help, **more})


@dataclass(frozen=True)
class SearchOptions:
    """The one table of options: flags, graph inputs and range checks are all made from it.

    An option that came after the first release has a `formerly`, to which older files keep.
    """

    beam_size: int = _option(4, 1, 1024, "hypotheses kept alive; 1 is greedy search")
    n_best: int = _option(1, 1, 1024, "outputs returned for each source, best first")
    max_length: int = _option(
        0, 0, MAX_LENGTH, "most tokens to generate; 0 follows each source's own length"
    )
    min_length: int = _option(0, 0, MAX_LENGTH, "fewest tokens before the end")
    length_penalty: float = _option(
        1.0, -8, 8, "a score is the summed log-probability over length ** this"
    )
    early_stopping: int = _option(
        0, 0, 2, "stop when 0: nothing can win, 1: a beam has ended, 2: none alive beats that beam"
    )
    repetition_penalty: float = _option(
        1.0, 0.01, 100, "multiplies the log-probability of a token that was generated before"
    )
    no_repeat_ngram_size: int = _option(0, 0, 16, "no run of this many tokens may occur twice")
    temperature: float = _option(0.0, 0, 100, "above 0, sample instead of searching")
    top_k: int = _option(0, 0, 2**31 - 1, "sample among this many likeliest tokens")
    top_p: float = _option(1.0, 0, 1, "sample among the likeliest tokens with this much mass")
    seed: int = _option(0, 0, 2**31 - 1, "decides the samples")
    max_memory: float = _option(
        3.0, 0.001, MAX_MEMORY, "GiB that a search may take beside the weights", formerly=MAX_MEMORY
    )

    allow_unknown: bool = _switch("let outputs hold the unknown token", input=True, formerly=True)
    split_sentences: bool = _switch("generate for each sentence, and join the outputs")
    protect: bool = _switch("keep placeholders, tags, URLs and unspellable words verbatim")

    suppress_tokens: tuple[int, ...] = ()
    glossary: Glossary | None = None

    def __post_init__(self) -> None:
        for option in OPTIONS:
            value = getattr(self, option.name)
            low, high = option.metadata["range"]
            whole = option.type is int
            typed = isinstance(value, numbers.Integral if whole else numbers.Real)
            typed &= not isinstance(value, bool) or option.name == "early_stopping"
            if not typed or not low <= value <= high:
                raise InputError(
                    f"{option.name} must be a {'whole ' if whole else ''}number from {low} to "
                    f"{high}; got {value!r}."
                )
            object.__setattr__(self, option.name, int(value) if whole else float(value))
        for switch in SWITCHES:
            if not isinstance(value := getattr(self, switch.name), bool):
                raise InputError(f"{switch.name} must be True or False; got {value!r}.")
        if self.n_best > self.beam_size and not self.sampling:
            raise InputError(
                f"n_best={self.n_best} is more than beam_size={self.beam_size}. Raise beam_size."
            )

    @property
    def sampling(self) -> bool:
        return self.temperature > 0 or self.top_k > 0 or self.top_p < 1

    def describe(self) -> dict[str, Any]:
        """The options as JSON values."""
        values = {each.name: getattr(self, each.name) for each in dataclasses.fields(self)}
        return values | {"glossary": self.glossary and dict(self.glossary.terms)}

    @classmethod
    def from_description(
        cls, values: dict[str, Any], tokenizer: Tokenizer | None
    ) -> "SearchOptions":
        terms = {  # format 1 has a term's ids
            words: tokenizer.decode(term).strip() if tokenizer and isinstance(term, list) else term
            for words, term in (values.get("glossary") or {}).items()
        }
        suppressed = tuple(values.get("suppress_tokens", ()))
        glossary = Glossary(terms) if terms else None
        return dataclasses.replace(cls(**values), glossary=glossary, suppress_tokens=suppressed)


OPTIONS = [each for each in dataclasses.fields(SearchOptions) if "range" in each.metadata]
SWITCHES = [each for each in dataclasses.fields(SearchOptions) if "switch" in each.metadata]
SEARCH_INPUTS = OPTIONS + [each for each in SWITCHES if "input" in each.metadata]
