"""Search options, under the names that they have in Python, in commands and in exported files."""

import inspect
import numbers
import os
import textwrap
from collections.abc import Callable, Iterable, Mapping
from enum import IntEnum, StrEnum
from types import SimpleNamespace
from typing import Annotated, Any, NoReturn, Self, TypedDict, TypeVar, get_type_hints

from keras_seq2seq.docstrings import filled
from keras_seq2seq.errors import InputError, check_choice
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


class Task(StrEnum):
    """What a model is for. That decides how its text is handled, and what its outputs must hold."""

    TRANSLATE = "translate"  # its output says everything in its source
    SUMMARIZE = "summarize"  # its output says some of it
    TRANSCRIBE = "transcribe"  # its sources are vectors
    MAP = "map"  # any other string to a string, such as a date or a spelling

    @property
    def defaults(self) -> dict[str, bool]:
        """The search options that follow from it, unless they are given."""
        return {
            "split_sentences": self == Task.TRANSLATE,
            "protect": self in (Task.TRANSLATE, Task.SUMMARIZE),
        }


PREFIX_STARTS = {Task.TRANSLATE: "translate", Task.SUMMARIZE: "summar"}


def task_of_prefix(prefix: str) -> Task:
    """What a prefix asks of T5."""
    asked = prefix.lower().lstrip()
    return next((task for task, x in PREFIX_STARTS.items() if asked.startswith(x)), Task.MAP)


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

    def __init__(self, base: "SearchOptions | None" = None, /, **given: Any) -> None:
        """What is not given comes from `base`, or else is at its default."""
        check_names(given)
        values = vars(base) if base else {name: x.default for name, x in OPTIONS.items()}
        super().__init__(**values | {x: OPTIONS[x].checked(x, given[x]) for x in given})
        if self.n_best > self.beam_size and not self.sampling:
            raise InputError(
                f"n_best={self.n_best} is more than beam_size={self.beam_size}. Raise beam_size."
            )

    def __setattr__(self, name: str, value: Any) -> NoReturn:
        raise AttributeError(f"Use replace({name}=...).")

    def replace(self, **changes: Any) -> Self:
        return type(self)(self, **changes)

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


F = TypeVar("F", bound=Callable[..., Any])


def takes_options(like: Callable[..., Any] | None = None) -> Callable[[F], F]:
    """Lists the options at the docstring's `{options}`, and in the signature in place of `**`.

    A function that hands its arguments on to `like` shows that one's parameters, but for the first.
    """

    def decorate(function: F) -> F:
        first, *_ = inspect.signature(function).parameters.values()
        _, *own, _ = inspect.signature(like or function).parameters.values()
        kind = inspect.Parameter.KEYWORD_ONLY
        options = [inspect.Parameter(name, kind, default=None) for name in OPTIONS]
        signature = inspect.signature(function).replace(parameters=[first, *own, *options])
        function.__signature__ = signature  # type: ignore[attr-defined]
        return filled(options=_SECTION)(function)

    return decorate


def _entry(name: str, option: Option) -> str:
    text = f"{name}: {option.help[0].upper()}{option.help[1:]}."
    if isinstance(option, Number):
        text += f" From {option.low:,} to {option.high:,}; {option.default} for a new model."
    return textwrap.fill(text, 88, initial_indent=" " * 4, subsequent_indent=" " * 8)


_SECTION = "\n".join(
    ["", "Search options, each of which is the model's default if left out:"]
    + [_entry(name, option) for name, option in OPTIONS.items()]
)
