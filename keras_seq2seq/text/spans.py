"""The spans that `protect` keeps verbatim, whatever the vocabulary."""

from enum import IntEnum

from keras_seq2seq.text.characters import LETTER, NEWLINE, SPACE, WHITE, Patterns, Rule, compiled


class SpanKind(IntEnum):
    """From `ORDERED` on they keep their order, which is what nests tags properly."""

    FREE = 1
    EMOJI = 2
    ENTITY = 3
    NUMBER = 4  # no rule finds it: the model has changed it once
    ORDERED = 5
    OPENING_TAG = 6
    CLOSING_TAG = 7
    BAR = 8  # it parts the cells of a table, and the plural forms of a message
    SPECIAL = 9  # a special token, which the model must see as it is
    PROSE = 10  # it only starts like a span, and counts as none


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
_BBCODE = (
    "(?:url|img|email|quote|code|color|colour|bgcolor|size|font|center|left|right|indent|list|ul|"
    "ol|li|table|tr|td|th|sub|sup|strike|spoiler|h[1-6]|[bius])"
)
_BBCODE = f"(?:{_BBCODE}|{_BBCODE.upper()})"
# In a quotation, brackets mark a letter whose case was changed.
_RECASED = r"\[[Ss]\](?:he|o|ome|uch|ince)|\[[Ii]\][fnst]|\[[Bb]\](?:ut|y|ecause|oth)|\[[Uu]\]nder"
_LARGE = "(?:[MmBb]illi[oó]n|[Tt]rillion|[Mm]illiard|[Mm]illon|[Tt]housand|mil |bn|Mio|Mrd)"

SPANS = Patterns(
    (
        Rule(_CHOICE + _ANY_CASE, SpanKind.ORDERED),
        Rule(r"\}" + _CASE, SpanKind.ORDERED),
        Rule(r"\}" + _ANY_CASE, SpanKind.ORDERED, not_before="[}]"),
        Rule(rf"\}}\}}|\{{(?:[:!][^{{}}{NEWLINE}]*)?\}}", SpanKind.ORDERED),
        # Spans that touch become one, so the outer braces of {{name}} need no rule.
        Rule(rf"[$%]?\{{[^{{}}{NEWLINE}]*\}}"),
        Rule(r"[$%]?\{|\}"),
        Rule(f"%[A-Za-z_]{_WORD}+%", not_before="[0-9]", not_after=f"[{_ALNUM}%]"),
        Rule(f"%[A-Za-z]{_WORD}*", SpanKind.ORDERED, not_before="[0-9]"),
        Rule(f"%{_ARGUMENT}{_FORMAT}"),
        Rule(f"%{_FORMAT}", SpanKind.ORDERED, not_before="[0-9]"),  # but not in 50%discount
        Rule(f"%{_FORMAT}", SpanKind.ORDERED, not_after=_ALNUM),
        Rule("%[0-9]{1,2}[.,][0-9]", SpanKind.PROSE),  # a Turkish percentage
        Rule(f"[0-9]{SPACE}%ig", SpanKind.PROSE),  # and a German one
        Rule("%[1-9][0-9]?", not_after=_ALNUM),
        Rule(rf"\$[1-9](?:[.,\-–][0-9]|{SPACE}[0-9]{{3}}|[{SPACE}\-]{_LARGE})", SpanKind.PROSE),
        Rule(rf"\$(?:(?:US|AU|CA|NZ|HK){SPACE}?|[ACS][0-9][.,]?)[0-9]{_WORD}*", SpanKind.PROSE),
        Rule(r"\$[1-9]", not_before=_ALNUM, not_after=_ALNUM),
        Rule("%%", SpanKind.ORDERED),
        Rule(rf"\$[A-Za-z_]{_WORD}*", not_before=_ALNUM),
        Rule(f"<code>[^<>{NEWLINE}]*</code>", SpanKind.ORDERED),
        Rule(f"<{_ALNUM}+(?:{_ATTRIBUTE})+{WHITE}*/?>", SpanKind.OPENING_TAG),
        Rule(f"</{_ALNUM}[^<>{NEWLINE}]*>", SpanKind.CLOSING_TAG),
        Rule(f"<(?:[A-Za-z!?][^<>{NEWLINE}]*|[0-9]+/?)>", SpanKind.OPENING_TAG),
        Rule(rf"\[(?:{_BBCODE}(?: [a-z]+)?=[^\[\]{NEWLINE}]*|\*)\]", SpanKind.OPENING_TAG),
        Rule(_RECASED, SpanKind.PROSE, not_after=LETTER),
        Rule(rf"\[{_BBCODE}\]", SpanKind.OPENING_TAG),
        Rule(rf"\[/{_BBCODE}\]", SpanKind.CLOSING_TAG),
        Rule(f"&(?:#[0-9]+|#[xX][0-9A-Fa-f]+|[A-Za-z]{_ALNUM}+);", SpanKind.ENTITY),
        Rule(f"`[^`{NEWLINE}]*[^`{WHITE}]`", not_before=LETTER),
        Rule(f"[a-z]{{2,8}}://{_URL}", not_before="[A-Za-z]"),
        Rule(f"://{_URL}"),
        Rule(rf"www\.{_URL}", not_before=_NOT_A_START),
        Rule(rf"{_MAILBOX}{{1,64}}@[A-Za-z0-9\-]+(?:\.[A-Za-z0-9\-]+)+", not_before=_MAILBOX),
        Rule(rf"[A-Za-z]:\\(?:{_IN_PATH}*[\p{{L}}0-9_\\])?", not_before=_ALNUM),
        Rule(rf"~?(?:/[A-Za-z0-9_.\-]*{_WORD}){{2,}}/?", not_before=_NOT_A_START),
        Rule("[0-9#*]\ufe0f\u20e3", SpanKind.EMOJI),
        Rule(f"{_EMOJI}[\u200d\ufe0f\U000e0020-\U000e007f]*", SpanKind.EMOJI),
        Rule("[\\p{Emoji}--[0-9#*]]\ufe0f", SpanKind.EMOJI),
        Rule(r"\\[nrt]|[<>\\^~]", SpanKind.ORDERED),
        Rule("`", SpanKind.ORDERED, not_before=LETTER),  # in a word, it is an apostrophe
        Rule("`", SpanKind.ORDERED, not_after=LETTER),
        Rule(r"\|", SpanKind.BAR),
    )
)


# Every rule needs one of these. Most sentences have none, and looking for one is far quicker.
CLUE = r"[^\p{L}0-9 .,:;!?'\"()\-]|www\."


def spans_in(text: str) -> list[str]:
    return sorted(text[start:end] for start, end, _ in SPANS.find(text))


def span_kinds(text: str) -> bytes:
    """For each character, the kind of the span that covers it, or 0."""
    if not compiled(CLUE).search(text):
        return bytes(len(text))
    return bytes(SPANS.kinds(text)).replace(bytes([SpanKind.PROSE]), b"\0")
