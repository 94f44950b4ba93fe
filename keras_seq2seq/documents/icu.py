"""The frame and the apostrophes of an ICU message, such as {n, plural, one {# file} other {…}}.

No library gives the offsets of the parts, and printing a parsed message respells it.
"""

import re
from collections.abc import Iterator

from keras_seq2seq.documents.codes import ALONE, outside_spans, replaced
from keras_seq2seq.text.characters import compiled

# With their apostrophes these mean the same in the output, whether or not the message is ICU's.
QUOTED = r"(?<!')(?P<quote>''?)(?:[{}]+(?:[^'\s{}]+\}+)?|</?\w*>?|>)(?P=quote)(?!')"
QUOTED_IN_A_CASE = r"(?<!')'[{}#][^']*'"

_CASE = r"\s*(?:offset:\s*\d+\s+)?=?[\w.-]+\s*\{"
_CHOICE = rf"\{{\s*[\w.]+\s*,\s*(?:plural|select|selectordinal)\s*,{_CASE}"
_TOKEN = re.compile(
    rf"(?P<choice>{_CHOICE})|(?P<quoted>''|'[{{}}#][^']*')|(?P<variable>\{{[^{{}}]*\}})"
    rf"|(?P<next>\}}{_CASE})|(?P<end>\}}\s*\}})"
)


def frame(message: str) -> Iterator[tuple[int, int]]:
    """The ranges between which the texts of the cases stand."""
    depth = 0
    for token in _TOKEN.finditer(message if re.search(_CHOICE, message) else ""):
        if token.lastgroup == "choice" or (depth and token.lastgroup in ("next", "end")):
            depth += {"choice": 1, "next": 0, "end": -1}[token.lastgroup or ""]
            yield token.span()


def doubles_apostrophes(message: str) -> bool:
    """As in "It''s ''{name}''", which ICU allows and Java demands."""
    doubled = compiled(r"\p{L}''\p{L}|''\{\w+\}''").search(message)
    return bool(doubled) and not compiled(r"\p{L}'\p{L}").search(message)


def starts_quoting(text: str, following: str) -> bool:
    """Whether an apostrophe would hide the syntax after it, as in l'{name} or {un po'}."""
    outside, text = outside_spans(text), text + following
    # A code may itself end in an apostrophe.
    found = re.finditer(rf"'(?=[{{}}<>#])|(?<={re.escape(ALONE)})'", text)
    return any(outside[each.start() : each.end()] == "'" for each in found)


def with_curly_apostrophes(text: str) -> str:
    """Unlike doubled ones, they are right whichever library formats the message."""
    opened = replaced(text, r"(?<![^\s(\[])'(?=[^\s'][^']*')", "‘")
    return replaced(opened, "'", "’")
