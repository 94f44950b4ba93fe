"""Search options, under the names that they have in Python, in commands and in exported files."""

import os
from collections.abc import Iterable, Mapping
from enum import IntEnum
from types import SimpleNamespace
from typing import Annotated, Any, NoReturn, Self, TypedDict, get_type_hints

from keras_seq2seq.errors import InputError
from keras_seq2seq.runtime.option_kinds import (
    Choice,
    Level,
    Number,
    Option,
    Processor,
    SearchSwitch,
    Switch,
    Text,
)
from keras_seq2seq.runtime.tasks import Task
from keras_seq2seq.text.terms import Glossary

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
    # The output failed this check, and no repair mended it.
    MISSING_SPAN = 3
    CHANGED_NUMBER = 4
    SHORTENED = 5
    REPETITIVE = 6
    PAST_WINDOW = 7  # a summariser's source is longer than any that it was trained on


class Options(TypedDict, total=False):
    """The one table of options. Flags, checks, graph inputs, metadata and help follow from it.

    It is a `TypedDict` so that editors complete the names. None leaves an option at the model's
    default.
    """

    beam_size: Annotated[
        int | None, Number(4, 1, 1024, "hypotheses kept alive; 1 is greedy search")
    ]
    n_best: Annotated[
        int | None, Number(1, 1, 1024, "outputs returned for each source, best first")
    ]
    max_length: Annotated[
        int | None,
        Number(0, 0, MAX_LENGTH, "most tokens to generate; 0 follows each source's own length"),
    ]
    min_length: Annotated[int | None, Number(0, 0, MAX_LENGTH, "fewest tokens before the end")]
    length_penalty: Annotated[
        float | None,
        Number(1.0, -8, 8, "a score is the summed log-probability over length ** this"),
    ]
    early_stopping: Annotated[
        int | None,
        Level(
            0,
            0,
            2,
            "stop when 0: nothing can win, 1: a beam has ended, 2: none alive beats that beam",
        ),
    ]
    repetition_penalty: Annotated[
        float | None,
        Processor(
            1.0, 0.01, 100, "multiplies the log-probability of a token that was generated before"
        ),
    ]
    no_repeat_ngram_size: Annotated[
        int | None, Processor(0, 0, 16, "no run of this many tokens may occur twice")
    ]
    temperature: Annotated[
        float | None, Number(0.0, 0, 100, "above 0, sample instead of searching")
    ]
    top_k: Annotated[int | None, Number(0, 0, 2**31 - 1, "sample among this many likeliest tokens")]
    top_p: Annotated[
        float | None, Number(1.0, 0, 1, "sample among the likeliest tokens with this much mass")
    ]
    seed: Annotated[int | None, Number(0, 0, 2**31 - 1, "decides the samples")]
    max_memory: Annotated[
        float | None,
        Number(3.0, 0.001, MAX_MEMORY, "GiB that a search may take beside the weights"),
    ]
    allow_unknown: Annotated[bool | None, SearchSwitch("let outputs hold the unknown token")]
    task: Annotated[
        str | None,
        Choice(Task.MAP, "what the model does, which decides the checks and the next two options"),
    ]
    split_sentences: Annotated[
        bool | None, Switch("generate for each sentence, and join the outputs")
    ]
    protect: Annotated[
        bool | None, Switch("keep placeholders, tags, URLs and unspellable words verbatim")
    ]
    repair: Annotated[
        bool | None,
        Switch(
            "check a translation for changed numbers, omissions and loops, and search it again",
            default=True,
        ),
    ]
    suppress_tokens: Annotated[
        Iterable[int | str] | None, Option((), "tokens, as ids or texts, that are never generated")
    ]
    glossary: Annotated[
        Mapping[str, str] | Iterable[tuple[str, str]] | str | os.PathLike[str] | None,
        Option(None, "source terms and their target terms: a dict, pairs or a file of pairs"),
    ]
    source_language: Annotated[
        str | None, Text("CODE", "the language to translate from, if the model must be told")
    ]
    target_language: Annotated[
        str | None,
        Text("CODE", "the language to translate into, such as de, if the model has several"),
    ]
    prefix: Annotated[
        str | None,
        Text(
            "TEXT",
            'goes before every source in the place of the model\'s own, as "summarize: " does',
        ),
    ]


OPTIONS: dict[str, Option] = {
    name: hint.__metadata__[0]
    for name, hint in get_type_hints(Options, include_extras=True).items()
}
GREEDY: Mapping[str, Any] = {"beam_size": 1, "n_best": 1}


def options_of_kind(*kinds: type[Option]) -> dict[str, Any]:
    return {name: option for name, option in OPTIONS.items() if isinstance(option, kinds)}


class SearchOptions(SimpleNamespace):
    """A checked value for every option, as attributes that cannot be set."""

    def __init__(self, **given: Any) -> None:
        check_names(given)
        values = {name: x.checked(name, given.get(name, x.default)) for name, x in OPTIONS.items()}
        super().__init__(**values)
        if self.n_best > self.beam_size and not self.sampling:
            raise InputError(
                f"n_best={self.n_best} is more than beam_size={self.beam_size}. Raise beam_size."
            )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"Use replace({name}=...).")

    def replace(self, **changes: Any) -> Self:
        return type(self)(**vars(self) | changes)

    @property
    def sampling(self) -> bool:
        return self.temperature > 0 or self.top_k > 0 or self.top_p < 1

    def check_work(self) -> None:
        """Refuses options under which no source could be searched."""
        if self.beam_size * self.max_length > MAX_ROW_WORK:
            raise InputError(f"beam_size times max_length may be {MAX_ROW_WORK:,} at most.")

    def describe(self) -> dict[str, Any]:
        """The options as JSON values."""
        return vars(self) | {"glossary": self.glossary and dict(self.glossary.terms)}

    @classmethod
    def from_description(cls, values: dict[str, Any]) -> Self:
        suppressed, terms = tuple(values.get("suppress_tokens", ())), values.get("glossary")
        glossary = Glossary(terms) if terms else None
        return cls(**values | {"glossary": glossary, "suppress_tokens": suppressed})


def check_names(names: Iterable[str]) -> None:
    for name in names:
        if name not in OPTIONS:
            raise InputError(f"{name} is not a search option. They are: {', '.join(OPTIONS)}.")
