"""Codes that `protect` does not know, dressed as spans that it does."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache
from typing import NamedTuple

from keras_seq2seq.text import spans
from keras_seq2seq.text.characters import blanked, compiled

# `protect` keeps all three in order, so they need no numbers.
OPENING, CLOSING, ALONE = "<c>", "</c>", "{:c}"
MARKS = re.compile("({})".format("|".join(map(re.escape, (OPENING, CLOSING, ALONE)))))

span_kinds = lru_cache(8)(spans.span_kinds)  # each step of cutting a message asks again


class Code(NamedTuple):
    text: str  # as the file spells it
    mark: str = ALONE


class Masked:
    """`text` has a mark for each code. Text that looks like a mark counts as a code too."""

    def __init__(self, parts: Iterable[str | Code], escape: Callable[[str], str] = str) -> None:
        self._escape = escape
        self._codes: list[Code] = []
        shown = []
        for part in parts:
            if isinstance(part, Code):
                self._codes.append(part)
            else:
                self._codes += (Code(escape(mark), mark) for mark in MARKS.findall(part))
            shown.append(part.mark if isinstance(part, Code) else part)
        self.text = "".join(shown)

    def restored(self, output: str) -> str:
        """`output` has the marks of `text`, in their order."""
        first, *rest = MARKS.split(output)
        after = zip(self._codes, map(self._escape, rest[1::2]), strict=True)
        return self._escape(first) + "".join(code.text + text for code, text in after)


def with_codes(text: str, pattern: str) -> Iterator[str | Code]:
    """Makes a code of each match, unless `protect` would keep all of it anyway.

    The groups `opening` and `closing` match the codes that enclose text.
    """
    done, kinds = 0, None
    for found in compiled(pattern).finditer(text):
        kinds = kinds or span_kinds(text)
        if not all(kinds[found.start() : found.end()]):
            mark = {"opening": OPENING, "closing": CLOSING}.get(found.lastgroup or "", ALONE)
            yield from (text[done : found.start()], Code(found[0], mark))
            done = found.end()
    yield text[done:]


def outside_spans(text: str) -> str:
    """With spaces for all that `protect` keeps."""
    return blanked(text, span_kinds(text), " ")


def replaced(text: str, pattern: str, new: str) -> str:
    """Replaces the matches that start outside the spans."""
    kinds = span_kinds(text)
    return compiled(pattern).sub(lambda old: old[0] if kinds[old.start()] else new, text)
