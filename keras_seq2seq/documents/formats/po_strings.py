"""The strings of a PO entry: what a model must not see of a msgid, and how a msgstr is written."""

import re
from collections import Counter
from collections.abc import Collection

from keras_seq2seq.documents.codes import Masked, with_codes
from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.text.characters import compiled

_NUMBER = r"(?:\*(?:\d+\$)?|\d+)"
_LAYOUT = rf"[-+ #0']*+{_NUMBER}?(?:\.{_NUMBER}?)?"
_PRINTF = rf"%(?:\([^()]*\)|\d+\$)?I?{_LAYOUT}(?:<\w+>|(?:hh?|ll?|[Lzjt])?[A-Za-z%@])"
_BRACES = r"\{(?:[^{}]|\{[^{}]*\})*+\}"
# By the language in a format flag: what starts or ends a directive, and the directives.
_FORMATS = {
    r".*brace|csharp|c\+\+|rust": ("{}", r"\{\{|\}\}|" + _BRACES),
    "java": ("{}", r"(?<!')'[{}][^']*'|" + _BRACES),
    "sh": ("$", r"\$(?:[A-Za-z0-9_]+|\{\w+\})"),
    "lisp|scheme": ("~", r"~(?:[-+\d,:@#vV]|'.)*+(?:/[\w:\-]+/|.)"),
    "qt|qt-plural|kde|kde-kuit|smalltalk|ycp": ("", r"%L?(?:\d+|n)"),
    "ruby": ("%", rf"%{_LAYOUT}(?:<\w+>{_LAYOUT}[A-Za-z]|\{{\w+\}})|{_PRINTF}"),
    "java-printf": ("%", r"%(?:\d+\$|<)?[-+ #,(]*[\d.]*[tT]?[A-Za-z%]"),
    "go": ("%", r"%[-+ #]*(?:\[\d+\]|[\d.*])*[A-Za-z%]"),
    "php": ("%", rf"%(?:\d+\$)?[-+ 0]*'.{_LAYOUT}[A-Za-z]|{_PRINTF}"),
    "perl": ("%", rf"%(?:\d+\$)?{_LAYOUT}v\d*[A-Za-z]|{_PRINTF}"),
    "boost": ("%", rf"%\d+%|%\|[^|]*\||{_PRINTF}"),
    "object-pascal": ("%", rf"%(?:[\d*]*:)?{_LAYOUT}[A-Za-z%]"),
    "d": ("%", rf"%-?[(|)]|%(?:\d+(?::\d*)?\$)?{_LAYOUT}(?:,[\d*]*\??)?[A-Za-z%]"),
    "gcc-internal|gfc-internal": ("%", r"%[<>'{}%]|%(?:\d+\$)?[q+#lwzt]*(?:\.[\d*$]+)?[A-Za-z@]"),
    ".*": ("%", _PRINTF),
}
_FORMAT_FLAG = re.compile("(?!no-|impossible-)(?:possible-)?(.+)-format")
_ESCAPES = {ord(raw): f"\\{x}" for raw, x in zip('\\"\n\t\r\a\b\f\v', '\\"ntrabfv', strict=True)}
_LINE = re.compile(r".{1,77}$|.{1,76} |[^ ]+ ?")  # within gettext's 79 columns


class Msgid:
    """`source` is for the model. Its flags say which directives msgfmt will compare."""

    def __init__(self, text: str, flags: Collection[str]) -> None:
        named = filter(None, map(_FORMAT_FLAG.fullmatch, flags))
        languages = [flag[1] for flag in named]
        formats = [_format_of(language) for language in languages]
        self._text, self._signs = text, "".join(signs for signs, _ in formats)
        self._directive = "|".join(pattern for _, pattern in formats) or "(?!)"
        quote = "''" if "java" in languages else "'"
        parts = with_codes(text, self._directive)
        self._masked = Masked(
            (x.replace(quote, "'") if isinstance(x, str) else x for x in parts),
            escape=lambda output: output.replace("'", quote),
        )
        self.source = self._masked.text

    def msgstr(self, output: str) -> str:
        text = self._masked.restored(output)
        for sign in self._signs:
            if text.count(sign) != self._text.count(sign):
                raise Untranslatable(
                    f"Its output has a {sign!r} more or less than its format string."
                )
        own, found = (Counter(compiled(self._directive).findall(x)) for x in (self._text, text))
        if changed := (own - found) + (found - own):  # as when a letter runs on from $name
            raise Untranslatable(f"Its output and its format string differ in {min(changed)!r}.")
        return text


def _format_of(language: str) -> tuple[str, str]:
    return next(format for names, format in _FORMATS.items() if re.fullmatch(names, language))


def field_lines(keyword: str, text: str, wrap: bool = True) -> list[str]:
    """Broken after each line feed and at spaces, as gettext's tools do."""
    lines = [line.translate(_ESCAPES) for line in re.findall(r".*\n|.+", text)]
    if len(lines) == 1 and len(f'{keyword} "{lines[0]}"') < 80:
        return [f'{keyword} "{lines[0]}"']
    pieces = (piece for line in lines for piece in (_LINE.findall(line) if wrap else [line]))
    return [f'{keyword} ""', *(f'"{piece}"' for piece in pieces)]
