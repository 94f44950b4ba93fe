"""The spans that `protect` keeps verbatim, whatever the vocabulary."""

from enum import IntEnum

from keras_seq2seq.text.characters import NEWLINE, WHITE
from keras_seq2seq.text.patterns import Patterns, Rule


class SpanKind(IntEnum):
    """All but the first keep their order, which is what nests tags properly."""

    FREE = 1
    ORDERED = 2
    OPENING_TAG = 3
    CLOSING_TAG = 4
    BAR = 5  # it parts the cells of a table, and the plural forms of a message


_ALNUM, _WORD = "[A-Za-z0-9]", "[A-Za-z0-9_]"
_NOT_A_START = f"[^{WHITE}\"'“„«>]"

_FORMAT = r"[\-+#']{0,2}(?:[0-9]+|\*)?(?:\.(?:[0-9]+|\*))?(?:hh?|ll?|[Lzjt])?[cdefgiopqsuvxEFGX@]"
_CASE = r" *(?:=[0-9]+|zero|one|two|few|many|other|male|female) *\{#?"  # of an ICU message
_ANY_CASE = rf" *=?{_WORD}+ *\{{#?"
_CHOICE = rf"\{{ *{_WORD}+ *, *(?:plural|select|selectordinal) *,(?: *offset:[0-9]+ )?"
_ATTRIBUTE = rf"""{WHITE}+[A-Za-z:@_\-]+=(?:"[^"<]*"|'[^'<]*')"""
_ARGUMENT = rf"(?:[0-9]+\$|\({_WORD}+\))"

# It cannot hold "://". The rest of a URL that does is a second match, which touches the first.
_IN_URL = r"[A-Za-z0-9À-ÖØ-ӿ#=&%_~+@$*\-]"
_URL = rf"(?:[.;,?!]*(?:/|(?::+/?)?{_IN_URL}|\([{_IN_URL}/.;,?!]*\)))+"
_MAILBOX = r"[A-Za-z0-9._+\-]"
_IN_PATH = rf'[^{WHITE}:<>"|?*]'
_EMOJI = "[\u231a-\u23ff\u25aa-\u27bf\u2b05-\u2b55\U0001f000-\U0001faff]"

SPANS = Patterns(
    (
        Rule(_CHOICE + _ANY_CASE, SpanKind.ORDERED),
        Rule(r"\}" + _CASE, SpanKind.ORDERED),
        Rule(r"\}" + _ANY_CASE, SpanKind.ORDERED, not_before="[}]"),
        Rule(rf"\}}\}}|\{{(?:[:!][^{{}}{NEWLINE}]*)?\}}", SpanKind.ORDERED),
        # Spans that touch become one, so the outer braces of {{name}} need no rule.
        Rule(rf"[$%]?\{{[^{{}}{NEWLINE}]*\}}"),
        Rule(r"[$%]?\{|\}"),
        Rule(f"%[A-Za-z_]{_WORD}+%", not_after=f"[{_ALNUM}%]"),
        Rule(f"%[A-Za-z]{_WORD}*", SpanKind.ORDERED, not_before="[0-9]"),
        Rule(f"%{_ARGUMENT}{_FORMAT}"),
        Rule(f"%{_FORMAT}", SpanKind.ORDERED, not_before="[0-9]"),  # but not in 50%discount
        Rule(f"%{_FORMAT}", SpanKind.ORDERED, not_after=_ALNUM),
        Rule("%[1-9][0-9]?", not_after=_ALNUM),
        Rule(r"\$[1-9]", not_before=_ALNUM, not_after=_ALNUM),
        Rule("%%", SpanKind.ORDERED),
        Rule(rf"\$[A-Za-z_]{_WORD}*", not_before=_ALNUM),
        Rule(f"<code>[^<>{NEWLINE}]*</code>", SpanKind.ORDERED),
        Rule(f"<{_ALNUM}+(?:{_ATTRIBUTE})+{WHITE}*/?>", SpanKind.OPENING_TAG),
        Rule(f"</{_ALNUM}[^<>{NEWLINE}]*>", SpanKind.CLOSING_TAG),
        Rule(f"<(?:[A-Za-z!?][^<>{NEWLINE}]*|[0-9]+/?)>", SpanKind.OPENING_TAG),
        Rule(f"&#?{_ALNUM}+;"),
        Rule(f"`[^`{NEWLINE}]*[^`{WHITE}]`"),
        Rule(f"[a-z]{{2,8}}://{_URL}", not_before="[A-Za-z]"),
        Rule(f"://{_URL}"),
        Rule(rf"www\.{_URL}", not_before=_NOT_A_START),
        Rule(rf"{_MAILBOX}{{1,64}}@[A-Za-z0-9\-]+(?:\.[A-Za-z0-9\-]+)+", not_before=_MAILBOX),
        Rule(rf"[A-Za-z]:\\(?:{_IN_PATH}*[\p{{L}}0-9_\\])?", not_before=_ALNUM),
        Rule(rf"~?(?:/[A-Za-z0-9_.\-]*{_WORD}){{2,}}/?", not_before=_NOT_A_START),
        Rule("[0-9#*]\ufe0f\u20e3"),
        Rule(f"{_EMOJI}[\u200d\ufe0f\U000e0020-\U000e007f]*"),
        Rule(r"\\[nrt]|[<>\\^~`]", SpanKind.ORDERED),
        Rule(r"\|", SpanKind.BAR),
    )
)
