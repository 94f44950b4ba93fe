"""Showing the table of search options to `help()` and to a notebook's completion."""

import inspect
import textwrap
from collections.abc import Callable
from typing import Any, TypeVar

from keras_seq2seq.docstrings import filled
from keras_seq2seq.runtime.option_kinds import Number, Option
from keras_seq2seq.runtime.options import OPTIONS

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
