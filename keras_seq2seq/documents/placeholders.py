"""What a program reads in a message, besides the spans that `protect` knows."""

from keras_seq2seq.documents.icu import QUOTED, QUOTED_IN_A_CASE
from keras_seq2seq.text.characters import compiled, is_in

_LINK_END = r"\]\((?:[^()\[\s]+|inflect: \w+)\)"  # Markdown, Swift
_BBCODE = r"\[(?P<tag>\w+)(?:[ =][^\[\]]*)?\](?=.{0,1000}?\[/(?P=tag)\])"
_DATE_FIELD = "(?:[yY]{2,4}|M{2,4}|dd|DD|[Hh]{2}|mm|ss|SS)"
_ANYWHERE = (
    r"\[(?P<whole>img|code|url)\][^\[\]]+\[/(?P=whole)\]",  # BBCode round no words
    rf"(?P<opening>[!^]?\[(?=[^\[\]]*+{_LINK_END})|{_BBCODE})",
    rf"(?P<closing>{_LINK_END}|\[/\w+\])",
    r"<(?:\d+:)?\d\d:\d\d\.\d+>",  # a time in WebVTT
    r"\$t\([^()]*\)",  # i18next
    r"@(?:\.\w+)?:[\w.]*\w",  # Vue I18n
    r"\$\w+\$",  # browser extensions
    r"%(?:\d+\$)?#@\w+@|\$\(\w+\)",  # Xcode
    r"\[\[\w+\]\]",  # templates
    r"(?<![\w:])(?::[\w\-]+){1,2}:`[^`]+`|``[^`]+``|`\w[^`]*`__?(?!\w)",  # reStructuredText
    r"""(?<![^\s(\["'“‘*/\-])\|\w(?:[\w .\-]*\w)?\|_{0,2}(?![^\s)\]"'”’*/\-.,:;!?])""",
    r"(?<![\w:]):[a-z_]\w+",  # Laravel
    r"%\(\w+\)[-+#\d.]*[a-z]|%[\d.]*<PRI\w+>|%<\w+>[-+#\d.]*[a-z]",  # Python, C and Ruby
    r"(?<!\d)%[\-_][A-Za-z]\b",  # strftime
    rf"\b{_DATE_FIELD}(?:[\-/.:]{_DATE_FIELD})+\b",
    r"""(?<![^\s\[("'])(?:--[a-z][\w\-]*|-[A-Za-z](?![\w'’]))""",  # a program's options
)
_UNSPOKEN = (
    # A variable, as Ren'Py writes it. "[New]" by itself is a label, and "[T]he" a quotation.
    r"(?!^\[\p{Lu}\p{Ll}+\]$|\[\p{Lu}\]\p{Ll})\[[A-Za-z_][\w.]*(?:[!:][\w.,]+)?\]",
    r"\[\w+(?: \w+)?=[^\[\]]*\]",  # BBCode that closes on another line, or never
    QUOTED,
)

# The letters of Unicode's, Moment's and PHP's patterns, and text in the quotes of each.
_FIELD = r"(?:(?:(?P<x>[A-Za-z])(?P=x)++)++|Do|jS|[A-Za-z])(?![A-Za-z])"
_DATE_PATTERN = rf"(?:{_FIELD}|'[^']*+'|\[[^\[\]]*+\]|\\.|[\s\-/.,:()])++"
_SURELY_A_DATE = (
    r"yy|YY|MMM|LLL|EEE|ddd|\b(?:[Hh]{1,2}:mm|mm:ss|[gGhH]:i|[FMN] jS?|jS? [FMN]|[FM],? Y)\b"
    r"|\b[dDjmMnyY]{1,2}[\-/.][dDjmM]{1,2}\b"
)


def placeholders(spoken: bool, in_a_case: bool) -> str:
    """A pattern for `with_codes`. In a subtitle, "[laughs]" is text."""
    return "|".join(_ANYWHERE + _UNSPOKEN * (not spoken) + (QUOTED_IN_A_CASE, "#") * in_a_case)


def is_date_pattern(text: str) -> bool:
    """Such as "MMMM d, yyyy" or "F j, Y"."""
    return is_in(_DATE_PATTERN, text) and compiled(_SURELY_A_DATE).search(text) is not None
