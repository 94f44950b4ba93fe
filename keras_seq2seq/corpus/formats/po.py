"""gettext PO catalogues, an entry at a time.

polib and Babel hold the whole file, leave octal escapes undecoded, and read a string without its
closing quote as if its last letter were one. polib also refuses "#comment" and "#,fuzzy", and Babel
keeps only the first translation of a repeated msgid.
"""

import codecs
import gettext
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from keras_seq2seq.corpus.files import BLOCK, DataFile, TextFile
from keras_seq2seq.corpus.formats.bilingual import Unit, directed_rows, locale_in_name, with_locale
from keras_seq2seq.corpus.reading import MAX_LINE, Reading, Rows, too_long
from keras_seq2seq.errors import InputError

CHARSET = re.compile(
    rb'(?im)^[ \t]*+(?:msgstr[ \t]*+)?"(?>.*?Content-Type:).*?charset=(?!CHARSET)([\w.:-]+)'
)
_HEADER = re.compile(r'(?m)^msgid\s*+""\s*+msgstr((?:\s*+"(?:[^"\\\n]|\\.)*+")++)')
_LINE = re.compile(r'(msgctxt|msgid|msgid_plural|msgstr(?:\[\d+\])?)?\s*"((?:[^"\\]++|\\.)*+)"')
_ESCAPES = re.compile(r"""(?:\\(?:[abfnrtv"'\\]|[0-3]?[0-7]{1,2}|x[0-9a-fA-F]{2}))+""")
OBSOLETE = "an obsolete entry"
_FLAWS = {"#~": OBSOLETE, "fuzzy": "a fuzzy translation"}


@dataclass
class Entry:
    line: int = 0
    marks: set[str] = field(default_factory=set)
    fields: dict[str, list[str]] = field(default_factory=dict)
    lines: dict[str, tuple[int, int]] = field(default_factory=dict)  # each field's first and last
    flags_line: int = 0
    body_line: int = 0  # the first after the comments that go before the flags

    def __getitem__(self, keyword: str) -> str:
        return "".join(self.fields.get(keyword, ()))

    @property
    def is_header(self) -> bool:
        return not self["msgid"] and "msgctxt" not in self.fields


def rows(file: DataFile, reading: Reading) -> Rows:
    text = TextFile(file, reading.encoding, CHARSET)
    locale = locale_in_name(file, reading)

    def read() -> Iterator[Unit]:
        languages, forms = _languages("", locale), (0, 1)
        for entry in entries(text):
            if entry.is_header:
                header = entry["msgstr"]
                if header.strip():
                    languages = _languages(header, locale)
                    forms = _plural_forms(header, f"{file.name}, line {entry.line}")
                continue
            flaw = next((cause for mark, cause in _FLAWS.items() if mark in entry.marks), None)
            if "#~" in entry.marks and reading.sources_only:
                continue
            keywords = {"msgid": "msgstr"}
            if "msgid_plural" in entry.fields:
                keywords = {"msgid": f"msgstr[{forms[0]}]", "msgid_plural": f"msgstr[{forms[1]}]"}
            for source, target in keywords.items():
                yield Unit(entry.line, (entry[source], entry[target]), languages, flaw)

    return directed_rows(read, reading)


def declared_languages(file: DataFile, reading: Reading) -> tuple[str, str]:
    """From the header alone. Tags are ASCII, so they show whatever the encoding."""
    start = file.start(BLOCK).decode("ascii", "ignore").replace("\0", "")
    header = _HEADER.search(start)
    strings = (found[2] for found in _LINE.finditer(header[1].strip())) if header else ()
    return _languages("".join(strings).replace("\\n", "\n"), locale_in_name(file, reading))


def _languages(header: str, locale: str) -> tuple[str, str]:
    return with_locale(
        header_value(header, "X-Source-Language"), header_value(header, "Language"), locale
    )


def entries(text: TextFile) -> Iterator[Entry]:
    entry, keyword, size = Entry(), "", 0
    for number, line in enumerate(text.lines(), start=1):
        line = line.strip()
        obsolete = line.startswith("#~") and not line.startswith("#~|")
        line = line[2:].lstrip() if obsolete else line
        if not line:
            continue
        if keyword.startswith("msgstr") and line.startswith(("#", "msgid", "msgctxt")):
            yield entry
            entry, keyword, size = Entry(), "", 0
        if line.startswith(("#|", "msg")):
            entry.body_line = entry.body_line or number
        if line.startswith("#"):
            if line.startswith("#,"):
                entry.marks.update(map(str.strip, line[2:].split(",")))
                entry.flags_line = number
            continue
        match = _LINE.fullmatch(line)
        if not match and obsolete:
            continue
        if not match or not (match[1] or keyword) or match[1] in entry.fields:
            raise InputError(
                f"{text.name}, line {number}: {line!r:.60} is not valid PO here. An entry has one "
                "msgid and its msgstr, each with nothing but quoted text."
            )
        if (size := size + len(line)) > MAX_LINE:
            raise too_long(f"{text.name}, line {number}", "an entry")
        keyword = match[1] or keyword
        if match[1] == "msgid":
            entry.line = number
        if obsolete:
            entry.marks.add("#~")
        entry.lines[keyword] = entry.lines.get(keyword, [number])[0], number
        entry.fields.setdefault(keyword, []).append(_unescaped(match[2], text, number))
    if entry.fields:
        yield entry


def _unescaped(string: str, text: TextFile, number: int) -> str:
    """Escapes stand for bytes in the file's charset."""
    encoding = "utf-8" if text.encoding.startswith("utf") else text.encoding

    def decode(run: re.Match[str]) -> str:
        return codecs.decode(run[0], "unicode_escape").encode("latin-1").decode(encoding)

    try:
        return _ESCAPES.sub(decode, string)
    except UnicodeError:
        raise InputError(
            f"{text.name}, line {number}: its escaped bytes are not {encoding}. See --encoding."
        ) from None


def header_value(header: str, name: str) -> str:
    found = re.search(rf"(?im)^{name}:(.*)", header)
    return found[1].strip() if found else ""


def _plural_forms(header: str, where: str) -> tuple[int, int]:
    """The form for one thing, and the first other form that a count above one takes."""
    forms = forms_by_count(header, where) or [1, 0, 1]
    return forms[1], next((form for form in forms[2:] if form != forms[1]), forms[1])


def forms_by_count(header: str, where: str) -> list[int]:
    """The plural form that each count below 200 takes, or nothing if the header has no rule."""
    rule = re.search(r"\bplural\s*=\s*([^;]+)", header_value(header, "Plural-Forms"))
    if not rule or rule[1] == "EXPRESSION":  # a template's placeholder
        return []
    try:
        form: Callable[[int], int] = gettext.c2py(rule[1])
        return list(map(form, range(200)))
    except (ValueError, SyntaxError, ArithmeticError) as error:
        raise InputError(f"{where}: the Plural-Forms rule is not valid: {error}.") from None
