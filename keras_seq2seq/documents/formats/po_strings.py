"""The strings of a PO entry: what a model must not see of a msgid, and how a msgstr is written."""

import re
from collections.abc import Collection

from keras_seq2seq.documents.codes import Masked, with_codes
from keras_seq2seq.documents.document import Untranslatable
from keras_seq2seq.text.characters import blanked, compiled
from keras_seq2seq.text.spans import span_kinds

_PRINTF = r"%(?:\(\w+\)|\d+\$)?[-+ #0']*(?:\*(?:\d+\$)?|\d+)?(?:\.(?:\*(?:\d+\$)?|\d*))?"
# By the start of a format flag: what starts or ends a directive, and the directives.
_FORMATS = {
    r".*brace|java(?!script|-printf)|csharp|c\+\+|rust": ("{}", r"\{[^{}]*\}"),
    "sh": ("$", r"\$\w+"),
    "lisp|scheme": ("~", r"~[\d,:@]*."),
    "": ("%", rf"{_PRINTF}(?:<\w+>|(?:hh?|ll?|[Lzjt])?[A-Za-z%])"),
}
# A menu's access key, as in "&Open", "Sa&ve" or "_Open", but not in "R&D" or "&amp;".
_ACCESS_KEY = r"(?<![&\p{Lu}])&(?=\p{L})(?!\w+;)|(?<!&)&(?=\p{Ll})(?!\w+;)|(?<!\w)_(?=\p{Lu}\p{Ll})"
_ESCAPES = str.maketrans(
    dict(zip('\\"\n\t\r\a\b\f\v', (f"\\{x}" for x in '\\"ntrabfv'), strict=True))
)
_LINE = re.compile(r".{1,77}$|.{1,76} |[^ ]+ ?")  # within gettext's 79 columns


class Msgid:
    """`source` is for the model. Its flags say which directives msgfmt will compare."""

    def __init__(self, text: str, flags: Collection[str]) -> None:
        kinds = [x for x in flags if x.endswith("-format") and not x.startswith("no-")]
        formats = [next(v for k, v in _FORMATS.items() if re.match(k, x)) for x in kinds]
        self._text, self._signs = text, "".join(signs for signs, _ in formats)
        self._doubles_quotes = "java-format" in kinds
        text = text.replace("''", "'") if self._doubles_quotes else text
        keys = list(compiled(_ACCESS_KEY).finditer(_outside_spans(text)))
        self._key = text[keys[0].start() : keys[0].end() + 1] if len(keys) == 1 else ""
        if self._key:
            text = text[: keys[0].start()] + text[keys[0].end() :]
        directives = re.compile("|".join(pattern for _, pattern in formats) or "(?!)")
        self._masked = Masked(with_codes(text, directives))
        self.source = self._masked.text

    def msgstr(self, output: str) -> str:
        text = self._masked.restored(self._with_key(output) if self._key else output)
        for sign in self._signs:
            if text.count(sign) != self._text.count(sign):
                raise Untranslatable(
                    f"Its output has a {sign!r} more or less than its format string."
                )
        return text.replace("'", "''") if self._doubles_quotes else text

    def _with_key(self, output: str) -> str:
        """It goes before the same letter, else before the first."""
        sign, letter = self._key[0], self._key[1]
        outside = _outside_spans(output)
        found = compiled(f"(?i){letter}").search(outside) or compiled(r"\p{L}").search(outside)
        return f"{output[: found.start()]}{sign}{output[found.start() :]}" if found else output


def _outside_spans(text: str) -> str:
    return blanked(text, span_kinds(text), " ")


def field_lines(keyword: str, text: str, wrap: bool = True) -> list[str]:
    """Broken after each line feed and at spaces, as gettext's tools do."""
    lines = [line.translate(_ESCAPES) for line in re.findall(r".*\n|.+", text)]
    if len(lines) == 1 and len(f'{keyword} "{lines[0]}"') < 80:
        return [f'{keyword} "{lines[0]}"']
    pieces = (piece for line in lines for piece in (_LINE.findall(line) if wrap else [line]))
    return [f'{keyword} ""', *(f'"{piece}"' for piece in pieces)]
