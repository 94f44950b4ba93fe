"""What a model that learnt from prose does not know of labels: their access keys and their ends."""

from typing import NamedTuple

from keras_seq2seq.documents.codes import outside_spans
from keras_seq2seq.text.characters import blanked, compiled
from keras_seq2seq.text.sentences import ABBREVIATIONS, NO_END
from keras_seq2seq.text.spans import SpanKind, span_kinds

_LONGEST_LABEL = 80
_WORD_START = r"(?<![^\s(/\-])"
_WORD_END = r"(?=\p{L}+(?:[\-'’]\p{L}+)*(?:[\s:?!…,)]|\.(?!\w)|$))"
# "&Open", "Sa&ve" and "&&File", but not "R&D" or "Barnes&Noble".
_AMPERSAND = rf"(?:{_WORD_START}&&?|(?<=\p{{L}})&&?(?=\p{{Ll}})){_WORD_END}"
# Code has underscores and tildes too, so these count only in what looks like a label.
_UNDERSCORE = (
    rf"(?<!\S)_(?=\p{{Lu}}\p{{Ll}}){_WORD_END}"  # _Open
    r"|(?=[_~])(?<=^ *(?:\p{Lu}[^:.]*)?)"
    r"(?:(?<!\S).(?=\p{Lu})"  # _OK
    r"|(?<=\S.*[ \-])."  # Paper _source
    rf"|(?<={_WORD_START}\p{{Lu}}\p{{Ll}}*).(?=\p{{Ll}})"  # E_xit, but not Page_Up
    r"|(?<= [a-mo-w]).(?=\p{Ll}{2})"  # Output t_ray, but not x_offset or user_name
    r"|(?<=^\S+ \p{Ll}{2}).(?=\p{Ll}{3,}:$)"  # Page or_dering:
    rf"){_WORD_END}"
)
_ON_A_KEYBOARD = r"[\p{L}--[\p{Han}\p{Hangul}\p{Hiragana}\p{Katakana}ー]]"

_CLOSERS = r"""(?:[\s"'’”»«“)\]*]|&(?:quot|[lr]dquo|nbsp);|</[^<>]*>|\[/\w+\])*"""
_ENDING = rf"(?r)(?P<mark>(?:[.。।۔։።!?！？؟…:：,]|&hellip;)*){_CLOSERS}"
_FULL_STOPS = ".。।۔։።"
_OPEN_ENDS = ("", ",", ":", "...", "…", "&hellip;")
_ABBREVIATED = r"(?ri)(?:\b(?:etc|usw|ecc|enz|itd|min|max|sek|std|inkl)|\b\p{L}\. ?\p{L})\."


class AccessKey(NamedTuple):
    """The letter that a menu underlines."""

    sign: str
    letter: str

    @classmethod
    def taken_from(cls, text: str) -> tuple[str, "AccessKey | None"]:
        """The text without its key, and the key."""
        if not compiled("[&_~]").search(text) or len(text) > _LONGEST_LABEL:
            return text, None
        spans = span_kinds(text.replace("~", "_"))
        tags = bytes(kind >= SpanKind.OPENING_TAG for kind in spans)
        outside = blanked(blanked(text, spans, "\0"), tags, " ")
        keys = list(compiled(f"{_AMPERSAND}|{_UNDERSCORE}").finditer(outside))
        if len(keys) != 1:
            return text, None
        start, end = keys[0].span()
        return text[:start] + text[end:], cls(keys[0][0], text[end])

    def put_into(self, text: str) -> str:
        """Before the same letter, else the first. Chinese and its like add it, as in 打开(&O)."""
        outside = outside_spans(text)
        same = compiled(f"(?i){self.letter}").search(outside)
        if found := same or compiled(_ON_A_KEYBOARD).search(outside):
            return text[: found.start()] + self.sign + text[found.start() :]
        start, _ = _last_mark(text)
        return f"{text[:start]}({self.sign}{self.letter.upper()}){text[start:]}"


def ended_like(source: str, output: str) -> str:
    """Takes away a full stop that the source lacks, and keeps its colon or its three dots."""
    own, (start, end) = source[slice(*_last_mark(source))], _last_mark(output)
    if own not in _OPEN_ENDS or output[start:end] not in ("", *_FULL_STOPS):
        return output
    if compiled(r"[\p{Thai}\p{Lao}]").search(source):  # they end a sentence with no mark
        return output
    if start < end and _ends_in_an_abbreviation(output[:end]):
        start = end
    return output[:start] + own * source.endswith(own) + output[end:]


def _last_mark(text: str) -> tuple[int, int]:
    """The range of the punctuation at the end, which may be empty, before any quotes and tags."""
    ending = compiled(_ENDING).match(text)
    assert ending
    return ending.span("mark") if ending["mark"] else (len(text), len(text))


def _ends_in_an_abbreviation(text: str) -> bool:
    is_listed = ABBREVIATIONS.kinds(text)[-1] == NO_END
    is_a_letter = compiled(r"(?r)\b\p{L}\.").match(text)  # more often a name, as in "Plan B"
    return bool(is_listed and not is_a_letter or compiled(_ABBREVIATED).match(text))
